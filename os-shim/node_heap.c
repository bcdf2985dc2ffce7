/* Sizes are rounded up to a power of two. A freed block waits for the next request of its size and
 * node, and never goes back to the system. */
#include "os-shim/node_heap.h"

#include "base/lock.h"
#include "base/recycle.h"
#include "base/sanitizer.h"
#include "os-shim/machine.h"
#include "os-shim/pages.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>

enum { CHUNK = 1 << 20, SIZES = 11 };
_Static_assert(CACHE_LINE << (SIZES - 1) == NODE_HEAP_MOST, "the largest size is the limit");

/* Comes before each block. It also staggers blocks of one size, so that they use different cache
 * sets. */
struct head {
    alignas(CACHE_LINE) struct head *next;
    struct head **home;
};

struct pool {
    struct head *unused[SIZES];
    char *fresh;
    size_t left;
};

PROCESS_LOCK_HELD_ACROSS_FORK(lock, NULL);
static struct pool *pools; /* by node; NULL for the C heap */

static void start(void)
{
    const struct machine *machine;
    if (machine_of_process(&machine) == CLAIM_OK && !machine->simulated && machine->node_count > 1)
        pools = calloc(machine->node_count, sizeof *pools);
}

static struct head *take(struct pool *pool, unsigned doublings, unsigned node)
{
    struct head *head = pool->unused[doublings];
    if (head != NULL) {
        pool->unused[doublings] = head->next;
        return head;
    }
    const size_t size = sizeof *head + ((size_t)CACHE_LINE << doublings);
    if (pool->left < size) {
        char *chunk = memory_alloc(CHUNK, node);
        if (chunk == NULL)
            return NULL;
        pool->fresh = chunk;
        pool->left = CHUNK;
    }
    pool->left -= size;
    head = (struct head *)(pool->fresh + pool->left);
    head->home = &pool->unused[doublings];
    return head;
}

void *node_heap_alloc(size_t size, unsigned node)
{
    void *exact; /* so that an overrun is seen */
    if (program_has_asan())
        return posix_memalign(&exact, CACHE_LINE, size) == 0 ? exact : NULL;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    const size_t lines = (size + CACHE_LINE - 1) / CACHE_LINE;
    if (pools == NULL)
        return aligned_alloc(CACHE_LINE, lines * CACHE_LINE);
    unsigned doublings = 0;
    while ((size_t)1 << doublings < lines)
        doublings++;
    process_lock(&lock);
    struct head *head = take(&pools[node], doublings, node);
    process_unlock(&lock);
    return head != NULL ? head + 1 : NULL;
}

void node_heap_free(void *memory)
{
    if (memory == NULL || pools == NULL) {
        free(memory);
        return;
    }
    struct head *head = (struct head *)memory - 1;
    process_lock(&lock);
    head->next = *head->home;
    *head->home = head;
    process_unlock(&lock);
}
