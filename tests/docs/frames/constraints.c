/* Runs the fragments of docs/constraints.md. */
#include <assert.h>
#include <claims.h>
#include <string.h>

int main(void)
{
#include "equal.c"
    char first[100], second[100];
    assert(claim_constraint_print(a, first, sizeof first) > 0);
    assert(claim_constraint_print(b, second, sizeof second) > 0);
    assert(strcmp(first, second) == 0);

#include "print.c"
    return 0;
}
