/* A constraint in normal form: a list of alternatives, best first, each with every field set. */
#pragma once

#include <claims/constraint.h>

enum elasticity { PLAIN, ELASTIC, BACKGROUND };

enum { WAIT_UNSTATED = -1 };

/* The longest wait, 100 years: it can be added to a clock reading without overflow. */
#define WAIT_FOREVER (INT64_C(100) * 365 * 24 * 3600 * 1000000000)

/* Any constraint within the other limits prints within CONSTRAINT_MAX_TEXT. */
enum {
    CONSTRAINT_MAX_ALTERNATIVES = 64,
    CONSTRAINT_MAX_POINTS = 65536, /* in the curves of all alternatives together */
    CONSTRAINT_MAX_SPEEDUP = 10000000,
    CONSTRAINT_MAX_DEPTH = 64,
    CONSTRAINT_MAX_TEXT = 1 << 20,
};

/* 1 <= min_cores <= max_cores, 1 <= min_places <= max_places, min_places <= max_cores. */
struct demand {
    unsigned min_cores, max_cores; /* a maximum may be CLAIM_ALL */
    unsigned min_places, max_places;
    uint64_t memory_per_core;
    int64_t wait_ns; /* or WAIT_UNSTATED */
    claim_kind kind;
    enum elasticity elasticity;
    uint64_t exclusive;    /* 0 or 1; wide, so that the struct has no padding */
    const unsigned *curve; /* lives as long as the constraint; NULL for the default curve */
    size_t curve_count;
};

unsigned constraint_alternatives(const claim_constraint *constraint);
struct demand constraint_demand(const claim_constraint *constraint, unsigned alternative);

/* The longest wait that an alternative states, or WAIT_UNSTATED. */
int64_t constraint_wait_ns(const claim_constraint *constraint);

/* Takes a few nanoseconds, as every reinvade that changes nothing calls it. */
bool constraint_equal(const claim_constraint *a, const claim_constraint *b);

/* CLAIM_OK unless NULL. Then it records why this thread's constructor failed, if one did. */
claim_status constraint_check(const claim_constraint *constraint);
