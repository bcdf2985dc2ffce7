#include "runtime/schedule/block_cache.h"

#include <stdlib.h>

enum { MOST_RETURNED = 1024 };

struct stock_block {
    struct stock_block *next;
};

void *stock_take(struct stock *stock)
{
    if (stock->ready == NULL && atomic_load_explicit(&stock->returned, memory_order_relaxed)) {
        stock->ready = atomic_exchange(&stock->returned, NULL);
        atomic_store_explicit(&stock->returned_count, 0, memory_order_relaxed);
    }
    struct stock_block *block = stock->ready;
    if (block == NULL)
        return malloc(STOCK_BYTES);
    stock->ready = block->next;
    return block;
}

void stock_return(struct stock *stock, void *memory)
{
    if (atomic_load_explicit(&stock->returned_count, memory_order_relaxed) >= MOST_RETURNED) {
        free(memory);
        return;
    }
    atomic_fetch_add_explicit(&stock->returned_count, 1, memory_order_relaxed);
    struct stock_block *block = memory;
    block->next = atomic_load_explicit(&stock->returned, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&stock->returned, &block->next, block))
        continue;
}
