#include "base/recycle.h"

#include "base/lock.h"
#include "base/sanitizer.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

/* The object follows. */
struct recycled {
    alignas(CACHE_LINE) struct recycled *next;
};

static unsigned forks;

static void forget_parent(void)
{
    forks++;
}

PROCESS_LOCK(lock, forget_parent);

static struct recycled **lock_list(struct recycling *recycling)
{
    process_lock(&lock);
    if (recycling->forks != forks)
        recycling->unused = NULL;
    recycling->forks = forks;
    return &recycling->unused;
}

static void *create(size_t object_size)
{
    const size_t size = CACHE_LINE * (2 + (object_size - 1) / CACHE_LINE);
    struct recycled *head = aligned_alloc(CACHE_LINE, size);
    note_shared_for_good(head, size);
    return head != NULL ? (struct recycled *)memset(head, 0, size) + 1 : NULL;
}

void *recycle_take_fitting(struct recycling *recycling,
                           bool (*fits)(const void *object, unsigned need), unsigned need)
{
    struct recycled **link = lock_list(recycling);
    while (*link != NULL && fits != NULL && !fits(*link + 1, need))
        link = &(*link)->next;
    struct recycled *head = *link;
    if (head != NULL)
        *link = head->next;
    process_unlock(&lock);
    return head != NULL ? head + 1 : create(recycling->size);
}

void *recycle_take(struct recycling *recycling)
{
    return recycle_take_fitting(recycling, NULL, 0);
}

void recycle_give(struct recycling *recycling, void *object)
{
    struct recycled *head = (struct recycled *)object - 1;
    struct recycled **first = lock_list(recycling);
    head->next = *first;
    *first = head;
    process_unlock(&lock);
}
