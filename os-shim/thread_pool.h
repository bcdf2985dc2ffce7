/* The library's own threads. One that has done its job waits a while for another, and then ends. */
#pragma once

#include <claims/types.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

/* A thread keeps its kind, as jobs leave its CPU mask and timer slack changed. */
enum thread_kind {
    THREAD_WORKER,  /* runs activities; whoever takes it pins it */
    THREAD_SERVICE, /* runs outside any claim, on the CPUs of service_threads_init() */
    THREAD_KINDS,
};

struct pool_thread {
    pthread_t id;
    void *data; /* for whoever takes the thread; NULL at first, and kept between jobs */

    /* The pool's own. */
    enum thread_kind kind;
    _Atomic uint32_t state;
    claim_fn *fn;
    void *arg;
    LIST_ENTRY(pool_thread) link;
};

/* An idle thread, or a new one. It sleeps until thread_pool_run(), which must follow. */
claim_status thread_pool_take(enum thread_kind kind, struct pool_thread **out);

/* The job, which may be NULL, runs with the signal mask that the thread was created with. */
void thread_pool_run(struct pool_thread *thread, claim_fn *fn, void *arg);

/* Before any thread is pinned: service threads get the calling thread's CPU mask. Without this
 * call, each gets its creator's. */
void service_threads_init(void);

claim_status service_start(claim_fn *fn, void *arg);

/* If the caller is a service thread on this CPU, move it to another. The kernel's own balancing can
 * take milliseconds. */
void service_avoid_cpu(int cpu);

/* Make the calling thread's timed sleeps end on time, and not up to 50 us late. */
void service_wake_on_time(void);

/* A thread that the library starts outside the pool adds 1 first, and -1 last. */
void own_threads_add(int change);

/* Whether the main thread has ended, and all that still run are the library's. */
bool own_threads_are_alone(void);
