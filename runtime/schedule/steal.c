#include "runtime/schedule/steal.h"

#include "base/sanitizer.h"
#include "os-shim/sleep.h"
#include "runtime/observe/observe.h"
#include "runtime/schedule/activity.h"
#include "runtime/schedule/queues.h"
#include "runtime/schedule/slot_handover.h"
#include "runtime/schedule/timing.h"

/* Each look at a deque costs its owner a cache miss, and a theft several. So a spinning thief skips
 * some polls between looks, and more after each theft that was not worth its cost. */
enum { LEAST_BACKOFF = 6, MOST_BACKOFF = 128 };

/* Tasks of one scope, which the thief holds a single count of. */
struct stolen_tasks {
    unsigned count;
    const struct worker *victim;
    struct place *place;        /* where they run; on entry, where the thief is */
    const struct scope *within; /* or NULL */
    struct task tasks[MOST_STOLEN];
};

static bool accept_first(struct stolen_tasks *stolen, const struct task *task)
{
    /* The victim cannot leave its place before it has seen the theft, under the lock we hold. */
    struct place *place = worker_place(stolen->victim);
    if (stolen->within != NULL &&
        (place != stolen->place || !scope_is_within(task->scope, stolen->within)))
        return false;
    stolen->place = place;
    scope_add(task->scope, 1);
    return true;
}

static bool accept_task(const struct task *task, void *arg)
{
    struct stolen_tasks *stolen = arg;
    const struct task *first = &stolen->tasks[0];
    if (stolen->count > 0 ? task->scope != first->scope || task->single || first->single
                          : !accept_first(stolen, task))
        return false;
    memcpy(&stolen->tasks[stolen->count++], task, offsetof(struct task, bytes) + task->size);
    return true;
}

static void *argument_of(struct task *task)
{
    return task->size > 0 ? task->bytes : task->pointer;
}

static void run_stolen(void *arg)
{
    struct stolen_tasks *stolen = arg;
    for (struct task *task = stolen->tasks + 1; task < stolen->tasks + stolen->count; task++)
        claim_async(task->fn, argument_of(task), task->size);
    this_worker->function = (uintptr_t)stolen->tasks[0].fn;
    stolen->tasks[0].fn(argument_of(&stolen->tasks[0]));
}

/* The only other task that is stolen singly is a typed call, which has no bytes. */
static bool is_half_of_loop(const struct task *task)
{
    return task->single && task->size > 0;
}

static void note_found(struct worker *self)
{
    if (atomic_load_explicit(&self->slot->searching, memory_order_relaxed))
        scheduler_stop_searching(self);
}

static void back_off(struct worker *self, bool worthwhile)
{
    const unsigned longer = 2U * self->last_backoff + LEAST_BACKOFF;
    self->last_backoff = worthwhile ? 0 : (uint16_t)(longer < MOST_BACKOFF ? longer : MOST_BACKOFF);
    self->backoff = self->last_backoff;
}

static enum steal_result steal_from(struct worker *self, struct worker *victim,
                                    const struct scope *within)
{
    struct stolen_tasks stolen;
    stolen.count = 0;
    stolen.victim = victim;
    stolen.place = worker_place(self);
    stolen.within = within;
    const enum deque_theft theft = deque_steal(&victim->deque, accept_task, &stolen);
    if (theft == THEFT_TAKEN)
        note_found(self);
    if (theft != THEFT_NOTHING && atomic_load(&self->scheduler->wanted) != 0 &&
        deque_has_tasks(&victim->deque))
        scheduler_wake_one(self->scheduler);
    if (theft == THEFT_DECLINED)
        return FOUND_OTHER_WORK;
    if (theft != THEFT_TAKEN) {
        back_off(self, false);
        return FOUND_NOTHING;
    }
    observe_steals(self->slot->core, stolen.count);
    /* Taking more of an offer costs the victim next to nothing, so it need not pay. A loop is split
     * only if that pays as a whole. */
    const int64_t began =
        is_half_of_loop(&stolen.tasks[0]) || deque_has_offer(&victim->deque) ? 0 : clock_now_ns();
    self->backoff = 0;
    finish_run_counted(self, stolen.tasks[0].scope, stolen.place, run_stolen, &stolen);
    back_off(self, began == 0 || clock_now_ns() - began >= SHARING_COST_NS);
    return FOUND_AND_RAN;
}

/* A worker that spins looks at one other slot at a time, so that it stays quick to answer. */
static struct worker *next_victim(struct worker *self)
{
    const struct place_scheduler *scheduler = self->scheduler;
    if (workers_spin && self->backoff > 0) {
        self->backoff--;
        return NULL;
    }
    const unsigned count = atomic_load(&scheduler->slot_count);
    for (unsigned tries = workers_spin ? 2 : count; tries > 0 && count > 0; tries--) {
        if (self->next_victim >= count)
            self->next_victim = 0;
        struct worker *holder =
            atomic_load(&atomic_load(&scheduler->slots[self->next_victim])->holder);
        if (holder != NULL && holder != self && deque_has_tasks(&holder->deque))
            return holder; /* and again next time, while it has tasks */
        self->next_victim++;
    }
    /* With many slots no back-off is needed: going round them all takes as long. */
    self->backoff = count < LEAST_BACKOFF ? LEAST_BACKOFF : 0;
    return NULL;
}

static enum steal_result take_from_others(struct worker *self, uint32_t queued,
                                          const struct scope *within)
{
    enum steal_result found = FOUND_NOTHING;
    if (queued & (QUEUED_URGENT | QUEUED_BULK)) {
        struct message *message =
            scheduler_take_message(self->scheduler, worker_place(self), within);
        if (message != NULL) {
            note_found(self);
            message_run(self, message);
            return FOUND_AND_RAN;
        }
        if (within != NULL && (queued & QUEUED_URGENT))
            return FOUND_AWAITED_WORK;
        found = FOUND_OTHER_WORK;
    }
    struct worker *victim = queued & QUEUED_DEQUES ? detached_deque_first(self->scheduler) : NULL;
    if (victim == NULL || victim == self)
        victim = next_victim(self);
    const enum steal_result stolen =
        victim != NULL ? steal_from(self, victim, within) : FOUND_NOTHING;
    if (stolen == FOUND_OTHER_WORK)
        self->next_victim++;
    return stolen != FOUND_NOTHING ? stolen : found;
}

/* If `place` is not NULL, only one that runs there. */
static bool run_member(struct worker *self, const struct place *place)
{
    struct core_slot *slot = self->slot;
    /* A worker that has just lost the slot must leave the member to the new holder. */
    const uint32_t taken = atomic_load(&slot->members_taken);
    if (atomic_load(&slot->members_sent) == taken || atomic_load(&slot->holder) != self ||
        (place != NULL && slot->member->place != place))
        return false;
    atomic_store_explicit(&slot->members_taken, taken + 1, memory_order_release);
    note_acquire(&slot->members_sent);
    note_found(self);
    message_run(self, slot->member);
    return true;
}

bool steal_awaited(struct worker *self)
{
    if (run_member(self, worker_place(self)))
        return true;
    struct message *message =
        atomic_load(&self->scheduler->queued) & QUEUED_URGENT
            ? scheduler_take_message(self->scheduler, worker_place(self), NULL)
            : NULL;
    if (message != NULL)
        message_run(self, message);
    return message != NULL;
}

enum steal_result steal_any(struct worker *self)
{
    if (run_member(self, NULL))
        return FOUND_AND_RAN;
    const uint32_t queued = atomic_load(&self->scheduler->queued);
    /* A spare thread that has just woken serves messages for one time slice first. */
    if ((queued & QUEUED_WORKERS) &&
        !((queued & (QUEUED_URGENT | QUEUED_BULK)) && clock_now_ns() < self->slice_end))
        return FOUND_AWAITED_WORK;
    return take_from_others(self, queued, NULL) == FOUND_AND_RAN ? FOUND_AND_RAN : FOUND_NOTHING;
}

enum steal_result steal_within(struct worker *self, const struct scope *within)
{
    const uint32_t queued = atomic_load(&self->scheduler->queued);
    if ((queued & QUEUED_WORKERS) || core_slot_has_member(self->slot))
        return FOUND_AWAITED_WORK;
    enum steal_result found = FOUND_NOTHING;
    if (within != NULL)
        found = take_from_others(self, queued, within);
    else if (queued & QUEUED_URGENT)
        found = FOUND_AWAITED_WORK;
    else if (queued != 0 || next_victim(self) != NULL)
        found = FOUND_OTHER_WORK;
    /* Our own tasks belong to outer finishes. */
    return found == FOUND_NOTHING && deque_has_tasks(&self->deque) ? FOUND_OTHER_WORK : found;
}
