/* A worker is a thread's part in the runtime: a pool thread, or one of the program's own.
 *
 * It runs activities only while it holds a slot. All activities on its stack are at one place.
 * Workers are recycled and never freed, so a late wake-up or a look at a deque is harmless. */
#pragma once

#include "manager/client/lease.h"
#include "runtime/schedule/block_cache.h"
#include "runtime/schedule/scope.h"

#include <sys/queue.h>
#include <threads.h>

struct core_slot;

enum worker_state {
    WORKER_AWAKE,
    WORKER_SUSPENDED, /* has no slot, and waits for worker_wake() */
    WORKER_READY,     /* waits for a slot */
};

/* What a search for a standstill must know of a thread. */
enum worker_rest {
    REST_NONE,    /* it runs, or may go on by itself */
    REST_BLOCKED, /* suspended until another activity does something */
    REST_UNUSED,  /* a spare or pooled thread, or none */
    REST_KINDS,
};

struct worker {
    struct deque deque;

    /* The thread's own. */
    /* Words that an activity boundary and a spawn read. Another thread points them at `always_set`
     * to send this worker to the slow path. <claims/spawn.h> mirrors the first. */
    _Alignas(CACHE_LINE) const _Atomic uint32_t *_Atomic notices;
    const _Atomic uint32_t *_Atomic wanted;
    struct scope *scope;          /* of the running activity */
    const void *cleanup_activity; /* compared at the end of every activity */
    /* NULL until allocated. Not beside `scope`: one vector store to both is slow to read back. */
    struct scope *next_finish;
    struct scope *last_finish;
    struct team_member *member;      /* the team member at the base of the stack */
    const struct scope *entry_scope; /* of the infect by which the thread entered a claim */
    void (*cleanup)(void);           /* see activity_on_end() */
    claim_status (*close_finish)(struct worker *self, struct scope *finish); /* for one left open */
    unsigned refused_finishes; /* open ones for which there was no memory */
    unsigned next_victim;
    uint16_t backoff, last_backoff; /* polls until it looks at a deque again */
    struct place *_Atomic place;    /* NULL outside any claim; thieves and wakers read it */
    unsigned fenced_pops;           /* since `streak_began` */
    int64_t streak_began;

    /* For fairness.c. Until the first time it gives way to nothing, and until the second only to
     * what someone waits for. */
    int64_t protected_until, slice_end;
    int64_t last_look;
    unsigned skipped_boundaries;
    bool displaced; /* it is ready because it gave way */

    bool in_wait_queue;     /* so a thread that is no worker may end its wait */
    _Atomic uint64_t rests; /* REST_KINDS times the number of changes, plus the present kind */

    /* Written by the thread, or for it while it is WORKER_READY. */
    _Alignas(CACHE_LINE) _Atomic uint32_t state;
    struct core_slot *slot;              /* NULL without one; stale after an eviction */
    struct place_scheduler *scheduler;   /* the slot's, when it was taken */
    _Atomic uint32_t *_Atomic paused_on; /* the word that it sleeps on, if not `state` */
    unsigned pinned_core;
    bool is_confined; /* to its whole place, as an external thread, and so never pinned */
    pthread_t thread;

    _Alignas(CACHE_LINE) STAILQ_ENTRY(worker) queue_link; /* in a ready queue */
    TAILQ_ENTRY(worker) detached_link;
    struct place_scheduler *_Atomic detached_in;
    LIST_ENTRY(worker) evicted_link;
    pthread_mutex_t pin_lock; /* an eviction can race with the pinning for a new slot */
    struct worker *older;     /* in the list of all */

    struct block_cache blocks;

    /* For `claims dump`: what the thread last took from another, and has not finished. */
    _Alignas(CACHE_LINE) uintptr_t function;
    const claim_task *typed_call; /* by which its spawner awaits it */
    pid_t tid;
};

extern const _Atomic uint32_t always_set;

/* Threads outside any claim whose wait is over, and which have yet to get a processor. */
extern _Atomic unsigned waking_outsiders;

/* Stands for every thread that has no worker yet. Its fields send each fast path to its slow one.
 * Only a typed spawn writes to it, and nothing follows that pointer. */
extern struct worker no_worker;

/* Initial-exec: the general model would cost a third of a spawn. <claims/spawn.h> reads it too. */
extern thread_local struct worker *this_worker __asm__("claim_private_self")
    __attribute__((visibility("default"), tls_model("initial-exec")));

/* The calling thread's worker, made if need be. NULL, with the cause, if there is no memory. */
struct worker *worker_adopt(void);

/* Every worker that there has been, with no lock. */
void workers_visit(void (*visit)(const struct worker *worker, void *arg), void *arg);

/* Make a pool thread a spare of `slot`: pin it to `core`, add 1 to `spares`, and let it run. */
claim_status worker_spawn(struct core_slot *slot, unsigned core, _Atomic unsigned *spares);

void worker_pin(struct worker *worker, unsigned core);
void worker_pin_to_many(struct worker *worker, const unsigned *cores, size_t count);

/* Before its thread ends, or gets its own mask back: nothing pins it again after this. */
void worker_unpin(struct worker *worker);
/* See affinity_set_mender(). */
void worker_mend_pins(void);

static inline void worker_set_rest(struct worker *self, enum worker_rest kind)
{
    atomic_store(&self->rests, (atomic_load(&self->rests) / REST_KINDS + 1) * REST_KINDS + kind);
}

/* 0 if any worker is not at rest. Otherwise a number that grows whenever one has not been. */
uint64_t workers_count_rests(void);

void worker_forget_slot(struct worker *self);

/* Let a WORKER_READY worker run; the second is how it sleeps until then. */
void worker_release(struct worker *worker);
void worker_await_release(struct worker *self);

static inline struct place *worker_place(const struct worker *worker)
{
    return atomic_load_explicit(&worker->place, memory_order_acquire);
}

static inline uint32_t worker_notices(const struct worker *self)
{
    return atomic_load_explicit(atomic_load_explicit(&self->notices, memory_order_relaxed),
                                memory_order_relaxed);
}
