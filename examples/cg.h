/* Conjugate gradients for Poisson's equation on a square, on distributed arrays.
 * Nothing here knows how many cores or places there are, or whether they change. */
#pragma once

#include <claims.h>
#include <stdio.h>

enum { SIDE = 95 };

/* The solution, the residual, the search direction, and the operator applied to that. */
enum { X, R, P, AP, VECTORS };

struct cg {
    claim_array vectors[VECTORS];
    double residual_squared;
    unsigned iterations;
};

static void set_to_one(const claim_part *parts, void *arg)
{
    (void)arg;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)parts[R].count[0]; i++) {
        double *r = claim_part_row(&parts[R], i), *p = claim_part_row(&parts[P], i);
        for (size_t j = 0; j < parts[R].count[1]; j++)
            r[j] = p[j] = 1;
    }
}

static void apply_laplacian(const claim_part *parts, void *arg)
{
    (void)arg;
    const ptrdiff_t down = parts[P].stride[0];
    for (ptrdiff_t i = 0; i < (ptrdiff_t)parts[P].count[0]; i++) {
        const double *p = claim_part_row(&parts[P], i);
        double *ap = claim_part_row(&parts[AP], i);
        for (ptrdiff_t j = 0; j < (ptrdiff_t)parts[P].count[1]; j++)
            ap[j] = 4 * p[j] - p[j - 1] - p[j + 1] - p[j - down] - p[j + down];
    }
}

static void scale_and_add(const claim_part *parts, void *arg)
{
    const double *factors = arg;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)parts[0].count[0]; i++) {
        double *u = claim_part_row(&parts[0], i);
        const double *v = claim_part_row(&parts[1], i);
        for (size_t j = 0; j < parts[0].count[1]; j++)
            u[j] = factors[0] * u[j] + factors[1] * v[j];
    }
}

/* u becomes a u + b v. */
static void combine(double a, claim_array u, double b, claim_array v)
{
    const double factors[] = {a, b};
    claim_check(claim_array_for(2, (claim_array[]){u, v}, scale_and_add, factors, sizeof factors));
}

static double dot(claim_array u, claim_array v)
{
    double product;
    claim_check(claim_array_dot(u, v, &product));
    return product;
}

/* The halo beyond the edges stays zero, which is the boundary condition. */
static struct cg cg_start(void)
{
    const claim_array_spec grid = {
        .type = CLAIM_F64, .dims = 2, .shape = {SIDE, SIDE}, .halo = {1, 1}};
    struct cg cg = {.residual_squared = SIDE * SIDE};
    for (int k = 0; k < VECTORS; k++)
        claim_check(claim_array_create(claim_current(), &grid, &cg.vectors[k]));
    claim_check(claim_array_for(VECTORS, cg.vectors, set_to_one, NULL, 0));
    return cg;
}

static void cg_step(struct cg *cg)
{
    const claim_array *v = cg->vectors;
    claim_check(claim_array_exchange(v[P]));
    claim_check(claim_array_for(VECTORS, v, apply_laplacian, NULL, 0));
    const double before = cg->residual_squared, length = before / dot(v[P], v[AP]);
    combine(1, v[X], length, v[P]);
    combine(1, v[R], -length, v[AP]);
    cg->residual_squared = dot(v[R], v[R]);
    combine(cg->residual_squared / before, v[P], 1, v[R]);
    cg->iterations++;
}

/* On the unit square with a source of 1, the centre of the exact solution is 0.07367. */
static void cg_print(const struct cg *cg)
{
    double centre;
    claim_array_info info;
    claim_check(claim_array_get(cg->vectors[X], SIDE * SIDE / 2, 1, &centre));
    claim_check(claim_array_inspect(cg->vectors[X], &info));
    printf("centre %.17g after %u iterations\n", centre / ((SIDE + 1) * (SIDE + 1)),
           cg->iterations);
    printf("on %u place(s)\n", info.places);
}
