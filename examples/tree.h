/* An unbalanced tree, like the binomial ones of the UTS benchmark. A node is a random number, from
 * which its children follow. With 0.996 children on average, most subtrees are one leaf and a few
 * hold nearly all nodes, and nothing tells which before they are searched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { FERTILE_CHILDREN = 8, HASH_ROUNDS = 60 };

/* A node that has children. */
struct node {
    uint64_t value;
    uint64_t children;
};

static inline struct node child_of(struct node parent, uint64_t index)
{
    uint64_t value = parent.value + index;
    for (int round = 0; round < HASH_ROUNDS; round++) {
        value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
        value ^= value >> 29;
    }
    const bool fertile = value < UINT64_MAX / 1000 * 996 / FERTILE_CHILDREN;
    return (struct node){value, fertile ? FERTILE_CHILDREN : 0};
}

/* What the search looks for: one node in 4,096. */
static inline bool is_solution(struct node node)
{
    return node.value % 4096 == 0;
}

static inline long count_serially(struct node parent)
{
    long found = 0;
    for (uint64_t i = 0; i < parent.children; i++) {
        const struct node child = child_of(parent, i);
        found += is_solution(child) + count_serially(child);
    }
    return found;
}
