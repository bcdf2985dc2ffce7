#include "base/thread_key.h"

bool thread_key_set(struct thread_key *key, void *value)
{
    if (atomic_load(&key->number) == 0) {
        pthread_key_t made, none = 0;
        if (value == NULL || pthread_key_create(&made, key->at_exit) != 0)
            return value == NULL;
        if (!atomic_compare_exchange_strong(&key->number, &none, made + 1))
            pthread_key_delete(made);
    }
    return pthread_setspecific(atomic_load(&key->number) - 1, value) == 0;
}
