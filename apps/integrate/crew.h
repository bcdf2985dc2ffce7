/* An elastic claim that applies the rule to intervals, and is as large as their number warrants. */
#pragma once

#include "formula.h"

#include <claims.h>

struct crew {
    struct formula *formula;
    unsigned max_cores;
    bool background;

    /* The rest starts as zero. */
    claim_learner *learner;
    claim_constraint *want;
    claim_local formulas; /* for places in other processes, once there is one */
    unsigned asked;       /* the maximum in `want` */
    unsigned most_cores;  /* that were ever held */
    unsigned last_cores;
};

/* Claim one core, run `fn(arg)` there and retreat. */
claim_status crew_run(struct crew *crew, claim_fn *fn, void *arg);

/* From within `fn`: fill in intervals of which only the ends and `hidden` are set. */
claim_status crew_apply_rule(struct crew *crew, struct interval *intervals, size_t count);
