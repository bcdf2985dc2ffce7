/* Creating, parking, pinning and recycling workers and their threads. */
#include "runtime/schedule/worker.h"

#include "base/error.h"
#include "base/lock.h"
#include "net/link.h"
#include "os-shim/affinity.h"
#include "os-shim/manager/lineage.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/hooks.h"

#include <stdlib.h>

enum { LEAST_STACK = 8 << 20, PARKED_NS = 1000000000 };

const _Atomic uint32_t always_set = UINT32_MAX;
static const _Atomic uint32_t never_set;

_Atomic unsigned waking_outsiders;

struct worker no_worker = {.scope = &root_scope, .notices = &never_set};
thread_local struct worker *this_worker = &no_worker;

static struct recycling workers = {.size = sizeof(struct worker)};
static LIST_HEAD(, worker) parked; /* pool threads that no slot needs just now */
static pthread_key_t exit_key;
static bool has_exit_key;
static struct worker *_Atomic newest;

static void worker_recycle(void *arg)
{
    struct worker *worker = arg;
    worker_unpin(worker);
    /* A thread that exits inside a finish leaves activities that still count on its scopes. */
    if (worker->scope != &root_scope)
        return;
    if (this_worker == worker)
        this_worker = &no_worker;
    recycle_give(&workers, worker);
}

static void forget_parent(void)
{
    /* If the thread returns from an activity, it must notice that its worker is the parent's. */
    if (this_worker != &no_worker) {
        this_worker->scope = NULL;
        pthread_mutex_init(&this_worker->pin_lock, NULL);
    }
    this_worker = &no_worker;
    if (has_exit_key)
        pthread_setspecific(exit_key, NULL);
    LIST_INIT(&parked);
    atomic_store(&waking_outsiders, 0);
    atomic_store(&newest, NULL);
}

PROCESS_LOCK(parked_lock, forget_parent);

void worker_mend_pins(void)
{
    for (struct worker *worker = atomic_load(&newest); worker != NULL; worker = worker->older) {
        pthread_mutex_lock(&worker->pin_lock);
        if (worker->pinned_core != NO_CORE)
            affinity_pin_again(worker->thread, worker->pinned_core);
        pthread_mutex_unlock(&worker->pin_lock);
    }
}

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, worker_recycle) == 0;
}

static struct worker *worker_create(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);

    struct worker *worker = recycle_take(&workers);
    if (worker == NULL) {
        error_record("there is no memory for a worker");
        return NULL;
    }
    if (worker->scope == NULL) {
        *worker = (struct worker){
            .scope = &root_scope, .pinned_core = NO_CORE, .pin_lock = PTHREAD_MUTEX_INITIALIZER};
        deque_init(&worker->deque);
        while (!atomic_compare_exchange_weak(&newest, &worker->older, worker))
            continue;
    }
    atomic_store(&worker->notices, &never_set);
    deque_interrupt_push(&worker->deque);
    return worker;
}

struct worker *worker_adopt(void)
{
    if (this_worker != &no_worker)
        return this_worker;
    struct worker *worker = worker_create();
    if (worker == NULL)
        return NULL;
    worker->thread = pthread_self();
    if (has_exit_key)
        pthread_setspecific(exit_key, worker);
    this_worker = worker;
    return worker;
}

/* True if the thread has become a spare of another slot; false if none needed it for a while. */
static bool park(struct worker *self)
{
    process_lock(&parked_lock);
    atomic_store(&self->state, WORKER_PARKED);
    LIST_INSERT_HEAD(&parked, self, list_link);
    process_unlock(&parked_lock);
    while (atomic_load(&self->state) == WORKER_PARKED &&
           sleep_on(&self->state, WORKER_PARKED, PARKED_NS, WORD_PRIVATE))
        continue;
    process_lock(&parked_lock);
    const bool taken = atomic_load(&self->state) != WORKER_PARKED;
    if (!taken) {
        LIST_REMOVE(self, list_link);
        atomic_store(&self->state, WORKER_AWAKE);
    }
    process_unlock(&parked_lock);
    return taken;
}

static struct worker *unpark(void)
{
    process_lock(&parked_lock);
    struct worker *worker = LIST_FIRST(&parked);
    if (worker != NULL) {
        LIST_REMOVE(worker, list_link);
        atomic_store(&worker->state, WORKER_READY);
    }
    process_unlock(&parked_lock);
    return worker;
}

static void *pool_thread(void *arg)
{
    struct worker *self = arg;
    /* Activities get the signal mask that the thread was born with, and pass it to what they exec.
     * Between them it takes no signals: those belong to a program that may have left its claims. */
    sigset_t all;
    sigset_t own;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &own);
    pthread_setname_np(pthread_self(), "claims-worker");
    lineage_mark();
    this_worker = self;
    do {
        worker_await_release(self);
        schedule_hooks->serve(self, &own);
    } while (park(self));
    worker_recycle(self);
    return NULL;
}

static int start_thread(struct worker *worker)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* With `ulimit -s unlimited`, usual in HPC, the default is only 2 MiB. */
    size_t stack = 0;
    pthread_attr_getstacksize(&attributes, &stack);
    if (stack < LEAST_STACK)
        pthread_attr_setstacksize(&attributes, LEAST_STACK);
    const int error = pthread_create(&worker->thread, &attributes, pool_thread, worker);
    pthread_attr_destroy(&attributes);
    return error;
}

static claim_status start_worker(struct worker **out)
{
    struct worker *worker = *out = worker_create();
    if (worker == NULL)
        return CLAIM_NO_MEMORY;
    atomic_store(&worker->state, WORKER_READY);
    const int error = start_thread(worker);
    if (error == 0)
        return CLAIM_OK;
    atomic_store(&worker->state, WORKER_AWAKE);
    worker_recycle(worker);
    return FAIL(CLAIM_SYSTEM, "a worker thread cannot be started: %s", strerror(error));
}

claim_status worker_spawn(struct core_slot *slot, unsigned core, struct worker **out)
{
    struct worker *worker = unpark();
    const claim_status status = worker != NULL ? CLAIM_OK : start_worker(&worker);
    if (status != CLAIM_OK)
        return status;
    worker->slot = slot;
    /* It inherited our core, where it would wait behind us if it had to pin itself. */
    worker_pin(worker, core);
    *out = worker;
    return CLAIM_OK;
}

void worker_pin(struct worker *worker, unsigned core)
{
    pthread_mutex_lock(&worker->pin_lock);
    /* It fails if the cpuset has just lost the core. The next reinvade drops that slot, or mends
     * the pin if the core is back. */
    if (worker->pinned_core != core)
        (void)affinity_pin(worker->thread, &core, 1);
    worker->pinned_core = core;
    pthread_mutex_unlock(&worker->pin_lock);
}

void worker_pin_to_many(struct worker *worker, const unsigned *cores, size_t count)
{
    pthread_mutex_lock(&worker->pin_lock);
    if (affinity_pin(worker->thread, cores, count) == CLAIM_OK)
        worker->pinned_core = NO_CORE;
    pthread_mutex_unlock(&worker->pin_lock);
}

void worker_unpin(struct worker *worker)
{
    pthread_mutex_lock(&worker->pin_lock);
    worker->pinned_core = NO_CORE;
    pthread_mutex_unlock(&worker->pin_lock);
}

void worker_release(struct worker *worker)
{
    atomic_store(&worker->state, WORKER_AWAKE);
    if (worker == this_worker)
        return;
    _Atomic uint32_t *paused_on = atomic_load(&worker->paused_on);
    if (paused_on != NULL) {
        atomic_store(paused_on, 0);
        wake_sleepers(paused_on, 1, WORD_SHARED);
    } else {
        wake_sleepers(&worker->state, 1, WORD_PRIVATE);
    }
}

void worker_await_release(struct worker *self)
{
    lease_flush(); /* we may just have given our core back */
    for (uint32_t state; (state = atomic_load(&self->state)) != WORKER_AWAKE;)
        sleep_on(&self->state, state, SLEEP_FOREVER, WORD_PRIVATE);
}

void worker_forget_slot(struct worker *self)
{
    atomic_store_explicit(&self->notices, &never_set, memory_order_relaxed);
    self->slot = NULL;
    self->scheduler = NULL;
    link_worker_stops();
}
