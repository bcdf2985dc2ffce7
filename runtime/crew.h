/* A crew is the seats of one place, and all that waits for them.
 *
 * No work is left beside a vacant seat (tests/models/wake.pml): whoever adds work then reads
 * `wanted`, and whoever raises `wanted` then looks for work, all sequentially consistent. `wanted`
 * is low beside a vacant seat only while a called seat is searching, and that one looks again when
 * it stops. */
#pragma once

#include "runtime/seat.h"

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

void crew_init(struct crew *crew, struct place *place, struct seat *_Atomic *seats);

/* Both under the group's lock. A holder is evicted, and becomes a stray. */
void crew_attach(struct crew *crew, struct seat *seat);
void crew_detach(struct crew *crew, struct seat *seat);

/* Detach the seat if `holder` (NULL for a vacant one) has it. The holder is then without a seat. */
bool crew_surrender(struct crew *crew, struct seat *seat, struct worker *holder);

/* Keep the other workers off the seats, from their next activity boundary until the monopoly is
 * ended or its holder leaves its seat. False if another has it, or the caller has lost its seat. */
bool crew_monopolize(struct worker *self);
void crew_end_monopoly(struct crew *crew, const struct worker *monopolist);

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

/* A spare takes its seat, if that is called. */
bool crew_answer(struct seat *seat, struct worker *self);
void crew_stop_searching(struct worker *self);

/* Give a WORKER_READY worker a seat at its place, now or when one comes free. */
void crew_find_seat(struct worker *worker);

/* Give up the seat, whether or not it has been taken away. Tasks stay in reach of thieves. */
void crew_leave(struct worker *self);

/* As crew_leave(), but only if a ready worker takes the seat. */
bool crew_give_way(struct worker *self);

/* True if the worker still holds its seat. Then it no longer has anyone's call for attention. */
bool crew_confirm_seat(struct worker *self);

/* Keep the tasks of a worker without a seat in reach of the thieves of its place. */
void crew_list_orphan(struct worker *worker);
struct worker *crew_first_orphan(struct crew *crew);

void crew_post(struct message *message);

/* The first message, if it is at `place` and inside `within`. Either may be NULL for any. */
struct message *crew_take_message(struct crew *crew, const struct place *place,
                                  const struct scope *within);

/* The places that this crew serves have changed: send on what belongs elsewhere. */
void crew_resort(struct crew *crew);
