/* Runs the fragments of docs/concepts.md. */
#include <assert.h>
#include <claims.h>
#include <math.h>
#include <stdatomic.h>

struct job {
    const double *values;
    size_t count;
    double *result;
};

#include "everywhere.c"
#include "largest.c"
#include "library.c"

static atomic_uint visited;

static void count_cores(void *cores)
{
    *(unsigned *)cores = claim_cores(claim_current());
}

static void visit(void *unused)
{
    (void)unused;
    claim_place_info here;
    claim_check(claim_place_inspect(claim_here(), &here));
    visited += 1U << here.index;
}

static int app(int argc, char **argv)
{
    (void)argc, (void)argv;
    claim_check(everywhere(visit, NULL, 0));
    assert(visited == 3);

    double largest = 0;
    const struct job job = {(double[]){3, 1, 4, 1, 5, 9, 2, 6, 5, 3}, 10, &largest};
    claim_check(claim_team(find_largest, &job, sizeof job));
    assert(largest == 9);
    return 0;
}

int main(int argc, char **argv)
{
    unsigned cores = 0;
    claim_check(run_on_cores(count_cores, &cores));
    assert(cores == 4);
    return claim_main_with(claim_pe_quantity(8, 8), argc, argv, app);
}
