/* The shape of recursive doubling, and with it the order in which an all-reduce combines.
 *
 * Of n participants, the first few pair up, 0 with 1 and 2 with 3, so that a power of two
 * of virtual ranks is left. In round r, those that differ in bit r meet. So the order is a binary
 * tree that depends only on n, and each of its nodes is a block of consecutive participants. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct doubling {
    unsigned rounds, power; /* power == 1 << rounds */
    unsigned pairs;
};

static inline struct doubling doubling_of(unsigned count)
{
    const unsigned rounds = 31 - (unsigned)__builtin_clz(count);
    return (struct doubling){rounds, 1U << rounds, count - (1U << rounds)};
}

/* The even one of a pair acts for both. */
static inline bool doubling_is_paired(struct doubling shape, unsigned index)
{
    return index < 2 * shape.pairs;
}

static inline unsigned doubling_virtual_rank(struct doubling shape, unsigned index)
{
    return doubling_is_paired(shape, index) ? index / 2 : index - shape.pairs;
}

static inline unsigned doubling_index_at(struct doubling shape, unsigned virtual_rank)
{
    return virtual_rank < shape.pairs ? 2 * virtual_rank : virtual_rank + shape.pairs;
}

/* A node of the tree, measured in positions, of which each virtual rank has two: a power of two of
 * them, at a multiple of that. */
struct tree_block {
    uint32_t begin, length;
};

static inline struct tree_block block_of_leaf(struct doubling shape, unsigned index)
{
    return doubling_is_paired(shape, index) ? (struct tree_block){index, 1}
                                            : (struct tree_block){2 * (index - shape.pairs), 2};
}

/* The participant whose leaf begins at this position. */
static inline unsigned block_index_at(struct doubling shape, uint32_t position)
{
    return doubling_index_at(shape, position / 2) + position % 2;
}

static inline unsigned block_leaves(struct doubling shape, struct tree_block block)
{
    return block_index_at(shape, block.begin + block.length) - block_index_at(shape, block.begin);
}

static inline bool blocks_are_siblings(struct tree_block left, struct tree_block right)
{
    return left.length == right.length && (left.begin ^ left.length) == right.begin;
}
