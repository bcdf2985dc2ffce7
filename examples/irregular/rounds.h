/* What the examples in this folder share: a claim that may change between rounds of work. */
#pragma once

#include <claims.h>
#include <stdio.h>
#include <time.h>

/* Take the next of `count` constraints, in turn; with none, all the cores that are free. */
static inline void reinvade(int count, char **constraints, int round)
{
    claim_constraint *want = count > 0 ? claim_constraint_parse(constraints[round % count])
                                       : claim_pe_quantity(1, CLAIM_ALL);
    claim_check(want != NULL ? claim_reinvade_with(claim_current(), want, NULL, NULL)
                             : CLAIM_INVALID);
    claim_constraint_free(want);
}

/* Open an array, and return the calling member's rows. */
static inline claim_part open_share(claim_array array)
{
    claim_part part;
    claim_check(claim_array_open(array, &part));
    return claim_part_share(&part);
}

static inline double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline void print_result(double answer, double cost, claim_array array)
{
    claim_array_info info;
    claim_check(claim_array_inspect(array, &info));
    printf("answer %.17g\ncost %.6f\nmoves %llu\n", answer, cost,
           (unsigned long long)info.traffic.moves);
}
