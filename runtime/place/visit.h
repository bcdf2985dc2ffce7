/* A visit is the time for which one of the program's own threads works at a place: an infect from
 * outside any claim, or the stretch from claim_enter() to claim_leave(). */
#pragma once

#include "os-shim/job_mask.h"
#include "runtime/place/place.h"

struct visit {
    struct worker *worker;
    struct place *place;
    union cpu_mask own_mask;
    long own_mark;
    struct external_thread *confined; /* NULL if the thread is pinned to its slot's core */
};

/* Wait for a slot at the place, to which the caller has an entry. With `whole_place` the thread may
 * run on all the place's cores. */
claim_status visit_begin(struct visit *visit, struct worker *self, struct place *place,
                         bool whole_place);

/* Leave the slot, and give the thread its own mask back. Also for the child of a fork. */
void visit_end(const struct visit *visit);
