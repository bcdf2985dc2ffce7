/* Runs the fragments of docs/irregular.md. */
#include <assert.h>
#include <claims.h>
#include <stdlib.h>

#include "multiply.c"
#include "rows.c"

static int app(int argc, char **argv)
{
    (void)argc, (void)argv;
    const claim_t claim = claim_current();
    const claim_array_spec doubles = {.type = CLAIM_F64, .dims = 1, .shape = {2}};
    const claim_array_spec integers = {.type = CLAIM_I32, .dims = 1, .shape = {2}};
    claim_array x, columns;
    struct product product;
    claim_check(claim_array_create(claim, &doubles, &x));
    claim_check(claim_array_create(claim, &doubles, &product.y));
    claim_check(claim_ragged_create(claim, &doubles, &product.values));
    claim_check(claim_ragged_create(claim, &integers, &columns));
    claim_check(claim_array_put(x, 0, 2, (double[]){10, 100}));
    claim_check(
        claim_ragged_send(product.values, 4, (size_t[]){0, 0, 0, 1}, (double[]){1, -1, 2, 3}));
    claim_check(claim_ragged_send(columns, 3, (size_t[]){0, 0, 1}, (int32_t[]){0, 1, 0}));
    drop_others(product.values);
    claim_check(claim_gather_create(x, columns, &product.plan));
    claim_check(claim_team(multiply, &product, sizeof product));
    double y[2];
    claim_check(claim_array_get(product.y, 0, 2, y));
    assert(y[0] == 210 && y[1] == 30);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
