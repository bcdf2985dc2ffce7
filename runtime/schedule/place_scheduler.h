/* The scheduler of a place: its core slots, and the queues of all that waits for one.
 *
 * Work never waits while a slot is vacant (tests/models/wake.pml). Whoever adds work then reads
 * `wanted`, and whoever sets `wanted` then looks for work, all sequentially consistent. `wanted` is
 * 0 with a vacant slot only while a woken worker is searching, and that worker looks for work again
 * when it stops. A split deque does not read `wanted`, so setting it asks all those for fences.
 */
#pragma once

#include "runtime/schedule/core_slot.h"
#include "runtime/schedule/message.h"

enum queued_work {
    QUEUED_WORKERS = 1,   /* workers that could go on if they had a slot */
    QUEUED_URGENT = 2,    /* messages that a caller is likely to be waiting for */
    QUEUED_BULK = 4,      /* other messages */
    QUEUED_DEQUES = 8,    /* workers without a slot whose deques may hold tasks */
    QUEUED_PRESSING = 16, /* an urgent message is queued, or the first worker's wait is over */
    QUEUED_ARRIVALS = QUEUED_WORKERS | QUEUED_URGENT | QUEUED_BULK,
};

STAILQ_HEAD(message_queue, message);

struct place_scheduler {
    /* Read by every spawn: nonzero if new work should call scheduler_wake_one(). */
    _Alignas(CACHE_LINE) _Atomic uint32_t wanted;
    _Atomic unsigned slot_count;
    struct core_slot *_Atomic *slots; /* room for the whole tile; entries are never cleared */
    struct place *place;
    atomic_bool has_split_deques; /* may have; cleared by whoever asks them all */

    /* Whose scheduler runs the place's activities: its own, or another's while it has no slots. */
    _Alignas(CACHE_LINE) struct place *_Atomic server;
    const void *_Atomic owner; /* the place's claim; only compared */

    _Alignas(CACHE_LINE) _Atomic unsigned blocked; /* suspended workers at the place */
    _Atomic unsigned displaced;                    /* workers that have given way here */

    _Alignas(CACHE_LINE) _Atomic uint32_t queued; /* polled by idle workers */
    _Atomic uint32_t unasked; /* nonzero if they should call the hook `ask_for_work` */

    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    LIST_HEAD(, core_slot) vacant;
    unsigned vacant_count, searching_count;
    uint32_t own_arrivals; /* messages and ready workers of the scheduler's own claim, ever */
    bool gave_core_back;   /* gave an idle core back, so the manager must hear of new work */
    struct worker *_Atomic reserved_by; /* leads a region, so the other slots stay vacant */
    struct message_queue urgent, bulk;
    unsigned urgent_streak; /* taken since the last bulk message */
    int64_t bulk_noticed;   /* when a busy worker first saw one wait since then, or 0 */
    STAILQ_HEAD(worker_queue, worker) ready;
    TAILQ_HEAD(, worker) detached_deques;
};

/* The place's own scheduler: its first field, and all that this folder knows of a place. */
static inline struct place_scheduler *scheduler_of(struct place *place)
{
    return (struct place_scheduler *)place;
}

/* The scheduler that runs the place's activities now. */
struct place_scheduler *scheduler_serving(struct place *place);

void scheduler_init(struct place_scheduler *scheduler, struct place *place,
                    struct core_slot *_Atomic *slots);

static inline bool scheduler_excludes(const struct place_scheduler *scheduler,
                                      const struct worker *worker)
{
    const struct worker *reserved_by = atomic_load(&scheduler->reserved_by);
    return reserved_by != NULL && reserved_by != worker;
}

/* `cores` has room for the whole tile. Returns how many there are. */
unsigned scheduler_list_cores(const struct place_scheduler *scheduler, unsigned *cores);

/* Returns what it was. */
bool scheduler_set_gave_back(struct place_scheduler *scheduler, bool gave_core_back);

/* There is new work: wake a vacant slot, or ask the manager for a core. */
void scheduler_wake_one(struct place_scheduler *scheduler);
void scheduler_wake_slot(struct core_slot *slot);

static inline void scheduler_notify(struct place_scheduler *scheduler)
{
    if (atomic_load(&scheduler->wanted) != 0)
        scheduler_wake_one(scheduler);
}

/* scheduler_notify(), but only if there is work. Looks at every slot. */
void scheduler_recheck(struct place_scheduler *scheduler);
bool scheduler_has_work(const struct place_scheduler *scheduler);

/* The rest is for queues.c and slot_handover.c. */

/* `wanted` and `queued` are functions of the locked state, published on every unlock. */
void scheduler_unlock(struct place_scheduler *scheduler);

/* Lock the scheduler that a pointer names, when that changes only under the named scheduler's lock.
 */
struct place_scheduler *scheduler_lock_named(struct place_scheduler *_Atomic *pointer);

/* Lock scheduler_serving(place). If that changes later, a scheduler_requeue() follows. */
struct place_scheduler *scheduler_lock_serving(struct place *place);

/* The same, to bring it a message or a ready worker. */
struct place_scheduler *scheduler_lock_for_arrival(struct place *place);

/* Notify the scheduler that serves a place, and also the place's own, which may have to ask the
 * manager for cores. */
void scheduler_notify_for(struct place *place, struct place_scheduler *scheduler);

/* Under the lock: make the slots' holders check their slot at their next activity boundary. */
void scheduler_alert_holders(const struct place_scheduler *scheduler, const struct worker *except);

/* Under the lock. */
void scheduler_set_slot_state(struct place_scheduler *scheduler, struct core_slot *slot,
                              enum core_slot_state state, struct worker *holder);
void scheduler_set_searching(struct place_scheduler *scheduler, struct core_slot *slot,
                             bool searching);
