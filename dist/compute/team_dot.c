/* A dot product over the members of a team, in one pass and one all-reduce if that is certain. */
#include "base/error.h"
#include "dist/compute/near_sum.h"
#include "runtime/team/collective.h"

#include <claims.h>

static void merge_sums(void *left, const void *right, size_t count)
{
    for (size_t i = 0; i < count; i++)
        near_sum_merge((struct near_sum *)left + i, (const struct near_sum *)right + i);
}

claim_status claim_team_dot(const double *a, const double *b, size_t count, double *result)
{
    struct team_call call;
    claim_status status = call_begin(&call, "claim_team_dot", call_purpose("dot", 0, 0));
    if (status != CLAIM_OK)
        return status;
    if (result == NULL || (count > 0 && a == NULL))
        return call_fail(
            &call, FAIL(CLAIM_INVALID, "claim_team_dot needs values, and a place for its result"));
    struct near_sum near = {0};
    near_sum_add(&near, a, b, count);
    status = call_all_reduce(&call, &near, 1, sizeof near, merge_sums);
    double sum = 0;
    if (status == CLAIM_OK && !near_sum_round(&near, &sum)) {
        claim_total total = {0};
        exact_sum_add(&total, a, b, count);
        status = claim_total_all_reduce(&total);
        sum = claim_total_value(&total);
    }
    if (status == CLAIM_OK)
        *result = sum;
    return status;
}
