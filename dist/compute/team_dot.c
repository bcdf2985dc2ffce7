/* A dot product over the members of a team, in one pass and one all-reduce if that is certain. */
#include "base/error.h"
#include "dist/compute/near_sum.h"
#include "runtime/team/mail.h"

#include <claims.h>
#include <stdlib.h>

static claim_status merge_over_team(struct near_sum *near)
{
    const unsigned size = claim_team_size();
    struct near_sum *all = calloc(size, sizeof *all);
    if (all == NULL)
        return FAIL_NO_MEMORY("a dot product");
    all[claim_team_rank()] = *near;
    const claim_status status =
        claim_all_reduce(all, size * sizeof *all / sizeof(int64_t), CLAIM_I64, CLAIM_SUM);
    *near = all[0];
    for (unsigned rank = 1; rank < size; rank++)
        near_sum_merge(near, &all[rank]);
    free(all);
    return status;
}

claim_status claim_team_dot(const double *a, const double *b, size_t count, double *result)
{
    if (result == NULL || (count > 0 && a == NULL)) {
        struct team_call call;
        const claim_status status = call_begin(&call, "claim_team_dot", 0);
        return status != CLAIM_OK
                   ? status
                   : call_fail(&call,
                               FAIL(CLAIM_INVALID,
                                    "claim_team_dot needs values, and a place for its result"));
    }
    struct near_sum near = {0};
    near_sum_add(&near, a, b, count);
    claim_status status = merge_over_team(&near);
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
