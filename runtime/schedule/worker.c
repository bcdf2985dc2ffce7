/* Creating, pinning and recycling workers and their threads. */
#include "runtime/schedule/worker.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/thread_key.h"
#include "net/link.h"
#include "os-shim/affinity.h"
#include "os-shim/lineage.h"
#include "os-shim/linux.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"
#include "runtime/schedule/hooks.h"

#include <stdlib.h>
#include <unistd.h>

const _Atomic uint32_t always_set = UINT32_MAX;
static const _Atomic uint32_t never_set;

_Atomic unsigned waking_outsiders;

struct worker no_worker = {
    .deque.floor = DEQUE_FENCED, .scope = &root_scope, .notices = &never_set};
thread_local struct worker *this_worker = &no_worker;

static struct recycling workers = {.size = sizeof(struct worker)};
static struct worker *_Atomic newest; /* of all; the list is read without a lock */

static void worker_recycle(void *arg);

static struct thread_key exit_key = {.at_exit = worker_recycle};

static void worker_recycle(void *arg)
{
    static thread_local bool has_deferred;
    struct worker *worker = arg;
    worker_unpin(worker);
    /* A thread that exits inside a finish leaves activities that still count on its scopes. That of
     * claim_enter() is closed by another destructor, so look again after the rest have run. */
    if (worker->scope != &root_scope) {
        if (!has_deferred)
            has_deferred = thread_key_set(&exit_key, worker);
        return;
    }
    if (this_worker == worker)
        this_worker = &no_worker;
    worker_set_rest(worker, REST_UNUSED);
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
    thread_key_set(&exit_key, NULL);
    atomic_store(&waking_outsiders, 0);
    atomic_store(&newest, NULL);
}

PROCESS_LOCK(all_lock, forget_parent);

void worker_mend_pins(void)
{
    for (struct worker *worker = atomic_load(&newest); worker != NULL; worker = worker->older) {
        pthread_mutex_lock(&worker->pin_lock);
        if (worker->pinned_core != NO_CORE)
            affinity_pin_again(worker->thread, worker->pinned_core);
        pthread_mutex_unlock(&worker->pin_lock);
    }
}

uint64_t workers_count_rests(void)
{
    uint64_t sum = 1;
    for (struct worker *worker = atomic_load(&newest); worker != NULL; worker = worker->older) {
        const bool suspended = atomic_load(&worker->state) == WORKER_SUSPENDED;
        const uint64_t rests = atomic_load(&worker->rests);
        if (rests % REST_KINDS != (suspended ? REST_BLOCKED : REST_UNUSED))
            return 0;
        sum += rests;
    }
    return sum;
}

static struct worker *worker_create(pthread_t thread)
{
    struct worker *worker = recycle_take(&workers);
    if (worker == NULL) {
        error_record("there is no memory for a worker");
        return NULL;
    }
    if (worker->scope == NULL) {
        *worker = (struct worker){
            .scope = &root_scope, .pinned_core = NO_CORE, .pin_lock = PTHREAD_MUTEX_INITIALIZER};
        deque_init(&worker->deque, &worker->scope);
        process_lock(&all_lock);
        worker->older = atomic_load(&newest);
        atomic_store(&newest, worker);
        process_unlock(&all_lock);
    }
    atomic_store(&worker->notices, &never_set);
    deque_interrupt_push(&worker->deque);
    worker_set_rest(worker, REST_NONE);
    worker->thread = thread;
    return worker;
}

/* It is recycled when the thread ends. */
static void attach_to_thread(struct worker *worker)
{
    thread_key_set(&exit_key, worker);
    worker->tid = linux_gettid();
    this_worker = worker;
}

void workers_visit(void (*visit)(const struct worker *worker, void *arg), void *arg)
{
    for (const struct worker *each = atomic_load(&newest); each != NULL; each = each->older)
        visit(each, arg);
}

struct worker *worker_adopt(void)
{
    if (this_worker != &no_worker)
        return this_worker;
    struct worker *worker = worker_create(pthread_self());
    if (worker != NULL)
        attach_to_thread(worker);
    return worker;
}

static void serve_slot(void *worker)
{
    if (this_worker != worker) {
        lineage_mark();
        attach_to_thread(worker);
    }
    /* Activities get the signal mask that the thread was created with, and pass it to what they
     * exec. Between them the thread takes no signals, as the program may have left its claims. */
    sigset_t all;
    sigset_t own;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &own);
    schedule_hooks->serve(worker, &own);
}

claim_status worker_spawn(struct core_slot *slot, unsigned core, _Atomic unsigned *spares)
{
    struct pool_thread *thread = NULL;
    const claim_status status = thread_pool_take(THREAD_WORKER, &thread);
    if (status != CLAIM_OK)
        return status;
    if (thread->data == NULL && (thread->data = worker_create(thread->id)) == NULL) {
        thread_pool_run(thread, NULL, NULL);
        return CLAIM_NO_MEMORY;
    }
    struct worker *worker = thread->data;
    worker->slot = slot;
    /* It inherited our core, where it would wait behind us if it had to pin itself. */
    worker_pin(worker, core);
    atomic_fetch_add(spares, 1);
    thread_pool_run(thread, serve_slot, worker);
    return CLAIM_OK;
}

void worker_pin(struct worker *worker, unsigned core)
{
    if (worker->is_confined)
        return;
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
    deque_make_fenced(&self->deque);
    atomic_store_explicit(&self->notices, &never_set, memory_order_relaxed);
    self->slot = NULL;
    self->scheduler = NULL;
    link_worker_stops();
}
