/* holder CONSTRAINT: holds a claim until its input ends, and asks again for each line that it
 * reads. Each time it prints how many cores it has. The line "spin" keeps one core busy. */
#include "manager/client/lease.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(claim_status status)
{
    if (status == CLAIM_OK)
        return;
    (void)fprintf(stderr, "%s\n", claim_error());
    exit(EXIT_FAILURE);
}

static void ask(struct lease **lease, const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    check(want ? CLAIM_OK : CLAIM_INVALID);
    if (*lease) {
        unsigned home = lease_grant(*lease)->home_tile;
        struct lease_terms terms = {.kept_tiles = &home, .kept_count = 1, .favorite_core = NO_CORE};
        check(lease_request(*lease, want, &terms));
        lease_commit(*lease);
        lease_flush();
    } else {
        check(lease_open(1, (const claim_constraint *[]){want}, lease));
    }
    claim_constraint_free(want);
    printf("%u\n", lease_grant(*lease)->core_count);
    (void)fflush(stdout);
}

int main(int argc, char **argv)
{
    struct lease *lease = NULL;
    ask(&lease, argc > 1 ? argv[1] : "cores(1)");
    for (char line[200]; fgets(line, sizeof line, stdin);) {
        if (strcmp(line, "spin\n") != 0)
            ask(&lease, line);
        else
            while (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0) == 0)
                continue;
    }
    lease_close(lease);
    return EXIT_SUCCESS;
}
