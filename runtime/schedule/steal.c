#include "runtime/schedule/steal.h"

#include "os-shim/sleep.h"
#include "runtime/schedule/activity.h"
#include "runtime/schedule/queues.h"
#include "runtime/schedule/slot_handover.h"

/* Each look at a deque costs its owner a cache miss, and a theft several. So a spinning thief rests
 * for some polls between looks, and for longer after each theft that was not worth that. */
enum { LEAST_REST = 6, MOST_REST = 128, WORTH_A_THEFT_NS = 800 };

/* Tasks of one scope, which the thief holds a single count of. */
struct loot {
    unsigned count;
    const struct worker *victim;
    struct place *place;        /* where they run; on entry, where the thief is */
    const struct scope *within; /* or NULL */
    struct task tasks[MOST_STOLEN];
};

static bool accept_first(struct loot *loot, const struct task *task)
{
    /* The victim cannot leave its place before it has seen the theft, under the lock we hold. */
    struct place *place = worker_place(loot->victim);
    if (loot->within != NULL &&
        (place != loot->place || !scope_is_within(task->scope, loot->within)))
        return false;
    loot->place = place;
    scope_add(task->scope, 1);
    return true;
}

static bool accept_task(const struct task *task, void *arg)
{
    struct loot *loot = arg;
    if (loot->count > 0 ? task->scope != loot->tasks[0].scope : !accept_first(loot, task))
        return false;
    memcpy(&loot->tasks[loot->count++], task, offsetof(struct task, bytes) + task->size);
    return true;
}

static void *argument_of(struct task *task)
{
    return task->size > 0 ? task->bytes : task->pointer;
}

static void run_loot(void *arg)
{
    struct loot *loot = arg;
    for (struct task *task = loot->tasks + 1; task < loot->tasks + loot->count; task++)
        claim_async(task->fn, argument_of(task), task->size);
    loot->tasks[0].fn(argument_of(&loot->tasks[0]));
}

static void note_found(struct worker *self)
{
    if (atomic_load_explicit(&self->seat->searching, memory_order_relaxed))
        crew_stop_searching(self);
}

static void rest_after_theft(struct worker *self, bool worthwhile)
{
    const unsigned longer = 2U * self->last_rest + LEAST_REST;
    self->last_rest = worthwhile ? 0 : (uint16_t)(longer < MOST_REST ? longer : MOST_REST);
    self->rest = self->last_rest;
}

static enum find rob(struct worker *self, struct worker *victim, const struct scope *within)
{
    struct loot loot;
    loot.count = 0;
    loot.victim = victim;
    loot.place = worker_place(self);
    loot.within = within;
    const enum theft theft = deque_steal(&victim->deque, accept_task, &loot);
    if (theft == THEFT_TAKEN)
        note_found(self);
    if (theft != THEFT_NOTHING && atomic_load(&self->crew->wanted) != 0 &&
        deque_size(&victim->deque) > 0)
        crew_call(self->crew);
    if (theft == THEFT_DECLINED)
        return FOUND_OTHER_WORK;
    if (theft != THEFT_TAKEN) {
        rest_after_theft(self, false);
        return FOUND_NOTHING;
    }
    const int64_t began = clock_now_ns();
    self->rest = 0;
    finish_run_counted(self, loot.tasks[0].scope, loot.place, run_loot, &loot);
    rest_after_theft(self, clock_now_ns() - began >= WORTH_A_THEFT_NS);
    return FOUND_AND_RAN;
}

/* A worker that spins looks at one other seat at a time, so that it stays quick to answer. */
static struct worker *next_victim(struct worker *self)
{
    const struct crew *crew = self->crew;
    if (workers_spin && self->rest > 0) {
        self->rest--;
        return NULL;
    }
    const unsigned count = atomic_load(&crew->seat_count);
    for (unsigned tries = workers_spin ? 2 : count; tries > 0 && count > 0; tries--) {
        if (self->next_victim >= count)
            self->next_victim = 0;
        struct worker *holder = atomic_load(&atomic_load(&crew->seats[self->next_victim])->holder);
        if (holder != NULL && holder != self && deque_size(&holder->deque) > 0)
            return holder; /* and again next time, while it has tasks */
        self->next_victim++;
    }
    /* In a larger crew it takes as long to come round to the same deque. */
    self->rest = count < LEAST_REST ? LEAST_REST : 0;
    return NULL;
}

static enum find take_from_others(struct worker *self, uint32_t news, const struct scope *within)
{
    enum find found = FOUND_NOTHING;
    if (news & (NEWS_URGENT | NEWS_BULK)) {
        struct message *message = crew_take_message(self->crew, worker_place(self), within);
        if (message != NULL) {
            note_found(self);
            message_run(self, message);
            return FOUND_AND_RAN;
        }
        if (within != NULL && (news & NEWS_URGENT))
            return FOUND_AWAITED_WORK;
        found = FOUND_OTHER_WORK;
    }
    struct worker *victim = news & NEWS_ORPHANS ? crew_first_orphan(self->crew) : NULL;
    if (victim == NULL || victim == self)
        victim = next_victim(self);
    const enum find robbed = victim != NULL ? rob(self, victim, within) : FOUND_NOTHING;
    if (robbed == FOUND_OTHER_WORK)
        self->next_victim++;
    return robbed != FOUND_NOTHING ? robbed : found;
}

/* If `place` is not NULL, only one that runs there. */
static bool run_member(struct worker *self, const struct place *place)
{
    struct seat *seat = self->seat;
    /* A worker that has just lost the seat must leave the member to the new holder. */
    const uint32_t taken = atomic_load(&seat->members_taken);
    if (atomic_load(&seat->members_sent) == taken || atomic_load(&seat->holder) != self ||
        (place != NULL && seat->member->place != place))
        return false;
    atomic_store_explicit(&seat->members_taken, taken + 1, memory_order_release);
    note_found(self);
    message_run(self, seat->member);
    return true;
}

bool steal_awaited(struct worker *self)
{
    if (run_member(self, worker_place(self)))
        return true;
    struct message *message = atomic_load(&self->crew->news) & NEWS_URGENT
                                  ? crew_take_message(self->crew, worker_place(self), NULL)
                                  : NULL;
    if (message != NULL)
        message_run(self, message);
    return message != NULL;
}

enum find steal_any(struct worker *self)
{
    if (run_member(self, NULL))
        return FOUND_AND_RAN;
    const uint32_t news = atomic_load(&self->crew->news);
    if (news & NEWS_READY)
        return FOUND_AWAITED_WORK;
    return take_from_others(self, news, NULL) == FOUND_AND_RAN ? FOUND_AND_RAN : FOUND_NOTHING;
}

enum find steal_within(struct worker *self, const struct scope *within)
{
    const uint32_t news = atomic_load(&self->crew->news);
    if ((news & NEWS_READY) || seat_has_member(self->seat))
        return FOUND_AWAITED_WORK;
    enum find found = FOUND_NOTHING;
    if (within != NULL)
        found = take_from_others(self, news, within);
    else if (news & NEWS_URGENT)
        found = FOUND_AWAITED_WORK;
    else if (news != 0 || next_victim(self) != NULL)
        found = FOUND_OTHER_WORK;
    /* Our own tasks belong to outer finishes. */
    return found == FOUND_NOTHING && deque_size(&self->deque) > 0 ? FOUND_OTHER_WORK : found;
}
