#include "base/lock.h"

/* Written only by constructors. */
static struct process_lock *all;

void process_lock_register(struct process_lock *lock)
{
    lock->next = all;
    all = lock;
}

static void before_fork(void)
{
    for (struct process_lock *lock = all; lock != NULL; lock = lock->next)
        if (lock->held_across_fork)
            pthread_mutex_lock(&lock->mutex);
}

static void after_fork(void)
{
    for (struct process_lock *lock = all; lock != NULL; lock = lock->next)
        if (lock->held_across_fork)
            pthread_mutex_unlock(&lock->mutex);
}

static void after_fork_in_child(void)
{
    after_fork();
    for (struct process_lock *lock = all; lock != NULL; lock = lock->next) {
        if (!lock->held_across_fork)
            lock_init(&lock->mutex);
        if (lock->in_child != NULL)
            lock->in_child();
    }
}

static void install_handlers(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

void process_lock(struct process_lock *lock)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    pthread_mutex_lock(&lock->mutex);
}
