/* What a run counts and sums. Tallies merge in any order to the same bits. All zeroes is empty. */
#pragma once

#include "../execute/kernels.h"

#include <claims/part.h>

struct cell_totals {
    claim_total sum;
    double min, max; /* if there is a count */
    uint64_t count, missing;
};

/* What a place has found in a pass. */
struct pass_results {
    uint64_t bytes_read;
    uint64_t skipped[PFB_MAX_FIELDS + 1];
    struct cell_totals tallies[];
};

static inline void tally_extremes(struct cell_totals *tally, double min, double max, uint64_t count)
{
    if (count == 0)
        return;
    tally->min = tally->count == 0 ? min : fold_pair(PFB_MIN, tally->min, min);
    tally->max = tally->count == 0 ? max : fold_pair(PFB_MAX, tally->max, max);
    tally->count += count;
}

static inline void tally_merge(struct cell_totals *tally, const struct cell_totals *other)
{
    claim_total_merge(&tally->sum, &other->sum);
    tally_extremes(tally, other->min, other->max, other->count);
    tally->missing += other->missing;
}
