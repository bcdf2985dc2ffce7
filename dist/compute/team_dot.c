/* A dot product over the members of a team, in one pass and one all-reduce if that is certain. */
#include "base/error.h"
#include "dist/compute/near_sum.h"
#include "runtime/team/mail.h"

#include <claims.h>

/* The sum, and the sum of the bounds on its error. Merging with zero leaves a total with all
 * carries done, so that its words can be added as integers. */
static claim_status add_up(claim_total totals[2])
{
    static const claim_total zero;
    for (int i = 0; i < 2; i++)
        claim_total_merge(&totals[i], &zero);
    return claim_all_reduce(totals, 2 * sizeof *totals / sizeof(int64_t), CLAIM_I64, CLAIM_SUM);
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
    claim_total totals[2] = {0};
    claim_total_add(&totals[1], &(double){near_sum_add(&totals[0], a, b, count)}, 1);
    claim_status status = add_up(totals);
    if (status == CLAIM_OK && !near_sum_is_certain(&totals[0], claim_total_value(&totals[1]))) {
        totals[0] = (claim_total){0};
        exact_sum_add(&totals[0], a, b, count);
        status = claim_total_all_reduce(&totals[0]);
    }
    if (status == CLAIM_OK)
        *result = claim_total_value(&totals[0]);
    return status;
}
