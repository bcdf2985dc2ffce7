/* Five recursions with no cut-off, in the common part of C and C++.
 * The including file defines BEGIN_JOIN(function, most), SPAWN(function, nth, pointer) and
 * END_JOIN(function, count), and may define RECURSION(function), which declares one. */
#pragma once

#include "tasks.h"

#include <stdint.h>

enum { FIB_OF = 28, BOARD = 11, ROOT_CHILDREN = 2000, CHILDREN = 8 };
enum { GRID = 5, RANGE = 250000 };

/* A job lives on its parent's stack, so no runtime has to copy more than a pointer. */
struct job {
    uint64_t state;
    struct tally tally;
};

#ifndef RECURSION
#define RECURSION(function) static void function(void *arg)
#endif

RECURSION(fib);
RECURSION(queens);
RECURSION(tree);
RECURSION(walks);
RECURSION(ranges);

static struct tally gather(long answer, const struct job *children, int count)
{
    struct tally sum = {answer, count};
    for (int i = 0; i < count; i++) {
        sum.answer += children[i].tally.answer;
        sum.activities += children[i].tally.activities;
    }
    return sum;
}

static void fib(void *arg)
{
    struct job *job = (struct job *)arg;
    if (job->state < 2) {
        job->tally = gather((long)job->state, job, 0);
        return;
    }
    struct job spawned, called;
    spawned.state = job->state - 1;
    called.state = job->state - 2;
    BEGIN_JOIN(fib, 1);
    SPAWN(fib, 0, &spawned);
    fib(&called);
    END_JOIN(fib, 1);
    job->tally.answer = spawned.tally.answer + called.tally.answer;
    job->tally.activities = 1 + spawned.tally.activities + called.tally.activities;
}

/* The state is three masks of 16 bits: the next row's squares that are attacked along a column,
 * and along each diagonal. */
static void queens(void *arg)
{
    struct job *job = (struct job *)arg;
    const uint64_t all = (UINT64_C(1) << BOARD) - 1;
    const uint64_t columns = job->state & all, left = job->state >> 16 & all,
                   right = job->state >> 32;
    uint64_t safe = all & ~(columns | left | right);
    if (safe == 0) {
        job->tally = gather(columns == all, job, 0);
        return;
    }
    struct job children[BOARD];
    int count = 0;
    BEGIN_JOIN(queens, BOARD);
    for (; safe != 0; safe &= safe - 1) {
        const uint64_t queen = safe & -safe;
        struct job *child = &children[count];
        child->state = (columns | queen) | (left | queen) << 1 << 16 | (right | queen) >> 1 << 32;
        SPAWN(queens, count, child);
        count++;
    }
    END_JOIN(queens, count);
    job->tally = gather(0, children, count);
}

static uint64_t child_seed(uint64_t parent, int index)
{
    uint64_t seed = (parent + (uint64_t)index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    seed = (seed ^ seed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return seed ^ seed >> 32;
}

#define BRANCH(job, children, count)                                                               \
    BEGIN_JOIN(tree, count);                                                                       \
    for (int i = 0; i < (count); i++) {                                                            \
        (children)[i].state = child_seed((job)->state, i);                                         \
        SPAWN(tree, i, &(children)[i]);                                                            \
    }                                                                                              \
    END_JOIN(tree, count);                                                                         \
    (job)->tally = gather(0, children, count)

/* A binomial tree with 0.996 children a node on average: most subtrees are one leaf, and a few
 * hold nearly all the work. The answer is the number of leaves. */
static void tree(void *arg)
{
    struct job *job = (struct job *)arg;
    struct job children[CHILDREN];
    if (job->state < UINT64_MAX / 1000 * 996 / CHILDREN) {
        BRANCH(job, children, CHILDREN);
    } else {
        job->tally = gather(1, job, 0);
    }
}

static void tree_root(struct job *job)
{
    static struct job children[ROOT_CHILDREN];
    BRANCH(job, children, ROOT_CHILDREN);
}

/* The walks from a grid's corner that end only when they cannot avoid themselves. The state is the
 * squares that were visited << 8 | the present one. */
static void walks(void *arg)
{
    struct job *job = (struct job *)arg;
    const uint64_t at = job->state & 0xff, visited = job->state >> 8 | UINT64_C(1) << at;
    const uint64_t steps[4] = {at % GRID > 0 ? at - 1 : at, at % GRID < GRID - 1 ? at + 1 : at,
                               at >= GRID ? at - GRID : at, at / GRID < GRID - 1 ? at + GRID : at};
    struct job children[4];
    int count = 0;
    BEGIN_JOIN(walks, 4);
    for (int i = 0; i < 4; i++) {
        if (visited >> steps[i] & 1)
            continue;
        children[count].state = visited << 8 | steps[i];
        SPAWN(walks, count, &children[count]);
        count++;
    }
    END_JOIN(walks, count);
    job->tally = gather(count == 0, children, count);
}

/* Cuts a range at random, as quicksort does, and counts its odd hashes. The state is the first
 * index << 32 | the length. */
static void ranges(void *arg)
{
    struct job *job = (struct job *)arg;
    const uint64_t hash = child_seed(job->state, 0), length = job->state & UINT32_MAX;
    if (length == 1) {
        job->tally = gather((long)(hash & 1), job, 0);
        return;
    }
    const uint64_t cut = 1 + ((hash >> 32) * (length - 1) >> 32);
    struct job spawned, called;
    spawned.state = job->state + (cut << 32) - cut;
    called.state = job->state - length + cut;
    BEGIN_JOIN(ranges, 1);
    SPAWN(ranges, 0, &spawned);
    ranges(&called);
    END_JOIN(ranges, 1);
    job->tally = gather(called.tally.answer, &spawned, 1);
    job->tally.activities += called.tally.activities;
}

static struct tally run_workload(enum workload workload)
{
    struct job root = {0, {0, 0}};
    switch (workload) {
    case FIB:
        root.state = FIB_OF;
        fib(&root);
        break;
    case QUEENS:
        queens(&root);
        break;
    case WALKS:
        walks(&root);
        break;
    case RANGES:
        root.state = RANGE;
        ranges(&root);
        break;
    case TREE:
        tree_root(&root);
        break;
    }
    return root.tally;
}
