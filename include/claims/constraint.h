/* Constraints say which cores a program can use.
 *
 * claim_and() and claim_or() consume their operands; every other call borrows. A constructor that
 * fails returns NULL, NULL propagates, and invading with it reports the first cause. A constraint
 * never changes, so threads may share one. No call here suspends. */
#pragma once

#include <claims/types.h>
#include <limits.h>

typedef struct claim_constraint claim_constraint;

/** As a maximum: no limit. */
#define CLAIM_ALL UINT_MAX

typedef enum claim_kind {
    CLAIM_ANY_KIND = 0,
    CLAIM_PERFORMANCE,
    CLAIM_EFFICIENCY,
} claim_kind;

/** `cores(min,max)`. Without it a constraint means `cores(1,all)`. */
CLAIM_API claim_constraint *claim_pe_quantity(unsigned min, unsigned max);

/** `curve(...)`: the speed-up in percent on 1, 2, ... cores. The last value holds beyond. */
CLAIM_API claim_constraint *claim_scalability_curve(const unsigned *speedup_percent, size_t count);

/** `memory(...)`: book this much of the tile's memory for each core. It caps no allocation. */
CLAIM_API claim_constraint *claim_local_memory(size_t bytes_per_core);

/** `places(min,max)`. One place is one shared memory. */
CLAIM_API claim_constraint *claim_place_quantity(unsigned min, unsigned max);

/** `kind(...)`. Where all cores are alike, every kind matches. */
CLAIM_API claim_constraint *claim_core_kind(claim_kind kind);

/** `wait(...)`: how long to wait for the minimum. */
CLAIM_API claim_constraint *claim_wait(double seconds);

/** `elastic`: cores inside the claim's places may come and go between activities. */
CLAIM_API claim_constraint *claim_elastic(void);

/** `background`: elastic, and gets only cores that no other claim wants, maybe none. */
CLAIM_API claim_constraint *claim_background(void);

/** `exclusive`: lends no core to a waiter while it is idle, and borrows none. */
CLAIM_API claim_constraint *claim_exclusive(void);

/** Both. NULL if they contradict each other. */
CLAIM_API claim_constraint *claim_and(claim_constraint *a, claim_constraint *b);

/** The first that can be met. claim_alternative() tells which was granted. */
CLAIM_API claim_constraint *claim_or(claim_constraint *preferred, claim_constraint *otherwise);

/**
 * Read text such as "cores(1,3) && curve(100,130,150)".
 * @return NULL on a typo or a contradiction; claim_error() gives its position.
 */
CLAIM_API claim_constraint *claim_constraint_parse(const char *text);

/**
 * Write text that parses back to an equal constraint, as snprintf() would.
 * @return The length of the whole text, which was cut if that is @p size or more.
 */
CLAIM_API size_t claim_constraint_print(const claim_constraint *constraint, char *text,
                                        size_t size);

CLAIM_API claim_constraint *claim_constraint_copy(const claim_constraint *constraint);

/** NULL is allowed. */
CLAIM_API void claim_constraint_free(claim_constraint *constraint);
