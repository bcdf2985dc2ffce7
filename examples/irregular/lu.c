/* usage: OMP_NUM_THREADS=1 lu N [CONSTRAINT...]
 * Blocked LU with partial pivoting, on a claim that changes. Each core calls BLAS on its own
 * columns, so BLAS must start no threads. Prints the scaled residual of a solve, as HPL does. */
#include "dense.h"
#include "rounds.h"

#include <err.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PANELS_IN_A_ROUND = 4 };

/* Row j of `columns` is column j of the matrix. Panels are dealt out in turn. */
struct lu {
    claim_array columns, pivots;
    int n, first;
};

struct panel {
    int pivots[PANEL]; /* from 1, within the panel */
    double values[];
};

static void *allocate(size_t size)
{
    void *memory = malloc(size);
    if (memory == NULL)
        errx(EXIT_FAILURE, "there is no memory");
    return memory;
}

static void fill(const claim_part *part, void *unused)
{
    (void)unused;
    for (size_t j = 0; j < part->count[0]; j++)
        for (size_t i = 0; i < part->count[1]; i++)
            ((double *)claim_part_row(part, (ptrdiff_t)j))[i] =
                dense_element(part->first[1] + i, claim_part_index(part, 0, j));
}

static size_t columns_before(const claim_part *part, int column)
{
    size_t count = 0;
    while (count < part->count[0] && claim_part_index(part, 0, count) < (size_t)column)
        count++;
    return count;
}

static void factor(const struct lu *lu, double *corner, int k, int width, struct panel *panel)
{
    const int height = lu->n - k;
    int info = 0, pivots[PANEL];
    dgetrf_(&height, &width, corner, &lu->n, panel->pivots, &info);
    for (int j = 0; j < width; j++) {
        memcpy(panel->values + (size_t)j * (size_t)height, corner + (size_t)j * (size_t)lu->n,
               (size_t)height * sizeof(double));
        pivots[j] = k + panel->pivots[j];
    }
    claim_check(claim_array_put(lu->pivots, (size_t)k, (size_t)width, pivots));
}

/* Swap the rows of the caller's share of some columns, and eliminate if they lie to the right. */
static void apply(const struct lu *lu, claim_part columns, int k, int width,
                  const struct panel *panel, bool eliminates)
{
    columns = claim_part_share(&columns);
    const int count = (int)columns.count[0], height = lu->n - k, below = height - width, one = 1;
    if (count == 0)
        return;
    double *top = (double *)columns.data + k;
    dlaswp_(&count, top, &lu->n, &one, &width, panel->pivots, &one);
    if (!eliminates)
        return;
    dtrsm_("L", "L", "N", "U", &width, &count, &(double){1}, panel->values, &height, top, &lu->n, 1,
           1, 1, 1);
    dgemm_("N", "N", &below, &count, &width, &(double){-1}, panel->values + width, &height, top,
           &lu->n, &(double){1}, top + width, &lu->n, 1, 1);
}

static void eliminate(void *arg)
{
    const struct lu *lu = arg;
    claim_part part;
    claim_check(claim_array_open(lu->columns, &part));
    struct panel *panel = allocate(sizeof *panel + (size_t)lu->n * PANEL * sizeof(double));
    for (int k = lu->first; k < lu->n && k < lu->first + PANELS_IN_A_ROUND * PANEL; k += PANEL) {
        const int width = lu->n - k < PANEL ? lu->n - k : PANEL;
        const size_t left = columns_before(&part, k), right = columns_before(&part, k + width);
        uint32_t root = right > left ? claim_team_rank() : 0;
        claim_check(claim_all_reduce(&root, 1, CLAIM_U32, CLAIM_MAX));
        if (root == claim_team_rank())
            factor(lu, (double *)claim_part_row(&part, (ptrdiff_t)left) + k, k, width, panel);
        const size_t bytes = (size_t)(lu->n - k) * (size_t)width * sizeof(double);
        claim_check(claim_team_broadcast(panel, sizeof *panel + bytes, root));
        apply(lu, claim_part_slice(&part, 0, right, SIZE_MAX), k, width, panel, true);
        apply(lu, claim_part_slice(&part, 0, 0, left), k, width, panel, false);
    }
    free(panel);
    claim_check(claim_array_close(lu->columns));
}

/* Solve A x = 1 with the factors, here. */
static double residual(const struct lu *lu)
{
    const size_t n = (size_t)lu->n;
    double *factors = allocate(n * n * sizeof(double)), *x = allocate(n * sizeof(double));
    int *pivots = allocate(n * sizeof(int)), info = 0;
    claim_check(claim_array_get(lu->columns, 0, n * n, factors));
    claim_check(claim_array_get(lu->pivots, 0, n, pivots));
    for (size_t i = 0; i < n; i++)
        x[i] = 1;
    dgetrs_("N", &lu->n, &(int){1}, factors, &lu->n, pivots, x, &lu->n, &info, 1);
    double worst = 0, norm = 0, largest = 0;
    for (size_t i = 0; i < n; i++) {
        double sum = -1, size = 0;
        for (size_t j = 0; j < n; j++) {
            sum += dense_element(i, j) * x[j];
            size += fabs(dense_element(i, j));
        }
        worst = fabs(sum) <= worst ? worst : fabs(sum);
        norm = fmax(norm, size);
        largest = fmax(largest, fabs(x[i]));
    }
    free(pivots);
    free(x);
    free(factors);
    return worst / (DBL_EPSILON * (norm * largest + 1) * (double)n);
}

static int run(int argc, char **argv)
{
    const long n = argc < 2 ? 0 : strtol(argv[1], NULL, 10);
    if (n < 1 || n > INT32_MAX / 2)
        return fputs("usage: OMP_NUM_THREADS=1 lu N [CONSTRAINT...]\n", stderr), 2;
    reinvade(argc - 2, argv + 2, 0);
    struct lu lu = {.n = (int)n};
    const claim_array_spec columns = {
        CLAIM_F64,     2, {(size_t)n, (size_t)n}, .split = {CLAIM_CYCLIC}, .cycle = {PANEL},
        .follow = true};
    const claim_array_spec pivots = {
        CLAIM_I32, 1, {(size_t)n}, .split = {CLAIM_CYCLIC}, .cycle = {PANEL}};
    claim_check(claim_array_create(claim_current(), &columns, &lu.columns));
    claim_check(claim_array_create(claim_current(), &pivots, &lu.pivots));
    claim_check(claim_array_for(1, &lu.columns, fill, NULL, 0));
    const double start = seconds();
    for (int round = 0; lu.first < n; round++, lu.first += PANELS_IN_A_ROUND * PANEL) {
        reinvade(argc - 2, argv + 2, round);
        claim_check(claim_team(eliminate, &lu, sizeof lu));
    }
    const double cost = seconds() - start, scaled = residual(&lu);
    printf("residual %.3g\n", scaled);
    print_result(scaled < 16, cost, lu.columns);
    return scaled < 16 ? 0 : 1;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, run);
}
