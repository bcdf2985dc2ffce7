/* Small blocks that one thread takes and any thread returns. free() on another thread would take
 * the allocator's lock, on which sender and receiver then put each other to sleep. */
#pragma once

#include "base/recycle.h"

#include <stdatomic.h>

enum { CACHED_BLOCK_BYTES = 5 * CACHE_LINE };

struct cached_block;

/* Starts as all zeroes. */
struct block_cache {
    _Alignas(CACHE_LINE) struct cached_block *ready; /* the owner's */
    _Alignas(CACHE_LINE) struct cached_block *_Atomic returned;
    _Atomic unsigned returned_count; /* roughly */
};

/* For the owner. NULL if there is no memory. */
void *block_cache_take(struct block_cache *blocks);

void block_cache_return(struct block_cache *blocks, void *memory);
