#include "runtime/schedule/block_cache.h"

#include "base/sanitizer.h"

#include <stdlib.h>

enum { MOST_RETURNED = 1024 };

struct cached_block {
    struct cached_block *next;
};

void *block_cache_take(struct block_cache *blocks)
{
    if (blocks->ready == NULL && atomic_load_explicit(&blocks->returned, memory_order_relaxed)) {
        blocks->ready = atomic_exchange(&blocks->returned, NULL);
        atomic_store_explicit(&blocks->returned_count, 0, memory_order_relaxed);
    }
    struct cached_block *block = blocks->ready;
    if (block == NULL)
        return malloc(CACHED_BLOCK_BYTES);
    note_acquire(block);
    blocks->ready = block->next;
    return block;
}

void block_cache_return(struct block_cache *blocks, void *memory)
{
    if (atomic_load_explicit(&blocks->returned_count, memory_order_relaxed) >= MOST_RETURNED) {
        free(memory);
        return;
    }
    atomic_fetch_add_explicit(&blocks->returned_count, 1, memory_order_relaxed);
    struct cached_block *block = memory;
    note_release(block);
    block->next = atomic_load_explicit(&blocks->returned, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&blocks->returned, &block->next, block))
        continue;
}
