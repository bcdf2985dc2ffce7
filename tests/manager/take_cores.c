/* Opens a lease and prints its cores, for tests that need a process fresh from exec. */
#include "os-shim/manager/lease.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    claim_constraint *want = claim_constraint_parse(argc == 2 ? argv[1] : "");
    struct lease *lease;
    const claim_status status = lease_open(1, (const claim_constraint *[]){want}, &lease);
    claim_constraint_free(want);
    if (status != CLAIM_OK) {
        printf("%s", claim_error());
        return 1;
    }
    printf("granted");
    for (unsigned i = 0; i < lease_grant(lease)->core_count; i++)
        printf(" %u", lease_grant(lease)->cores[i]);
    lease_close(lease);
    return 0;
}
