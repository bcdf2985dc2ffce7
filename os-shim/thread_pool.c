#include "os-shim/thread_pool.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/sanitizer.h"
#include "os-shim/inherited_mask.h"
#include "os-shim/machine.h"
#include "os-shim/process.h"
#include "os-shim/sleep.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <threads.h>
#include <unistd.h>

/* With `ulimit -s unlimited`, usual in HPC, the default is only 2 MiB. */
enum { LEAST_STACK = 8 << 20 };

enum pool_thread_state { THREAD_IDLE, THREAD_TAKEN, THREAD_HAS_JOB };

static LIST_HEAD(, pool_thread) idle[THREAD_KINDS];
static int own_threads; /* never more than there are */
static cpu_set_t service_mask[MACHINE_MAX_CPUS / CPU_SETSIZE];
static thread_local bool is_service_thread;

static void forget_parent(void)
{
    memset(idle, 0, sizeof idle);
    own_threads = 0;
}

PROCESS_LOCK(idle_lock, forget_parent);

void own_threads_add(int change)
{
    process_lock(&idle_lock);
    const int count = own_threads += change;
    process_unlock(&idle_lock);
    if (change > 0)
        sleepers_expect(count);
}

bool own_threads_are_alone(void)
{
    char text[1024] = "";
    uint64_t fields[STAT_FIELDS];
    process_lock(&idle_lock);
    process_read_file(getpid(), "stat", text, sizeof text);
    const int own = own_threads;
    process_unlock(&idle_lock);
    /* The kernel still counts the main thread, as a zombie. */
    return process_parse_stat(text, fields) == 'Z' && (int)fields[STAT_THREADS] == own + 1;
}

/* True if the thread has been taken again. */
static bool wait_in_pool(struct pool_thread *self)
{
    process_lock(&idle_lock);
    atomic_store(&self->state, THREAD_IDLE);
    LIST_INSERT_HEAD(&idle[self->kind], self, link);
    process_unlock(&idle_lock);

    while (atomic_load(&self->state) == THREAD_IDLE &&
           sleep_on(&self->state, THREAD_IDLE, REVIEW_NS, WORD_PRIVATE))
        continue;

    process_lock(&idle_lock);
    const bool taken = atomic_load(&self->state) != THREAD_IDLE;
    if (!taken)
        LIST_REMOVE(self, link);
    process_unlock(&idle_lock);
    return taken;
}

/* Between jobs the thread takes no signals: those belong to the program's own threads. */
static void *run_jobs(void *arg)
{
    struct pool_thread *self = arg;
    is_service_thread = self->kind == THREAD_SERVICE;
    pthread_setname_np(pthread_self(), is_service_thread ? "claims-service" : "claims-worker");
    own_threads_add(1);
    inherited_masks_exempt_self();
    sigset_t all;
    sigset_t own;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &own);
    do {
        while (atomic_load(&self->state) == THREAD_TAKEN)
            sleep_on(&self->state, THREAD_TAKEN, SLEEP_FOREVER, WORD_PRIVATE);
        note_acquire(self);
        pthread_sigmask(SIG_SETMASK, &own, NULL);
        if (self->fn != NULL)
            self->fn(self->arg);
        pthread_sigmask(SIG_SETMASK, &all, NULL);
    } while (wait_in_pool(self));
    free(self);
    own_threads_add(-1);
    return NULL;
}

static claim_status start_thread(enum thread_kind kind, struct pool_thread **out)
{
    struct pool_thread *thread = malloc(sizeof *thread);
    if (thread == NULL)
        return FAIL_NO_MEMORY("a thread");
    *thread = (struct pool_thread){.kind = kind, .state = THREAD_TAKEN};

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    size_t stack = 0;
    pthread_attr_getstacksize(&attributes, &stack);
    if (stack < LEAST_STACK)
        pthread_attr_setstacksize(&attributes, LEAST_STACK);
    if (kind == THREAD_SERVICE && CPU_COUNT_S(sizeof service_mask, service_mask) > 0)
        pthread_attr_setaffinity_np(&attributes, sizeof service_mask, service_mask);
    const int error = pthread_create(&thread->id, &attributes, run_jobs, thread);
    pthread_attr_destroy(&attributes);
    if (error == 0) {
        *out = thread;
        return CLAIM_OK;
    }
    free(thread);
    return FAIL(CLAIM_SYSTEM, "a %s thread cannot be started: %s",
                kind == THREAD_SERVICE ? "service" : "worker", strerror(error));
}

claim_status thread_pool_take(enum thread_kind kind, struct pool_thread **out)
{
    process_lock(&idle_lock);
    struct pool_thread *thread = *out = LIST_FIRST(&idle[kind]);
    if (thread != NULL) {
        LIST_REMOVE(thread, link);
        atomic_store(&thread->state, THREAD_TAKEN);
    }
    process_unlock(&idle_lock);
    return thread != NULL ? CLAIM_OK : start_thread(kind, out);
}

void thread_pool_run(struct pool_thread *thread, claim_fn *fn, void *arg)
{
    thread->fn = fn;
    thread->arg = arg;
    note_release(thread);
    atomic_store(&thread->state, THREAD_HAS_JOB);
    wake_sleepers(&thread->state, 1, WORD_PRIVATE);
}

void service_threads_init(void)
{
    sched_getaffinity(0, sizeof service_mask, service_mask);
}

claim_status service_start(claim_fn *fn, void *arg)
{
    struct pool_thread *thread = NULL;
    const claim_status status = thread_pool_take(THREAD_SERVICE, &thread);
    if (status == CLAIM_OK)
        thread_pool_run(thread, fn, arg);
    return status;
}

void service_avoid_cpu(int cpu)
{
    if (!is_service_thread || cpu < 0 || sched_getcpu() != cpu)
        return;
    cpu_set_t own[MACHINE_MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof own, own) != 0)
        return;
    CPU_CLR_S((size_t)cpu, sizeof own, own);
    const bool moved = sched_setaffinity(0, sizeof own, own) == 0;
    CPU_SET_S((size_t)cpu, sizeof own, own);
    if (moved)
        sched_setaffinity(0, sizeof own, own);
}

void service_wake_on_time(void)
{
    prctl(PR_SET_TIMERSLACK, 1000);
}
