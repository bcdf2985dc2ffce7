/* Short forms for the runtime's tests. A Criterion assertion works only on the test's own thread,
 * so activities use CHECK, whose failure reaches the finish. */
#pragma once

#include "tests/support/support.h"

#include <stdatomic.h>

#define CHECK(condition) check_that((condition), __FILE__, __LINE__, #condition)
void check_that(bool holds, const char *file, int line, const char *condition);

claim_status invade(const char *text, claim_t *out);
claim_status reinvade(claim_t claim, const char *text);
claim_status request(claim_t claim, const char *text, claim_change **out);
claim_status reinvade_with(claim_t claim, const char *text, claim_change_fn *fn, void *arg);

/* Invade, infect with `fn`, and retreat. */
claim_status run_in(const char *text, claim_fn *fn, void *arg);

/* How many cores a new claim could get now. */
unsigned free_cores(void);

/* Without calling the runtime, as an activity that computes would. */
void spin_until(const atomic_uint *counter, unsigned value);
void await_cores(claim_t claim, unsigned cores);

/* At 0, until the next call. */
atomic_uint *fresh_counter(void);

bool error_mentions(const char *words);
unsigned thread_count(void);
size_t mapped_bytes(void);

/* Closures. The first adds 1 to the atomic_uint that it is given. */
void count_one(void *counter);
void do_nothing(void *arg);

void four_cores(void);
void four_tiles_of_two(void);
