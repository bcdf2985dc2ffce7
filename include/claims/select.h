/* Variant selection: a call site lists equivalent routines, and measurement picks among them.
 *
 * Sampling, in which each variant is timed, alternates with a much longer production phase that
 * runs the best one. Calls are thread-safe; each thread measures for itself. A selection may
 * suspend; printing and pinning never do. */
#pragma once

#include <claims/types.h>

enum { CLAIM_MAX_VARIANTS = 16 };

typedef struct claim_variant {
    const char *name; /**< Up to 63 letters, digits, `.`, `-` and `_`, as is a selector's. */
    claim_status (*run)(void *arg, size_t parameter);
    size_t parameter; /**< Lets variants share a routine, as block sizes do. */
    /** Optional. Asked in every call: the variant runs only if it says yes. */
    bool (*applies)(const void *arg);
} claim_variant;

/** A call site. Make it `static`, and do not change it after its first call. */
typedef struct claim_selector {
    const char *name;
    const claim_variant *variants;
    unsigned count;
    /** Calls in a production phase. With 0, sampling costs about 2% of the time, and also begins
     * when the chosen variant's time changes. */
    unsigned every;
    /** Optional. How much work a call is, in any unit, if calls with one key differ in that. */
    double (*work)(const void *arg);
    claim_clock *clock; /**< Optional. */
    unsigned opaque;    /**< Leave it 0. */
} claim_selector;

/**
 * Run one of the variants that apply. Each size of the caller's claim has a choice of its own.
 * @return What the variant returned.
 * @retval CLAIM_INVALID  No variant applies, the selector is malformed, or a pin is wrong.
 */
CLAIM_API claim_status claim_select(claim_selector *selector, void *arg);

/** The same with a separate choice for each @p key, such as the logarithm of a size. */
CLAIM_API claim_status claim_select_on(claim_selector *selector, uint64_t key, void *arg);

/**
 * The same for variants that communicate. Every member of a team calls it, and all run the same
 * variant: one that applies to them all, judged by its slowest member. The key is rank 0's.
 * Costs one to three claim_all_reduce(); outside a team it is claim_select_on().
 */
CLAIM_API claim_status claim_select_together(claim_selector *selector, uint64_t key, void *arg);

/**
 * Write this process's latest choices, one a line, as snprintf() would. The text can be pinned.
 * `CLAIMS_LIST_CHOICES=1` prints it on standard error at exit.
 */
CLAIM_API size_t claim_choices_print(char *text, size_t size);

/**
 * Fix choices, as in "gauss.block=16, view.broadcast=pull". This replaces all earlier pins, and
 * those of `CLAIMS_CHOICES`. Other threads follow within 4,096 calls.
 * @retval CLAIM_INVALID  The text is malformed; the pins are as they were.
 */
CLAIM_API claim_status claim_choices_pin(const char *text);
