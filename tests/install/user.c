/* Prints how many cores it can get. */
#include <claims.h>
#include <stdio.h>
#include <stdlib.h>

/* The library has a private function of this name, which must neither clash nor be replaced. */
void machine_of_process(void)
{
    abort();
}

static void report(void *unused)
{
    (void)unused;
    printf("%u\n", claim_cores(claim_current()));
}

int main(void)
{
    claim_constraint *want = claim_constraint_parse("cores(1,all)");
    claim_t claim;
    bool done = claim_invade(want, &claim) == CLAIM_OK &&
                claim_infect(claim, report, NULL, 0) == CLAIM_OK &&
                claim_retreat(claim) == CLAIM_OK;
    if (!done)
        (void)fprintf(stderr, "%s\n", claim_error());
    claim_constraint_free(want);
    return !done;
}
