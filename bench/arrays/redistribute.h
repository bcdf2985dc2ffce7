/* The peers of the redistribute rows. Each moves an array of doubles from all ranks but one to all.
 * The rank that joins is the middle one, so they move as few elements as Claims does. */
#pragma once

#include <stddef.h>

/* The array is this many columns, side by side, and a block is whole columns. */
enum { COLUMNS = 8192, MOST_RANKS = 64 };

struct blocks {
    int count;
    int ranks[MOST_RANKS];
    size_t starts[MOST_RANKS + 1]; /* in elements */
    size_t first, size;            /* of the calling rank's block; size 0 if it has none */
};

/* The peer's own. All calls are collective. */
struct vector;
void peer_start(void);
void peer_stop(void);
struct vector *vector_create(const struct blocks *blocks);
void vector_copy(struct vector *to, const struct vector *from);
double *vector_block(struct vector *vector); /* only on a rank that has one */
void vector_destroy(struct vector *vector);

/* Zeroed; ends the program if there is no memory. */
void *allocate(size_t size);
