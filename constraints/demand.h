/* The algebra of demands, which the constructors and the parser share. */
#pragma once

#include "constraints/normal_form.h"

/* Asks for nothing in particular. */
#define ANY_DEMAND                                                                                 \
    ((struct demand){.min_cores = 1,                                                               \
                     .max_cores = CLAIM_ALL,                                                       \
                     .min_places = 1,                                                              \
                     .max_places = CLAIM_ALL,                                                      \
                     .wait_ns = WAIT_UNSTATED})

claim_status demand_check(const struct demand *demand);

claim_status demands_check_count(size_t alternatives);

/* Each of `a` joined with each of `b`, in that order, less the pairs that contradict each other.
 * Fails if none is left. `out` has room for CONSTRAINT_MAX_ALTERNATIVES, and borrows the curves. */
claim_status demands_and(const struct demand *a, size_t a_count, const struct demand *b,
                         size_t b_count, struct demand *out, size_t *out_count);

/* Copies the curves. */
claim_status constraint_pack(const struct demand *demands, size_t count, claim_constraint **out);
