/* The shape of recursive doubling, and with it the order in which an all-reduce combines.
 *
 * Of n participants, the first few pair up, 0 with 1 and 2 with 3, so that a power of two of seats
 * is left. In round r, seats that differ in bit r meet. So the order is a binary tree that depends
 * only on n, and each of its nodes is a block of consecutive participants. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct doubling {
    unsigned rounds, seats; /* seats == 1 << rounds */
    unsigned pairs;
};

static inline struct doubling doubling_of(unsigned count)
{
    const unsigned rounds = 31 - (unsigned)__builtin_clz(count);
    return (struct doubling){rounds, 1U << rounds, count - (1U << rounds)};
}

/* The even one of a pair takes the seat for both. */
static inline bool doubling_is_paired(struct doubling shape, unsigned index)
{
    return index < 2 * shape.pairs;
}

static inline unsigned doubling_seat_of(struct doubling shape, unsigned index)
{
    return doubling_is_paired(shape, index) ? index / 2 : index - shape.pairs;
}

static inline unsigned doubling_index_at(struct doubling shape, unsigned seat)
{
    return seat < shape.pairs ? 2 * seat : seat + shape.pairs;
}

/* A node of the tree, measured in half seats: a power of two of them, at a multiple of that. */
struct tree_block {
    uint32_t begin, length;
};

static inline struct tree_block block_of_leaf(struct doubling shape, unsigned index)
{
    return doubling_is_paired(shape, index) ? (struct tree_block){index, 1}
                                            : (struct tree_block){2 * (index - shape.pairs), 2};
}

/* The participant whose leaf begins at this half seat. */
static inline unsigned block_index_at(struct doubling shape, uint32_t half_seat)
{
    return doubling_index_at(shape, half_seat / 2) + half_seat % 2;
}

static inline unsigned block_leaves(struct doubling shape, struct tree_block block)
{
    return block_index_at(shape, block.begin + block.length) - block_index_at(shape, block.begin);
}

static inline bool blocks_are_siblings(struct tree_block left, struct tree_block right)
{
    return left.length == right.length && (left.begin ^ left.length) == right.begin;
}
