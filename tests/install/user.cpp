// Prints how many cores it can get.
#include <claims.h>
#include <cstdio>

int main(int argc, char **argv)
{
    claim_constraint *want = claim_pe_quantity(1, CLAIM_ALL);
    int result = claim_main_with(want, argc, argv, [](int, char **) {
        std::printf("%u\n", claim_cores(claim_current()));
        return 0;
    });
    claim_constraint_free(want);
    return result;
}
