/* Small blocks that one thread takes and any thread returns. free() on another thread would take
 * the allocator's lock, on which sender and receiver then put each other to sleep. */
#pragma once

#include "base/recycle.h"

#include <stdatomic.h>

enum { STOCK_BYTES = 5 * CACHE_LINE };

struct stock_block;

/* Starts as all zeroes. */
struct stock {
    _Alignas(CACHE_LINE) struct stock_block *ready; /* the owner's */
    _Alignas(CACHE_LINE) struct stock_block *_Atomic returned;
    _Atomic unsigned returned_count; /* roughly */
};

/* For the owner. NULL if there is no memory. */
void *stock_take(struct stock *stock);

void stock_return(struct stock *stock, void *memory);
