#include "runtime/schedule/wait.h"

#include "net/link.h"
#include "os-shim/sleep.h"
#include "runtime/observe/observe.h"
#include "runtime/schedule/hooks.h"
#include "runtime/schedule/slot_handover.h"
#include "runtime/schedule/steal.h"
#include "runtime/schedule/wait_graph.h"
#include "runtime/schedule/wake.h"
#include "runtime/schedule/yield.h"

enum { POLLS_PER_CLOCK = 16 };

/* Each blocked activity holds a thread. Past this many at a place, plus as many per slot, new ones
 * start slowly: those that run get time to end, and no wait is left without progress. */
enum { BLOCKED_PER_PLACE = 48, BLOCKED_PER_SLOT = 8 };

enum { KEPT_SPARES = 2 };

struct spin_state {
    unsigned polls;
    int64_t began;
    enum steal_result most_pressing;
};

static int64_t spin_limit_ns(const struct worker *self, enum steal_result most_pressing)
{
    if (most_pressing == FOUND_AWAITED_WORK)
        return AWAITED_WORK_SPIN_NS;
    if (most_pressing == FOUND_OTHER_WORK)
        return THREAD_SWITCH_NS;
    return worker_notices(self) & NOTICE_WANTED ? WANTED_SPIN_NS : IDLE_SPIN_NS;
}

static bool keep_spinning(struct worker *self, struct spin_state *spin, enum steal_result found)
{
    if (found != FOUND_AND_RAN)
        deque_make_fenced(&self->deque);
    if (found == FOUND_NOTHING && spin->polls % POLLS_PER_CLOCK == 0 &&
        atomic_load(&self->scheduler->unasked) != 0)
        schedule_hooks->ask_for_work(self->scheduler->place);
    if (found != FOUND_AND_RAN && found > spin->most_pressing)
        spin->most_pressing = found;
    /* Packets that keep coming must not keep the slot from work that is waiting for it. */
    if (found == FOUND_AND_RAN ||
        (workers_spin && link_poll() && spin->most_pressing == FOUND_NOTHING)) {
        *spin = (struct spin_state){0};
        return true;
    }
    if (!workers_spin)
        return false;
    spin_pause();
    if (++spin->polls % POLLS_PER_CLOCK != 0)
        return true;
    /* If the claim has every core, the kernel may have queued a woken thread behind this one. */
    if (atomic_load_explicit(&waking_outsiders, memory_order_relaxed) > 0)
        yield_cpu();
    const int64_t now = clock_now_ns();
    if (spin->began == 0)
        spin->began = now;
    return now - spin->began < spin_limit_ns(self, spin->most_pressing);
}

static bool is_crowded(const struct worker *self)
{
    return atomic_load(&self->slot->spares) == 0 &&
           atomic_load(&scheduler_of(worker_place(self))->blocked) >
               BLOCKED_PER_PLACE + BLOCKED_PER_SLOT * atomic_load(&self->scheduler->slot_count);
}

/* True if the wait is over; otherwise the worker has left its slot. */
static bool wait_in_slot(struct worker *self, bool (*is_over)(void *arg), void *arg,
                         const struct scope *within)
{
    struct spin_state spin = {0};
    bool has_slept = false;
    while (!is_over(arg)) {
        if ((worker_notices(self) & NOTICE_RECALLED) && worker_leave_if_told(self))
            return false;
        if (keep_spinning(self, &spin, steal_within(self, within)))
            continue;
        const bool throttled =
            !has_slept && spin.most_pressing != FOUND_AWAITED_WORK && is_crowded(self);
        if (!throttled && core_slot_ensure_spare(self->slot) == CLAIM_OK) {
            worker_leave_slot(self, true);
            return false;
        }
        if (!throttled && scheduler_give_way(self))
            return false;
        if (throttled || !steal_awaited(self))
            sleep_for(BUSY_POLL_NS);
        has_slept = true;
    }
    return true;
}

/* Returns with a slot, if the worker is at a place. True if the wait is known to be over. */
static bool suspend(struct worker *self, bool (*is_over)(void *arg), void *arg,
                    struct wait_record *wait)
{
    struct place *place = worker_place(self);
    if (place != NULL)
        atomic_fetch_add(&scheduler_of(place)->blocked, 1);
    /* Either we see the wait end, or whoever ends it sees us suspended. */
    atomic_store(&self->state, WORKER_SUSPENDED);
    const bool over = is_over(arg);
    if (over)
        worker_wake(self);
    else if (!self->in_wait_queue)
        worker_set_rest(self, REST_BLOCKED);
    lease_flush(); /* we may just have given our core back */
    wait_record_sleep(wait, &self->state, WORKER_SUSPENDED);
    worker_await_release(self);
    worker_set_rest(self, REST_NONE);
    self->slice_end = clock_now_ns() + TIME_SLICE_NS;
    if (place != NULL)
        atomic_fetch_sub(&scheduler_of(place)->blocked, 1);
    else
        atomic_fetch_sub(&waking_outsiders, 1);
    return over;
}

static void wait_until(struct worker *self, bool (*is_over)(void *arg), void *arg,
                       const struct scope *within, uint64_t awaited)
{
    if (self->slot != NULL ? wait_in_slot(self, is_over, arg, within) : is_over(arg))
        return;
    struct wait_record wait = {.awaited = within != NULL ? wait_id_of(within) : awaited};
    for (bool over = false; !over;) {
        over = suspend(self, is_over, arg, &wait);
        worker_yield(self);
        over =
            over || (self->slot != NULL ? wait_in_slot(self, is_over, arg, within) : is_over(arg));
    }
    wait_record_end(&wait);
}

void worker_wait(struct worker *self, bool (*is_over)(void *arg), void *arg,
                 const struct scope *within, uint64_t awaited)
{
    const struct observed_span span = observe_begin(SPAN_WAIT, SAME_CORE);
    wait_until(self, is_over, arg, within, awaited);
    observe_end(&span);
}

static int64_t longest_sleep(const struct core_slot *slot)
{
    /* A core that a region reserved becomes idle without any wake-up, so poll while it has a
     * notice. */
    const struct place_scheduler *scheduler = atomic_load(&slot->scheduler);
    if (scheduler != NULL && scheduler_excludes(scheduler, NULL) &&
        atomic_load(&slot->mailbox->notices) != 0)
        return IDLE_POLL_NS;
    return SLEEP_FOREVER;
}

/* Sleep as a spare thread until this worker holds the slot. */
static void sleep_as_spare(struct worker *self, struct core_slot *slot)
{
    for (;;) {
        const uint32_t seen = atomic_load(&slot->mailbox->futex_word);
        if (scheduler_take_waking_slot(slot, self))
            return;
        if (schedule_hooks->check_notices(slot))
            continue;
        lease_flush();
        sleep_on(&slot->mailbox->futex_word, seen, longest_sleep(slot), WORD_SHARED);
    }
}

static bool idler_must_leave(struct worker *self)
{
    if (atomic_load(&self->notices) == &always_set &&
        (!scheduler_confirm_slot(self) || scheduler_excludes(self->scheduler, self)))
        return true;
    return (worker_notices(self) & NOTICE_RECALLED) && schedule_hooks->may_recall(self->slot);
}

static void work_until_idle(struct worker *self)
{
    struct spin_state spin = {0};
    self->slice_end = clock_now_ns() + TIME_SLICE_NS;
    for (;;) {
        if ((worker_notices(self) & NOTICE_RECALLED) && idler_must_leave(self))
            return;
        const enum steal_result found = steal_any(self);
        if (found == FOUND_AWAITED_WORK || !keep_spinning(self, &spin, found))
            return;
    }
}

void worker_serve(struct worker *self, const sigset_t *signals)
{
    struct core_slot *slot = self->slot;
    self->slot = NULL;
    self->next_victim = slot->core;
    for (bool stays = true; stays;) {
        worker_set_rest(self, REST_UNUSED);
        sleep_as_spare(self, slot);
        worker_set_rest(self, REST_NONE);
        sigset_t blocked;
        pthread_sigmask(SIG_SETMASK, signals, &blocked);
        work_until_idle(self);
        /* Activities may have moved us; we stay with the core that we are pinned to. */
        slot = self->slot;
        stays = atomic_load(&slot->spares) < KEPT_SPARES;
        if (stays) {
            atomic_fetch_add(&slot->spares, 1);
            if (!schedule_hooks->give_back(slot, self, true))
                scheduler_leave(self);
        } else {
            worker_leave_for_good(self);
        }
        pthread_sigmask(SIG_SETMASK, &blocked, NULL);
        deque_trim(&self->deque);
    }
    worker_set_rest(self, REST_UNUSED);
}
