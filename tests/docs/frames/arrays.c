/* Runs the fragments of docs/arrays.md. */
#include <assert.h>
#include <claims.h>

enum { SIDE = 256 };

/* Each sweep moves the rows down by one, so they have to pass through the halos. */
static void sweep(const claim_part *to, const claim_part *from)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)to->count[0]; i++)
        *(double *)claim_part_row(to, i) = *(double *)claim_part_row(from, i - 1);
}

static void add_multiple(const claim_part *parts, void *alpha)
{
    for (size_t j = 0; j < parts[0].size; j++)
        ((double *)parts[0].data)[j] += *(double *)alpha * ((double *)parts[1].data)[j];
}

#include "hold.c"
#include "relax.c"
#include "saxpy.c"
#include "scale.c"

static claim_array grid_with_one_in(size_t row)
{
    const claim_array_spec spec = {
        .type = CLAIM_F64, .dims = 2, .shape = {SIDE, SIDE}, .halo = {1, 1}};
    claim_array grid;
    claim_check(claim_array_create(claim_current(), &spec, &grid));
    claim_check(claim_array_put(grid, row * SIDE, 1, &(double){1}));
    return grid;
}

static double first_of_row(claim_array grid, size_t row)
{
    double value;
    claim_check(claim_array_get(grid, row * SIDE, 1, &value));
    return value;
}

static void check_alignment(claim_array fine, size_t n)
{
#include "coarse.c"
    claim_array aligned;
    claim_check(claim_array_create(claim_current(), &coarse, &aligned));
    for (size_t i = 0; i < n / 2; i++)
        assert(claim_array_owner(aligned, i * n / 2).id ==
               claim_array_owner(fine, (2 * i + 1) * n).id);
}

static int app(int argc, char **argv)
{
    (void)argc, (void)argv;
    assert(scaled_sum(claim_current(), (double[]){1, 2, 3, 4}, 4, 0.5) == 5);

    const claim_array grids[] = {grid_with_one_in(SIDE / 2 - 5), grid_with_one_in(5)};
    check_alignment(grids[0], SIDE);
    add_rows(grids[1]);
    assert(first_of_row(grids[1], 2) == 0.56);
    claim_check(claim_team(relax, grids, sizeof grids));
    assert(first_of_row(grids[0], SIDE / 2 + 5) == 1);
    assert(first_after_destroy(claim_current(), grid_with_one_in(0)) == 1);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main_with(claim_constraint_parse("cores(4) && places(2)"), argc, argv, app);
}
