#include "net/service_thread.h"

#include "base/error.h"
#include "base/lock.h"
#include "os-shim/sleep.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <threads.h>

enum { MOST_CPUS = 16384, KEPT_IDLE = 4 };

struct service_thread {
    claim_fn *fn;
    void *arg;
    _Atomic uint32_t has_job;
    SLIST_ENTRY(service_thread) link;
};

static SLIST_HEAD(, service_thread) idle;
static unsigned idle_count;
static cpu_set_t mask[MOST_CPUS / CPU_SETSIZE];

static thread_local bool is_service_thread;

static void forget_parent(void)
{
    SLIST_INIT(&idle);
    idle_count = 0;
}

PROCESS_LOCK(lock, forget_parent);

void service_init(void)
{
    sched_getaffinity(0, sizeof mask, mask);
}

static bool await_job(struct service_thread *self)
{
    atomic_store(&self->has_job, 0);
    process_lock(&lock);
    const bool stays = idle_count < KEPT_IDLE;
    if (stays) {
        SLIST_INSERT_HEAD(&idle, self, link);
        idle_count++;
    }
    process_unlock(&lock);
    while (stays && atomic_load(&self->has_job) == 0)
        sleep_on(&self->has_job, 0, SLEEP_FOREVER, WORD_PRIVATE);
    return stays;
}

static void *serve(void *arg)
{
    struct service_thread *self = arg;
    is_service_thread = true;
    pthread_setname_np(pthread_self(), "claims-service");
    do
        self->fn(self->arg);
    while (await_job(self));
    free(self);
    return NULL;
}

static claim_status start_thread(claim_fn *fn, void *arg)
{
    struct service_thread *service = malloc(sizeof *service);
    if (service == NULL)
        return FAIL_NO_MEMORY("a service thread");
    *service = (struct service_thread){.fn = fn, .arg = arg};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setaffinity_np(&attributes, sizeof mask, mask);
    pthread_t thread;
    const int error = pthread_create(&thread, &attributes, serve, service);
    pthread_attr_destroy(&attributes);
    if (error == 0)
        return CLAIM_OK;
    free(service);
    return FAIL(CLAIM_SYSTEM, "a service thread cannot be started: %s", strerror(error));
}

claim_status service_start(claim_fn *fn, void *arg)
{
    process_lock(&lock);
    struct service_thread *service = SLIST_FIRST(&idle);
    if (service != NULL) {
        SLIST_REMOVE_HEAD(&idle, link);
        idle_count--;
    }
    process_unlock(&lock);
    if (service == NULL)
        return start_thread(fn, arg);
    service->fn = fn;
    service->arg = arg;
    atomic_store(&service->has_job, 1);
    wake_sleepers(&service->has_job, 1, WORD_PRIVATE);
    return CLAIM_OK;
}

void service_avoid_cpu(int cpu)
{
    if (!is_service_thread || cpu < 0 || sched_getcpu() != cpu)
        return;
    cpu_set_t own[MOST_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof own, own) != 0)
        return;
    CPU_CLR_S((size_t)cpu, sizeof own, own);
    const bool moved = sched_setaffinity(0, sizeof own, own) == 0;
    CPU_SET_S((size_t)cpu, sizeof own, own);
    if (moved)
        sched_setaffinity(0, sizeof own, own);
}
