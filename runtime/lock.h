/* The runtime's locks are held for a few instructions by threads on cores of their own, so a
 * waiter should spin before it sleeps. */
#pragma once

#include <pthread.h>

static inline void lock_init(pthread_mutex_t *lock)
{
    *lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
}
