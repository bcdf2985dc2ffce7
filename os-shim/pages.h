/* Memory in whole pages: blocks, ranges that are backed piece by piece, and pages that move between
 * ranges. Pieces are multiples of pages_size(). Nodes index machine_of_process()'s nodes. */
#pragma once

#include <claims/types.h>

enum { PAGES_HUGE = 2 << 20 };

size_t pages_size(void);

/* An anonymous mapping, as of mmap(). `alignment` may be 0. NULL on failure. */
char *pages_map(size_t size, size_t alignment, int protection);

/* Addresses with no memory behind them, starting at a multiple of PAGES_HUGE. NULL on failure. */
char *pages_reserve(size_t size);
void pages_unreserve(char *range, size_t size);

/* Make a piece usable, in huge pages on `node` where the system allows. What was not backed yet
 * reads as zero. */
claim_status pages_back(char *piece, size_t size, unsigned node);

/* Free a piece's memory, and keep its addresses. */
void pages_release(char *piece, size_t size);

/* Give `to` the contents of `from`, which is left usable, with any contents. Both are backed, and
 * aligned to huge pages. Never fails: it copies what the system will not remap, and frees the
 * source as it goes. Returns the bytes that were remapped. */
size_t pages_move(char *to, char *from, size_t size);

/* Ask that pages, when first touched, lie on `node`. False if that was refused, or the machine is
 * simulated. */
bool pages_prefer(void *piece, size_t size, unsigned node);

/* Bring a piece's pages to `node`, if the system allows. */
void pages_migrate(char *piece, size_t size, unsigned node);

/* Zeroed pages that prefer `node`, huge ones if `size` is large. NULL, with the cause, on failure.
 * A refused placement is no failure: pages then lie where they are first touched. */
void *memory_alloc(size_t size, unsigned node);
void memory_free(void *memory, size_t size);
