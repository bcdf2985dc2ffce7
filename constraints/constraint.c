#include "base/error.h"
#include "constraints/cause.h"
#include "constraints/demand.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct alternative {
    struct demand demand; /* with a NULL curve */
    uint64_t first_point;
};

/* One allocation with no pointer and no padding in it, so equal constraints are equal bytes.
 * The points of all curves follow the alternatives. */
struct claim_constraint {
    uint32_t size, count;
    struct alternative alternatives[];
};

static_assert(sizeof(struct alternative) ==
                  6 * sizeof(unsigned) + 4 * sizeof(uint64_t) + sizeof(void *) + sizeof(size_t),
              "padding would make equal constraints compare as different");

claim_status constraint_pack(const struct demand *demands, size_t count, claim_constraint **out)
{
    size_t point_count = 0;
    for (size_t i = 0; i < count; i++)
        point_count += demands[i].curve_count;
    if (point_count > CONSTRAINT_MAX_POINTS)
        return FAIL(CLAIM_INVALID, "the alternatives' curves have more than the limit of %d points",
                    CONSTRAINT_MAX_POINTS);
    size_t size =
        sizeof **out + count * sizeof(struct alternative) + point_count * sizeof(unsigned);
    claim_constraint *constraint = malloc(size);
    if (constraint == NULL)
        return FAIL_NO_MEMORY("a constraint");
    constraint->size = (uint32_t)size;
    constraint->count = (uint32_t)count;
    unsigned *points = (unsigned *)&constraint->alternatives[count];
    for (size_t i = 0, first = 0; i < count; first += demands[i++].curve_count) {
        constraint->alternatives[i] = (struct alternative){demands[i], first};
        constraint->alternatives[i].demand.curve = NULL;
        if (demands[i].curve != NULL)
            memcpy(points + first, demands[i].curve, demands[i].curve_count * sizeof *points);
    }
    *out = constraint;
    return CLAIM_OK;
}

unsigned constraint_alternatives(const claim_constraint *constraint)
{
    return constraint->count;
}

struct demand constraint_demand(const claim_constraint *constraint, unsigned alternative)
{
    const unsigned *points = (const unsigned *)&constraint->alternatives[constraint->count];
    struct demand demand = constraint->alternatives[alternative].demand;
    if (demand.curve_count > 0)
        demand.curve = points + constraint->alternatives[alternative].first_point;
    return demand;
}

int64_t constraint_wait_ns(const claim_constraint *constraint)
{
    int64_t longest = WAIT_UNSTATED;
    for (unsigned i = 0; i < constraint->count; i++)
        if (constraint->alternatives[i].demand.wait_ns > longest)
            longest = constraint->alternatives[i].demand.wait_ns;
    return longest;
}

bool constraint_equal(const claim_constraint *a, const claim_constraint *b)
{
    return a->size == b->size && memcmp(a, b, a->size) == 0;
}

claim_status constraint_check(const claim_constraint *constraint)
{
    if (constraint != NULL)
        return CLAIM_OK;
    cause_report();
    return CLAIM_INVALID;
}

static claim_constraint *single(const struct demand *demand)
{
    claim_constraint *constraint;
    if (demand_check(demand) != CLAIM_OK || constraint_pack(demand, 1, &constraint) != CLAIM_OK)
        return cause_push();
    return constraint;
}

claim_constraint *claim_pe_quantity(unsigned min, unsigned max)
{
    struct demand demand = ANY_DEMAND;
    demand.min_cores = min;
    demand.max_cores = max;
    return single(&demand);
}

claim_constraint *claim_scalability_curve(const unsigned *speedup_percent, size_t count)
{
    if (speedup_percent == NULL || count == 0) {
        error_record("a curve needs at least one point");
        return cause_push();
    }
    struct demand demand = ANY_DEMAND;
    demand.curve = speedup_percent;
    demand.curve_count = count;
    return single(&demand);
}

claim_constraint *claim_local_memory(size_t bytes_per_core)
{
    struct demand demand = ANY_DEMAND;
    demand.memory_per_core = bytes_per_core;
    return single(&demand);
}

claim_constraint *claim_place_quantity(unsigned min, unsigned max)
{
    struct demand demand = ANY_DEMAND;
    demand.min_places = min;
    demand.max_places = max;
    return single(&demand);
}

claim_constraint *claim_core_kind(claim_kind kind)
{
    struct demand demand = ANY_DEMAND;
    demand.kind = kind;
    return single(&demand);
}

claim_constraint *claim_wait(double seconds)
{
    if (isnan(seconds) || seconds < 0) {
        error_record("the time to wait is %g seconds, but must be 0 or more", seconds);
        return cause_push();
    }
    struct demand demand = ANY_DEMAND;
    demand.wait_ns = seconds * 1e9 < (double)WAIT_FOREVER ? llround(seconds * 1e9) : WAIT_FOREVER;
    return single(&demand);
}

claim_constraint *claim_elastic(void)
{
    struct demand demand = ANY_DEMAND;
    demand.elasticity = ELASTIC;
    return single(&demand);
}

claim_constraint *claim_background(void)
{
    struct demand demand = ANY_DEMAND;
    demand.elasticity = BACKGROUND;
    return single(&demand);
}

claim_constraint *claim_exclusive(void)
{
    struct demand demand = ANY_DEMAND;
    demand.exclusive = true;
    return single(&demand);
}

/* `demands` holds the alternatives of the first operand, then those of the second. */
typedef claim_status operation(const struct demand *demands, size_t first_count, size_t count,
                               claim_constraint **out);

static claim_status both(const struct demand *demands, size_t first_count, size_t count,
                         claim_constraint **out)
{
    struct demand joined[CONSTRAINT_MAX_ALTERNATIVES];
    claim_status status = demands_and(demands, first_count, demands + first_count,
                                      count - first_count, joined, &count);
    return status == CLAIM_OK ? constraint_pack(joined, count, out) : status;
}

static claim_status either(const struct demand *demands, size_t first_count, size_t count,
                           claim_constraint **out)
{
    (void)first_count;
    claim_status status = demands_check_count(count);
    return status == CLAIM_OK ? constraint_pack(demands, count, out) : status;
}

static claim_constraint *combine(operation *operate, claim_constraint *a, claim_constraint *b)
{
    claim_constraint *result = NULL;
    if (a != NULL && b != NULL) {
        struct demand demands[2 * CONSTRAINT_MAX_ALTERNATIVES];
        size_t count = 0;
        for (unsigned i = 0; i < a->count; i++)
            demands[count++] = constraint_demand(a, i);
        for (unsigned i = 0; i < b->count; i++)
            demands[count++] = constraint_demand(b, i);
        if (operate(demands, a->count, count, &result) != CLAIM_OK)
            cause_push();
    } else {
        if (a == b)
            cause_drop_latest();
        cause_report();
    }
    if (b != a)
        free(b);
    free(a);
    return result;
}

claim_constraint *claim_and(claim_constraint *a, claim_constraint *b)
{
    return combine(both, a, b);
}

claim_constraint *claim_or(claim_constraint *preferred, claim_constraint *otherwise)
{
    return combine(either, preferred, otherwise);
}

claim_constraint *claim_constraint_copy(const claim_constraint *constraint)
{
    if (constraint_check(constraint) != CLAIM_OK)
        return cause_push();
    claim_constraint *copy = malloc(constraint->size);
    if (copy == NULL) {
        (void)FAIL_NO_MEMORY("a constraint");
        return cause_push();
    }
    return memcpy(copy, constraint, constraint->size);
}

void claim_constraint_free(claim_constraint *constraint)
{
    free(constraint);
}
