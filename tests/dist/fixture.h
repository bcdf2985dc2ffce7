/* What the tests of arrays and views share. */
#pragma once

#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define OK(call) cr_assert_eq((call), CLAIM_OK, "%s: %s", #call, claim_error())

/* The call fails with this status, and its sentence has these words. */
#define REFUSED(call, status, words)                                                               \
    do {                                                                                           \
        cr_expect_eq((call), (status), "%s: %s", #call, claim_error());                            \
        cr_expect_not_null(strstr(claim_error(), (words)), "%s: %s", #call, claim_error());        \
    } while (0)

/* In an activity: fail it, so that the test hears of it from the finish. */
#define REQUIRE(holds) ((holds) ? (void)0 : claim_fail(CLAIM_FAILED, #holds))

#ifdef __SANITIZE_ADDRESS__
enum { KEEPS_FREED_MEMORY = true };
#else
enum { KEEPS_FREED_MEMORY = false };
#endif

/* Eight tiles of two cores. */
void eight_tiles(void);

/* A constraint for exactly so many places and cores; valid until the next call. */
const claim_constraint *shape_of(unsigned places, unsigned cores);

claim_t claim_of(unsigned places, unsigned cores);

/* Change the claim, with removal. */
void resize(claim_t claim, unsigned places, unsigned cores);

/* So many rounds, or a quarter of them where places are processes and all is slower. */
int affordable(int rounds);

claim_array_info info_of(claim_array array);
claim_array make_array(claim_t claim, claim_array_spec spec);

/* A CLAIM_I64 array in which each element is its row-major position. */
claim_array make_numbered(claim_t claim, claim_array_spec spec);
bool is_numbered(claim_array array);

/* Run a closure of at most 1 KiB on a team of the claim. */
claim_status in_team(claim_t claim, claim_fn *fn, const void *arg, size_t size);

/* A number from /proc/self/status of a host; sizes are in MiB. */
double status_of(unsigned host, const char *name);

/* How many elements the place at this index holds. */
size_t held_at(claim_array array, unsigned index);

/* The cells of a part, a halo of the given widths included, in row-major order. */
struct cell {
    ptrdiff_t local[CLAIM_MAX_DIMS];
    char *bytes;
};
void for_each_cell(const claim_part *part, const size_t *halo,
                   void (*fn)(const claim_part *part, const struct cell *cell, void *arg),
                   void *arg);
