/* The library's locks. They are held for a few instructions by threads on cores of their own, so a
 * waiter spins before it sleeps. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* For a lock inside an object. The child of a fork must not use the object. */
static inline void lock_init(pthread_mutex_t *lock)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

/* A mutex of the whole process, and what a fork does to the data that it guards. */
struct process_lock {
    pthread_mutex_t mutex;
    bool held_across_fork;
    void (*in_child)(void); /* or NULL */
    struct process_lock *next;
};

/* Declare a static lock. The child of a fork gets it unlocked, and `in_child` must drop the data
 * that it guards, which a thread of the parent may have been changing. That function also runs if
 * the lock was never taken. */
#define PROCESS_LOCK(name, in_child) PROCESS_LOCK_AS(name, false, in_child)

/* For data that the child keeps: a fork waits for the lock. Take no other lock under this one. */
#define PROCESS_LOCK_HELD_ACROSS_FORK(name, in_child) PROCESS_LOCK_AS(name, true, in_child)

#define PROCESS_LOCK_AS(name, held, in_child)                                                      \
    static struct process_lock name;                                                               \
    __attribute__((constructor(101))) static void register_##name(void)                            \
    {                                                                                              \
        process_lock_register(&(name));                                                            \
    }                                                                                              \
    static struct process_lock name = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, held, in_child, NULL}

void process_lock_register(struct process_lock *lock);

/* The first call in a process installs the fork handlers, for all locks. */
void process_lock(struct process_lock *lock);

static inline void process_unlock(struct process_lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}
