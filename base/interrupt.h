/* The state behind claim_interrupt(). */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

/* Odd while the program is interrupted. It only rises, so hosts agree by taking the maximum.
 * Relaxed reads are enough, as it publishes no other data. */
extern _Atomic uint32_t interrupt_state;

static inline bool is_interrupted(void)
{
    return atomic_load_explicit(&interrupt_state, memory_order_relaxed) % 2 != 0;
}

/* Raise `state` to at least `value`. True if it was lower. */
bool interrupt_raise(_Atomic uint32_t *state, uint32_t value);

#define FAIL_INTERRUPTED(what) FAIL(CLAIM_INTERRUPTED, "%s was interrupted", (what))
