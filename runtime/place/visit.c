#include "runtime/place/visit.h"

#include "base/error.h"
#include "os-shim/affinity.h"
#include "os-shim/lineage.h"
#include "runtime/place/external_thread.h"
#include "runtime/schedule/yield.h"

claim_status visit_begin(struct visit *visit, struct worker *self, struct place *place,
                         bool whole_place)
{
    visit->worker = self;
    visit->place = place;
    visit->confined = NULL;
    const claim_status status = affinity_save(&visit->own_mask);
    if (status != CLAIM_OK)
        return status;
    if (whole_place && (visit->confined = external_thread_add(place)) == NULL)
        return FAIL_NO_MEMORY("a thread's record");
    self->is_confined = whole_place;
    visit->own_mark = lineage_mark();
    place_hold(place); /* until we have left its slot */
    atomic_store(&self->place, place);
    external_thread_enters_claim();
    worker_take_slot(self);
    return CLAIM_OK;
}

void visit_end(const struct visit *visit)
{
    struct worker *self = visit->worker;
    lineage_unmark(visit->own_mark);
    if (this_worker != self) {
        affinity_restore(&visit->own_mask); /* the child of a fork is back in its own program */
        return;
    }
    worker_leave_for_good(self);
    atomic_store(&self->place, NULL);
    deque_trim(&self->deque);
    deque_interrupt_push(&self->deque);
    worker_unpin(self);
    self->is_confined = false;
    if (visit->confined != NULL)
        external_thread_release(visit->confined);
    affinity_restore(&visit->own_mask);
    place_exit(visit->place);
}
