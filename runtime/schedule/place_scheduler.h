/* A crew is the seats of one place, and all that waits for them.
 *
 * No work is left beside a vacant seat (tests/models/wake.pml): whoever adds work then reads
 * `wanted`, and whoever raises `wanted` then looks for work, all sequentially consistent. `wanted`
 * is low beside a vacant seat only while a called seat is searching, and that one looks again when
 * it stops. */
#pragma once

#include "runtime/schedule/core_slot.h"
#include "runtime/schedule/message.h"

enum crew_news {
    NEWS_READY = 1,   /* workers that could go on if they had a seat */
    NEWS_URGENT = 2,  /* messages that someone is waiting for by name */
    NEWS_BULK = 4,    /* other messages */
    NEWS_ORPHANS = 8, /* workers without a seat whose deques may hold tasks */
};

STAILQ_HEAD(message_queue, message);

struct crew {
    /* Read by every spawn: nonzero if new work should call crew_call(). */
    _Alignas(CACHE_LINE) _Atomic uint32_t wanted;
    _Atomic unsigned seat_count;
    struct seat *_Atomic *seats; /* room for the whole tile; entries are never cleared */
    struct place *place;

    /* Whose crew runs the place's activities: its own, or another's while it has no seats. */
    _Alignas(CACHE_LINE) struct place *_Atomic server;
    const void *_Atomic owner; /* the place's claim; only compared */

    _Alignas(CACHE_LINE) _Atomic unsigned blocked; /* suspended workers at the place */

    _Alignas(CACHE_LINE) _Atomic uint32_t news; /* polled by idle workers */

    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    LIST_HEAD(, seat) vacant;
    unsigned vacant_count, searching_count;
    uint32_t own_arrivals; /* messages and ready workers of the crew's own claim, ever */
    bool sated;            /* gave an idle core back, so the manager must hear of new work */
    struct worker *_Atomic monopolist; /* leads a region, so the other seats stay vacant */
    struct message_queue urgent, bulk;
    STAILQ_HEAD(worker_queue, worker) ready;
    TAILQ_HEAD(, worker) orphans;
};

/* The place's own crew. It is the first field of a place, and all that this folder knows of one. */
static inline struct crew *crew_in(struct place *place)
{
    return (struct crew *)place;
}

/* The crew that runs the place's activities now. */
struct crew *crew_of(struct place *place);

void crew_init(struct crew *crew, struct place *place, struct seat *_Atomic *seats);

static inline bool crew_excludes(const struct crew *crew, const struct worker *worker)
{
    const struct worker *monopolist = atomic_load(&crew->monopolist);
    return monopolist != NULL && monopolist != worker;
}

/* `cores` has room for the whole tile. Returns how many there are. */
unsigned crew_list_cores(const struct crew *crew, unsigned *cores);

/* Returns what it was. */
bool crew_set_sated(struct crew *crew, bool sated);

/* There is new work: call a vacant seat, or ask the manager for one. */
void crew_call(struct crew *crew);
void crew_call_seat(struct seat *seat);

static inline void crew_advertise(struct crew *crew)
{
    if (atomic_load(&crew->wanted) != 0)
        crew_call(crew);
}

/* Advertise if there is work. Looks at every seat. */
void crew_recheck(struct crew *crew);
bool crew_has_work(const struct crew *crew);

/* The rest is for queues.c and slot_handover.c. */

/* `wanted` and `news` are functions of the locked state, published on every unlock. */
void crew_unlock(struct crew *crew);

/* Lock the crew that a pointer names, when that changes only under the named crew's lock. */
struct crew *crew_lock_named(struct crew *_Atomic *pointer);

/* If the answer changes later, a crew_resort() follows. */
struct crew *crew_lock_of(struct place *place);

/* The same, to bring it a message or a ready worker. */
struct crew *crew_lock_for_arrival(struct place *place);

/* A place without seats has a crew of its own too, which may have to ask the manager for some. */
void crew_advertise_for(struct place *place, struct crew *crew);

/* Under the lock: make the seats' holders look at their situation at their next boundary. */
void crew_alert_holders(const struct crew *crew, const struct worker *except);

/* Under the lock. */
void crew_set_seat_state(struct crew *crew, struct seat *seat, enum seat_state state,
                         struct worker *holder);
void crew_set_searching(struct crew *crew, struct seat *seat, bool searching);
