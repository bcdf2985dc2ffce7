/* A pointer for each thread, with a function that gets it when the thread ends. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Static, with only `at_exit` set. The system's key is made for the first value. */
struct thread_key {
    void (*at_exit)(void *value); /* not called for NULL */
    _Atomic pthread_key_t number; /* one more than the system's; 0 while there is none */
};

/* False if the system has no key or no memory for it. Setting NULL never fails. */
bool thread_key_set(struct thread_key *key, void *value);

static inline void *thread_key_get(const struct thread_key *key)
{
    const pthread_key_t number = atomic_load(&key->number);
    return number != 0 ? pthread_getspecific(number - 1) : NULL;
}
