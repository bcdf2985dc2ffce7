/* Measured curves: a program marks its repeating unit of work, and Claims learns how it scales.
 *
 * A learner serves one kind of unit, and one activity at a time. Only claim_unit_begin() and
 * claim_unit_end() may suspend. */
#pragma once

#include <claims/constraint.h>

typedef struct claim_learner claim_learner;

/** Fields left zero have their defaults. */
typedef struct claim_learner_spec {
    /** The part of the units' time that trials may cost, not counting the latest trial; 0.02. */
    double overhead;
    double warm_up;     /**< Seconds of units before the first trial, which also waits for 16. */
    bool two_phase;     /**< Let places leave, as claim_reinvade_with() does. Otherwise sticky. */
    claim_clock *clock; /**< Optional. */
} claim_learner_spec;

/** @param spec  May be NULL. */
CLAIM_API claim_status claim_learner_create(const claim_learner_spec *spec, claim_learner **out);

/** NULL is allowed. */
CLAIM_API void claim_learner_destroy(claim_learner *learner);

/**
 * Reinvade for a unit of work, with the measured curve in the place of any in @p want, and now and
 * then for another size within its limits. Until there are measurements, @p want goes as it is.
 * Fails as the reinvade does, and then no unit has begun.
 */
CLAIM_API claim_status claim_unit_begin(claim_learner *learner, claim_t claim,
                                        const claim_constraint *want);

/**
 * End the unit. One that is never ended is not counted.
 * @param work  Its size in any measure, or 1 if all units are alike. 0 leaves the unit out.
 * @retval CLAIM_INVALID  No unit has begun, or @p work is negative or not finite.
 */
CLAIM_API claim_status claim_unit_end(claim_learner *learner, double work);

/**
 * The speed-up in percent on 1, 2, ... cores, up to the size that is fastest.
 * @return How many points there are; 0 until two sizes are known. At most @p capacity are written.
 */
CLAIM_API size_t claim_learner_curve(const claim_learner *learner, unsigned *speedup_percent,
                                     size_t capacity);

/* The spec may gain fields, so the call passes the size that the program was compiled with. In C
 * and C++ the name above does that. Bindings for other languages call the sized function. */
CLAIM_API claim_status claim_learner_create_sized(const claim_learner_spec *spec, size_t spec_size,
                                                  claim_learner **out);

static inline claim_status claim_learner_create_inline(const claim_learner_spec *spec,
                                                       claim_learner **out)
{
    return claim_learner_create_sized(spec, sizeof *spec, out);
}

#define claim_learner_create claim_learner_create_inline
