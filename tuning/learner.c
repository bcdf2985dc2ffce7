/* Units of work: their timing, and the constraint that tells the manager what they have shown. */
#include "base/error.h"
#include "base/sized.h"
#include "constraints/demand.h"
#include "net/host.h"
#include "os-shim/machine.h"
#include "tuning/clock.h"
#include "tuning/explorer.h"

#include <claims/invade.h>
#include <claims/learn.h>
#include <claims/place.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const double DEFAULT_OVERHEAD = 0.02;

struct claim_learner {
    claim_learner_spec spec;
    struct explorer explorer;

    /* Each has room for `horizon` points, the most cores that are worth asking for. */
    unsigned *curve, *trial_curve;
    unsigned horizon, curve_count;
    unsigned version; /* of the explorer, when the curve was last looked at */

    /* `asked` is `wanted` with the curve and the trial. */
    claim_constraint *wanted, *asked;
    unsigned trial;

    /* The open unit, if the claim's id is not 0. */
    claim_t claim;
    unsigned cores;
    double called, began;
};

enum { LEARNER_SPEC_SIZE_0_2 = SIZE_THROUGH(claim_learner_spec, clock) };

claim_status claim_learner_create_sized(const claim_learner_spec *spec, size_t spec_size,
                                        claim_learner **out)
{
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "claim_learner_create has nowhere to put the learner");
    *out = NULL;
    claim_learner_spec given = {0};
    if (spec != NULL && sized_read("claim_learner_spec", LEARNER_SPEC_SIZE_0_2, &given,
                                   sizeof given, spec, spec_size) != CLAIM_OK)
        return CLAIM_INVALID;
    if (!(given.overhead >= 0 && given.overhead < 1))
        return FAIL(CLAIM_INVALID, "the overhead is %g, but must be a fraction, such as 0.02",
                    given.overhead);
    if (!(given.warm_up >= 0))
        return FAIL(CLAIM_INVALID, "the warm-up is %g seconds, but must be 0 or more",
                    given.warm_up);
    claim_learner *learner = calloc(1, sizeof *learner);
    if (learner == NULL)
        return FAIL_NO_MEMORY("a learner");
    learner->spec = given;
    explorer_init(&learner->explorer, given.overhead > 0 ? given.overhead : DEFAULT_OVERHEAD,
                  given.warm_up);
    *out = learner;
    return CLAIM_OK;
}

void claim_learner_destroy(claim_learner *learner)
{
    if (learner == NULL)
        return;
    claim_constraint_free(learner->asked);
    claim_constraint_free(learner->wanted);
    free(learner->curve);
    free(learner);
}

/* Other hosts may be larger than this one, so across hosts it stays ahead of the claim. */
static claim_status make_room(claim_learner *learner, unsigned cores)
{
    const struct machine *machine;
    const claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;
    const unsigned ahead = host_count() > 1 ? 2 * cores : 0;
    const unsigned horizon =
        MIN(MAX(machine->core_count * host_count(), ahead), CONSTRAINT_MAX_POINTS);
    if (horizon <= learner->horizon)
        return CLAIM_OK;
    unsigned *curve = reallocarray(learner->curve, 2 * (size_t)horizon, sizeof *curve);
    if (curve == NULL)
        return FAIL_NO_MEMORY("a curve");
    learner->horizon = horizon;
    learner->curve = curve;
    learner->trial_curve = curve + horizon;
    return CLAIM_OK;
}

static void forget_asked(claim_learner *learner)
{
    claim_constraint_free(learner->asked);
    learner->asked = NULL;
}

/* A new phase leaves one point, and then the old curve stands until there is a second. */
static void refit(claim_learner *learner)
{
    const struct explorer *explorer = &learner->explorer;
    if (learner->version == explorer->version || explorer->point_count < 2)
        return;
    const struct scaling scaling = scaling_fit(explorer->points, explorer->point_count);
    learner->curve_count = scaling_curve(&scaling, learner->horizon, learner->curve);
    learner->version = explorer->version;
    forget_asked(learner);
}

/* The manager grants no core that gains nothing, so a trial promises the efficiency of the present
 * size on every core up to its own. */
static struct demand on_trial(const claim_learner *learner, struct demand demand)
{
    const unsigned base_cores = learner->explorer.base_cores,
                   least = MAX(demand.min_cores, demand.min_places);
    const double base_speedup = demand.curve != NULL
                                    ? demand.curve[MIN(base_cores, demand.curve_count) - 1]
                                    : 100.0 * base_cores;
    demand.max_cores = MAX(least, MIN(learner->trial, demand.max_cores));
    if (demand.curve == NULL)
        return demand;
    for (unsigned cores = 1; cores <= learner->trial; cores++) {
        const double known = demand.curve[MIN(cores, demand.curve_count) - 1];
        const double promised =
            cores > base_cores ? ceil(base_speedup / base_cores) * cores : known;
        learner->trial_curve[cores - 1] = (unsigned)fmin(promised, CONSTRAINT_MAX_SPEEDUP);
    }
    demand.curve = learner->trial_curve;
    demand.curve_count = learner->trial;
    return demand;
}

static claim_status compose(claim_learner *learner)
{
    struct demand demands[CONSTRAINT_MAX_ALTERNATIVES];
    const unsigned count = constraint_alternatives(learner->wanted);
    for (unsigned i = 0; i < count; i++) {
        struct demand demand = constraint_demand(learner->wanted, i);
        if (learner->curve_count > 0) {
            demand.curve = learner->curve;
            demand.curve_count = learner->curve_count;
        }
        if (learner->trial != 0)
            demand = on_trial(learner, demand);
        demand.curve_count = MIN(demand.curve_count, CONSTRAINT_MAX_POINTS / count);
        demand.curve_count = MIN(demand.curve_count, demand.max_cores);
        demands[i] = demand;
    }
    return constraint_pack(demands, count, &learner->asked);
}

static unsigned plan_trial(claim_learner *learner, claim_t claim, const claim_constraint *want)
{
    const unsigned alternative = MIN(claim_alternative(claim), constraint_alternatives(want) - 1);
    const struct demand demand = constraint_demand(want, alternative);
    const unsigned places = learner->spec.two_phase ? demand.min_places : claim_places(claim);
    return explorer_plan(&learner->explorer, MAX(demand.min_cores, places),
                         MIN(demand.max_cores, learner->horizon));
}

static claim_status update_asked(claim_learner *learner, claim_t claim,
                                 const claim_constraint *want)
{
    if (learner->wanted == NULL || !constraint_equal(learner->wanted, want)) {
        forget_asked(learner);
        claim_constraint_free(learner->wanted);
        learner->wanted = claim_constraint_copy(want);
        if (learner->wanted == NULL)
            return CLAIM_NO_MEMORY;
    }
    const unsigned trial = plan_trial(learner, claim, want);
    if (trial != learner->trial)
        forget_asked(learner);
    learner->trial = trial;
    return learner->asked == NULL ? compose(learner) : CLAIM_OK;
}

claim_status claim_unit_begin(claim_learner *learner, claim_t claim, const claim_constraint *want)
{
    if (learner == NULL)
        return FAIL(CLAIM_INVALID, "the learner is NULL");
    learner->claim.id = 0;
    learner->called = clock_read(learner->spec.clock);
    claim_status status = constraint_check(want);
    if (status == CLAIM_OK && (learner->curve == NULL || host_count() > 1))
        status = make_room(learner, claim_cores(claim));
    if (status == CLAIM_OK)
        status = update_asked(learner, claim, want);
    if (status == CLAIM_OK)
        status = learner->spec.two_phase ? claim_reinvade_with(claim, learner->asked, NULL, NULL)
                                         : claim_reinvade(claim, learner->asked);
    if (status != CLAIM_OK)
        return status;
    learner->claim = claim;
    learner->cores = claim_cores(claim);
    learner->began = clock_read(learner->spec.clock);
    return CLAIM_OK;
}

claim_status claim_unit_end(claim_learner *learner, double work)
{
    if (learner == NULL || learner->claim.id == 0)
        return FAIL(CLAIM_INVALID, "no unit of work has begun");
    const claim_t claim = learner->claim;
    learner->claim.id = 0;
    if (!(work >= 0 && isfinite(work)))
        return FAIL(CLAIM_INVALID, "a unit's work is %g, but must be finite and 0 or more", work);
    const struct work_unit unit = {.cores = learner->cores,
                                   .work = work,
                                   .seconds = clock_read(learner->spec.clock) - learner->began,
                                   .resizing = learner->began - learner->called};
    /* An elastic claim may have changed on the way. */
    if (unit.cores > 0 && unit.cores == claim_cores(claim) && unit.seconds > 0 &&
        isnormal(unit.seconds / work)) {
        explorer_record(&learner->explorer, unit);
        refit(learner);
    }
    return CLAIM_OK;
}

size_t claim_learner_curve(const claim_learner *learner, unsigned *speedup_percent, size_t capacity)
{
    const size_t count = learner != NULL ? learner->curve_count : 0;
    if (count > 0 && speedup_percent != NULL)
        memcpy(speedup_percent, learner->curve, MIN(count, capacity) * sizeof *speedup_percent);
    return count;
}

#undef claim_learner_create
claim_status claim_learner_create(const claim_learner_spec *spec, claim_learner **out)
{
    return claim_learner_create_sized(spec, LEARNER_SPEC_SIZE_0_2, out);
}
