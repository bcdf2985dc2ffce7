#include "constraints/demand.h"

#include "base/error.h"

#include <string.h>
#include <sys/param.h>

static claim_status check_range(const char *things, unsigned min, unsigned max)
{
    if (min == 0)
        return FAIL(CLAIM_INVALID, "the minimum of %s is 0, but must be at least 1", things);
    if (min == CLAIM_ALL)
        return FAIL(CLAIM_INVALID, "only a maximum can be \"all\", as in %s(1,all)", things);
    if (min > max)
        return FAIL(CLAIM_INVALID, "the minimum of %s, %u, is above the maximum, %u", things, min,
                    max);
    return CLAIM_OK;
}

static claim_status check_quantities(const struct demand *demand)
{
    claim_status status = check_range("cores", demand->min_cores, demand->max_cores);
    if (status == CLAIM_OK)
        status = check_range("places", demand->min_places, demand->max_places);
    if (status == CLAIM_OK && demand->min_places > demand->max_cores)
        return FAIL(CLAIM_INVALID, "%u places need a core each, but the maximum of cores is %u",
                    demand->min_places, demand->max_cores);
    return status;
}

claim_status demand_check(const struct demand *demand)
{
    if (demand->curve_count > CONSTRAINT_MAX_POINTS)
        return FAIL(CLAIM_INVALID, "the curve has more than the limit of %d points",
                    CONSTRAINT_MAX_POINTS);
    for (size_t i = 0; i < demand->curve_count; i++)
        if (demand->curve[i] > CONSTRAINT_MAX_SPEEDUP)
            return FAIL(CLAIM_INVALID, "point %zu of the curve is above the limit of %d percent",
                        i + 1, CONSTRAINT_MAX_SPEEDUP);
    if ((unsigned)demand->kind > CLAIM_EFFICIENCY)
        return FAIL(CLAIM_INVALID, "%d is not a kind of core", (int)demand->kind);
    return check_quantities(demand);
}

claim_status demands_check_count(size_t alternatives)
{
    if (alternatives > CONSTRAINT_MAX_ALTERNATIVES)
        return FAIL(CLAIM_INVALID, "the constraint has more than the limit of %d alternatives",
                    CONSTRAINT_MAX_ALTERNATIVES);
    return CLAIM_OK;
}

static bool curves_differ(const struct demand *a, const struct demand *b)
{
    return a->curve != NULL && b->curve != NULL &&
           (a->curve_count != b->curve_count ||
            memcmp(a->curve, b->curve, a->curve_count * sizeof *a->curve) != 0);
}

enum clash { NO_CLASH, CLASH_OF_QUANTITIES, CLASH_OF_KINDS, CLASH_OF_WAITS, CLASH_OF_CURVES };

/* Records no error, because an `&&` fails only if all its pairs of alternatives clash. */
static enum clash join(const struct demand *a, const struct demand *b, struct demand *both)
{
    const struct demand *curved = a->curve != NULL ? a : b;
    *both = (struct demand){
        .min_cores = MAX(a->min_cores, b->min_cores),
        .max_cores = MIN(a->max_cores, b->max_cores),
        .min_places = MAX(a->min_places, b->min_places),
        .max_places = MIN(a->max_places, b->max_places),
        .memory_per_core = MAX(a->memory_per_core, b->memory_per_core),
        .wait_ns = MAX(a->wait_ns, b->wait_ns),
        .kind = MAX(a->kind, b->kind),
        .elasticity = MAX(a->elasticity, b->elasticity),
        .exclusive = a->exclusive | b->exclusive,
        .curve = curved->curve,
        .curve_count = curved->curve_count,
    };
    if (MAX(both->min_cores, both->min_places) > both->max_cores ||
        both->min_places > both->max_places)
        return CLASH_OF_QUANTITIES;
    if (a->kind != CLAIM_ANY_KIND && b->kind != CLAIM_ANY_KIND && a->kind != b->kind)
        return CLASH_OF_KINDS;
    if (a->wait_ns != WAIT_UNSTATED && b->wait_ns != WAIT_UNSTATED && a->wait_ns != b->wait_ns)
        return CLASH_OF_WAITS;
    return curves_differ(a, b) ? CLASH_OF_CURVES : NO_CLASH;
}

static claim_status report_clash(const struct demand *a, const struct demand *b)
{
    static const char *const reasons[] = {
        [CLASH_OF_KINDS] = "a core cannot be of both the performance and the efficiency kind",
        [CLASH_OF_WAITS] = "there are two different times to wait",
        [CLASH_OF_CURVES] = "there are two different curves",
    };
    struct demand both;
    enum clash clash = join(a, b, &both);
    if (clash == CLASH_OF_QUANTITIES)
        check_quantities(&both);
    return FAIL(CLAIM_INVALID, "the constraints contradict each other: %s",
                clash == CLASH_OF_QUANTITIES ? claim_error() : reasons[clash]);
}

claim_status demands_and(const struct demand *a, size_t a_count, const struct demand *b,
                         size_t b_count, struct demand *out, size_t *out_count)
{
    size_t count = 0;
    for (size_t i = 0; i < a_count; i++) {
        for (size_t j = 0; j < b_count; j++) {
            struct demand both;
            if (join(&a[i], &b[j], &both) != NO_CLASH)
                continue;
            if (demands_check_count(count + 1) != CLAIM_OK)
                return CLAIM_INVALID;
            out[count++] = both;
        }
    }
    *out_count = count;
    return count > 0 ? CLAIM_OK : report_clash(a, b);
}
