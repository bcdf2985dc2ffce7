#include "dist/recycle.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

/* The object follows. */
struct recycled {
    alignas(CACHE_LINE) struct recycled *next;
};

static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_lists(void)
{
    pthread_mutex_lock(&lists_lock);
}

static void unlock_lists(void)
{
    pthread_mutex_unlock(&lists_lock);
}

static void hold_across_forks(void)
{
    pthread_atfork(lock_lists, unlock_lists, unlock_lists);
}

void *recycle_take(struct recycling *recycling)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_across_forks);

    lock_lists();
    struct recycled *head = recycling->unused;
    if (head != NULL)
        recycling->unused = head->next;
    unlock_lists();
    if (head == NULL) {
        const size_t size = sizeof *head * (2 + (recycling->size - 1) / sizeof *head);
        head = aligned_alloc(CACHE_LINE, size);
        if (head == NULL)
            return NULL;
        memset(head, 0, size);
    }
    return head + 1;
}

void recycle_give(struct recycling *recycling, void *object)
{
    struct recycled *head = (struct recycled *)object - 1;
    lock_lists();
    head->next = recycling->unused;
    recycling->unused = head;
    unlock_lists();
}
