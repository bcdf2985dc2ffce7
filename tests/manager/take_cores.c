/* Opens a lease and prints its cores, for tests that need a process fresh from exec.
 *
 * Usage: take-cores CONSTRAINT [flood|drain]
 * With the lease, it fills its standard output or reads its standard input, until that is closed.
 */
#include "manager/client/lease.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    claim_constraint *want = claim_constraint_parse(argc >= 2 ? argv[1] : "");
    struct lease *lease;
    const claim_status status = lease_open(1, (const claim_constraint *[]){want}, &lease);
    claim_constraint_free(want);
    if (status != CLAIM_OK) {
        printf("%s", claim_error());
        return 1;
    }
    const char *then = argc == 3 ? argv[2] : "";
    while ((strcmp(then, "flood") == 0 && putchar('x') != EOF) ||
           (strcmp(then, "drain") == 0 && getchar() != EOF))
        continue;
    printf("granted");
    for (unsigned i = 0; i < lease_grant(lease)->core_count; i++)
        printf(" %u", lease_grant(lease)->cores[i]);
    lease_close(lease);
    return 0;
}
