/* For the sides that use Claims. */
#pragma once

#include "bench.h"

#include <claims.h>

/* Ends the program if the text is no constraint. */
static inline claim_constraint *bench_constraint(const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    bench_require(want != NULL, claim_error());
    return want;
}

/* Run `fn(arg)` in a new claim that satisfies `text`. */
static inline void bench_in_claim(const char *text, claim_fn *fn, void *arg)
{
    claim_constraint *want = bench_constraint(text);
    claim_t claim;
    BENCH_OK(claim_invade(want, &claim));
    BENCH_OK(claim_infect(claim, fn, arg, 0));
    BENCH_OK(claim_retreat(claim));
    claim_constraint_free(want);
}
