#include "runtime/schedule/wait.h"

#include "net/link.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/hooks.h"
#include "runtime/schedule/slot_handover.h"
#include "runtime/schedule/steal.h"
#include "runtime/schedule/wait_graph.h"
#include "runtime/schedule/wake.h"
#include "runtime/schedule/yield.h"

#include <sched.h>

/* How long a worker spins before it gives its seat up. The core is ours alone, and waking it costs
 * tens of microseconds, so with nothing else to do it can afford to. */
enum {
    IDLE_SPIN_NS = 500000,
    WANTED_SPIN_NS = 30000,     /* another claim could use the core */
    OTHER_WORK_SPIN_NS = 20000, /* about what it costs to change threads and back */
    AWAITED_WORK_SPIN_NS = 1000,
    POLLS_PER_CLOCK = 16,
};

/* Each blocked activity holds a thread. Past this many at a place, plus as many per seat, new ones
 * start slowly: those that run get time to end, and no wait is left without progress. */
enum { BLOCKED_PER_PLACE = 48, BLOCKED_PER_SEAT = 8, THROTTLE_NS = 1000000 };

enum { KEPT_SPARES = 2, REGION_LOOK_NS = 10000000 };

struct spin {
    unsigned polls;
    int64_t began;
    enum find most_pressing;
};

static int64_t patience(const struct worker *self, enum find most_pressing)
{
    if (most_pressing == FOUND_AWAITED_WORK)
        return AWAITED_WORK_SPIN_NS;
    if (most_pressing == FOUND_OTHER_WORK)
        return OTHER_WORK_SPIN_NS;
    return worker_notices(self) & NOTICE_WANTED ? WANTED_SPIN_NS : IDLE_SPIN_NS;
}

static bool keep_spinning(const struct worker *self, struct spin *spin, enum find found)
{
    if (found != FOUND_AND_RAN && found > spin->most_pressing)
        spin->most_pressing = found;
    /* Packets that keep coming must not keep the seat from work that is waiting for it. */
    if (found == FOUND_AND_RAN ||
        (workers_spin && link_poll() && spin->most_pressing == FOUND_NOTHING)) {
        *spin = (struct spin){0};
        return true;
    }
    if (!workers_spin)
        return false;
    spin_pause();
    if (++spin->polls % POLLS_PER_CLOCK != 0)
        return true;
    /* If the claim has every core, the kernel may have queued one behind us. */
    if (atomic_load_explicit(&waking_outsiders, memory_order_relaxed) > 0)
        sched_yield();
    const int64_t now = clock_now_ns();
    if (spin->began == 0)
        spin->began = now;
    return now - spin->began < patience(self, spin->most_pressing);
}

static bool is_crowded(const struct worker *self)
{
    return atomic_load(&self->seat->spares) == 0 &&
           atomic_load(&crew_in(worker_place(self))->blocked) >
               BLOCKED_PER_PLACE + BLOCKED_PER_SEAT * atomic_load(&self->crew->seat_count);
}

static void nap(void)
{
    _Atomic uint32_t never_woken = 0;
    sleep_on(&never_woken, 0, THROTTLE_NS, WORD_PRIVATE);
}

/* True if the wait is over; otherwise the worker has left its seat. */
static bool wait_seated(struct worker *self, bool (*is_over)(void *arg), void *arg,
                        const struct scope *within)
{
    struct spin spin = {0};
    bool napped = false;
    while (!is_over(arg)) {
        if ((worker_notices(self) & NOTICE_RECALLED) && schedule_leave_if_told(self))
            return false;
        if (keep_spinning(self, &spin, steal_within(self, within)))
            continue;
        const bool throttled =
            !napped && spin.most_pressing != FOUND_AWAITED_WORK && is_crowded(self);
        if (!throttled && seat_ensure_spare(self->seat) == CLAIM_OK) {
            schedule_leave_seat(self, true);
            return false;
        }
        if (!throttled && crew_give_way(self))
            return false;
        if (throttled || !steal_awaited(self))
            nap();
        napped = true;
    }
    return true;
}

/* Returns with a seat, if the worker is at a place. True if the wait is known to be over. */
static bool suspend(struct worker *self, bool (*is_over)(void *arg), void *arg, struct stall *stall)
{
    struct place *place = worker_place(self);
    if (place != NULL)
        atomic_fetch_add(&crew_in(place)->blocked, 1);
    /* Either we see the wait end, or whoever ends it sees us suspended. */
    atomic_store(&self->state, WORKER_SUSPENDED);
    const bool over = is_over(arg);
    if (over)
        worker_wake(self);
    lease_flush(); /* we may just have given our core back */
    stall_sleep(stall, &self->state, WORKER_SUSPENDED);
    worker_await_release(self);
    if (place != NULL)
        atomic_fetch_sub(&crew_in(place)->blocked, 1);
    else
        atomic_fetch_sub(&waking_outsiders, 1);
    return over;
}

void schedule_wait(struct worker *self, bool (*is_over)(void *arg), void *arg,
                   const struct scope *within)
{
    if (self->seat != NULL ? wait_seated(self, is_over, arg, within) : is_over(arg))
        return;
    struct stall stall = stall_begin(within);
    for (bool over = false; !over;) {
        over = suspend(self, is_over, arg, &stall);
        schedule_yield(self);
        over =
            over || (self->seat != NULL ? wait_seated(self, is_over, arg, within) : is_over(arg));
    }
    stall_end(&stall);
}

static int64_t longest_sleep(const struct seat *seat)
{
    /* Nobody rings when the last of a run of regions ends and the core falls idle. */
    const struct crew *crew = atomic_load(&seat->crew);
    if (crew != NULL && crew_excludes(crew, NULL) && atomic_load(&seat->post->notices) != 0)
        return REGION_LOOK_NS;
    return SLEEP_FOREVER;
}

/* Sleep as a spare until the seat is ours. */
static void stand_by(struct worker *self, struct seat *seat)
{
    for (;;) {
        const uint32_t rung = atomic_load(&seat->post->bell);
        if (crew_answer(seat, self))
            return;
        if (schedule_hooks->attend(seat))
            continue;
        lease_flush();
        sleep_on(&seat->post->bell, rung, longest_sleep(seat), WORD_SHARED);
    }
}

static bool idler_must_leave(struct worker *self)
{
    if (atomic_load(&self->notices) == &always_set &&
        (!crew_confirm_seat(self) || crew_excludes(self->crew, self)))
        return true;
    return (worker_notices(self) & NOTICE_RECALLED) && schedule_hooks->may_recall(self->seat);
}

static void work_until_idle(struct worker *self)
{
    struct spin spin = {0};
    for (;;) {
        if ((worker_notices(self) & NOTICE_RECALLED) && idler_must_leave(self))
            return;
        const enum find found = steal_any(self);
        if (found == FOUND_AWAITED_WORK || !keep_spinning(self, &spin, found))
            return;
    }
}

void schedule_serve(struct worker *self, const sigset_t *signals)
{
    struct seat *seat = self->seat;
    self->seat = NULL;
    self->next_victim = seat->core;
    for (bool stays = true; stays;) {
        stand_by(self, seat);
        sigset_t blocked;
        pthread_sigmask(SIG_SETMASK, signals, &blocked);
        work_until_idle(self);
        /* Activities may have moved us; we stay with the core that we are pinned to. */
        seat = self->seat;
        const bool sees_off = workers_spin && atomic_load(&seat->state) == SEAT_DETACHED &&
                              lease_will_see_off(seat->core);
        stays = atomic_load(&seat->spares) < KEPT_SPARES;
        if (stays) {
            atomic_fetch_add(&seat->spares, 1);
            if (!schedule_hooks->give_back(seat, self, true))
                crew_leave(self);
        } else {
            schedule_leave_for_good(self);
        }
        pthread_sigmask(SIG_SETMASK, &blocked, NULL);
        deque_trim(&self->deque);
        if (sees_off)
            lease_see_off(seat->core);
    }
}
