/* usage: sparse_cg FILE.mtx|SIDE STEPS [CONSTRAINT...]
 * Conjugate gradients for A x = 1, on a claim that changes. Prints the sum of x. */
#include "rounds.h"
#include "sparse.h"

#include <stdlib.h>

enum { X, R, P, Q, VALUES, ARRAYS };
enum { STEPS_IN_A_ROUND = 25, BATCH = 512 };

struct cg {
    claim_array arrays[ARRAYS];
    claim_gather plan;
    long steps;
};

static double dot(const double *restrict a, const double *restrict b, size_t count)
{
    double result = 0;
    claim_check(claim_team_dot(a, b, count, &result));
    return result;
}

static void multiply(double *restrict q, const claim_row *rows, const claim_gathered *p)
{
    const uint32_t *slots = p->slots + p->starts[0];
    for (size_t i = 0; i < p->rows; slots += rows[i++].count) {
        const double *values = rows[i].items, *fetched = p->values;
        double sum = 0;
        for (size_t k = 0; k < rows[i].count; k++)
            sum += values[k] * fetched[slots[k]];
        q[i] = sum;
    }
}

static void iterate(void *arg)
{
    const struct cg *cg = arg;
    void *data[ARRAYS];
    for (int k = 0; k < ARRAYS; k++)
        data[k] = open_share(cg->arrays[k]).data;
    double *x = data[X], *r = data[R], *p = data[P], *q = data[Q];
    claim_gathered fetched;
    claim_check(claim_gather_open(cg->plan, &fetched));
    const size_t n = fetched.rows;
    double rr = dot(r, r, n);
    for (long step = 0; step < cg->steps && rr > 1e-200; step++) {
        claim_check(claim_gather_fetch(cg->plan));
        multiply(q, data[VALUES], &fetched);
        const double alpha = rr / dot(p, q, n), before = rr;
        for (size_t i = 0; i < n; i++) {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
        }
        rr = dot(r, r, n);
        for (size_t i = 0; i < n; i++)
            p[i] = r[i] + rr / before * p[i];
    }
    claim_check(claim_gather_close(cg->plan));
    for (int k = 0; k < ARRAYS; k++)
        claim_check(claim_array_close(cg->arrays[k]));
}

static struct cg set_up(struct sparse a)
{
    struct cg cg = {0};
    claim_array columns;
    claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {a.rows}, .follow = true};
    for (int k = 0; k < VALUES; k++)
        claim_check(claim_array_create(claim_current(), &spec, &cg.arrays[k]));
    claim_check(claim_ragged_create(claim_current(), &spec, &cg.arrays[VALUES]));
    spec.type = CLAIM_I32;
    claim_check(claim_ragged_create(claim_current(), &spec, &columns));
    for (size_t first = 0; first < a.rows; first += BATCH) {
        claim_row values[BATCH], indices[BATCH];
        double ones[BATCH];
        const size_t count = a.rows - first < BATCH ? a.rows - first : BATCH;
        for (size_t i = 0, *at = a.starts + first; i < count; i++, at++) {
            values[i] = (claim_row){a.values + *at, .count = (uint32_t)(at[1] - *at)};
            indices[i] = (claim_row){a.columns + *at, .count = values[i].count};
            ones[i] = 1;
        }
        claim_check(claim_array_put(cg.arrays[VALUES], first, count, values));
        claim_check(claim_array_put(columns, first, count, indices));
        claim_check(claim_array_put(cg.arrays[R], first, count, ones));
    }
    claim_check(claim_array_copy(cg.arrays[P], cg.arrays[R]));
    claim_check(claim_gather_create(cg.arrays[P], columns, &cg.plan));
    claim_check(claim_array_weigh(columns, columns, 0));
    claim_check(claim_array_destroy(columns));
    claim_check(claim_team(iterate, &cg, sizeof cg)); /* no steps yet, but it works out the plan */
    sparse_free(&a);
    return cg;
}

static int solve(int argc, char **argv)
{
    if (argc < 3)
        return fputs("usage: sparse_cg FILE.mtx|SIDE STEPS [CONSTRAINT...]\n", stderr), 2;
    reinvade(argc - 3, argv + 3, 0);
    struct cg cg = set_up(sparse_read(argv[1]));
    const double start = seconds();
    long left = strtol(argv[2], NULL, 10);
    for (int round = 0; left > 0; round++, left -= cg.steps) {
        reinvade(argc - 3, argv + 3, round);
        cg.steps = left < STEPS_IN_A_ROUND ? left : STEPS_IN_A_ROUND;
        claim_check(claim_team(iterate, &cg, sizeof cg));
    }
    double sum = 0;
    claim_check(claim_array_reduce(cg.arrays[X], CLAIM_SUM, &sum));
    print_result(sum, seconds() - start, cg.arrays[X]);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, solve);
}
