/* An elastic claim that applies the rule to intervals, and is as large as their number warrants. */
#pragma once

#include "formula.h"

#include <claims.h>

struct rule_workers {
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
claim_status workers_run(struct rule_workers *workers, claim_fn *fn, void *arg);

/* From within `fn`: fill in intervals of which only the ends and `hidden` are set. */
claim_status workers_apply_rule(struct rule_workers *workers, struct interval *intervals,
                                size_t count);
