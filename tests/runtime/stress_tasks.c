/* Typed spawns, activities that run anywhere and events, while another thread changes the claim.
 * Usage: stress-tasks [ROUNDS [real]] */
#include "tests/runtime/fixture.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEPTH = 6, NODES = (2 << DEPTH) - 1 };

static claim_t claim;
static atomic_bool done;
static atomic_uint joined;

static long fib(int n);
CLAIM_TASK(long, fib, int);

static long fib(int n)
{
    if (n < 2)
        return n;
    fib_task first;
    fib_spawn(&first, n - 1);
    const long second = fib(n - 2);
    return fib_sync(&first) + second;
}

static long count_leaves(unsigned depth, uint64_t seed);
CLAIM_TASK(long, count_leaves, unsigned, uint64_t);

struct subtree {
    unsigned depth;
    uint64_t seed;
    long leaves;
};

static void count_subtree(void *arg)
{
    struct subtree *subtree = arg;
    subtree->leaves = count_leaves(subtree->depth, subtree->seed);
}

/* A ternary tree. Most nodes spawn and sync in order, so that the deque is split. A few sync in
 * another order, begin a finish between, or keep a thief waiting for its answer. */
static long count_leaves(unsigned depth, uint64_t seed)
{
    const uint64_t kind = random_below(&seed, 2048);
    for (volatile int delay = kind == 0 ? 50000 : 0; delay > 0; delay = delay - 1)
        continue;
    if (depth == 0)
        return 1;
    count_leaves_task tasks[2];
    struct subtree third = {depth - 1, seed * 7, 0};
    count_leaves_spawn(&tasks[0], depth - 1, seed * 3);
    if (kind % 32 == 1) {
        claim_scope scope;
        claim_finish_begin(&scope);
        claim_async(count_subtree, &third, 0);
        count_leaves_spawn(&tasks[1], depth - 1, seed * 5);
        CHECK(claim_finish_end(&scope) == CLAIM_OK);
    } else {
        count_leaves_spawn(&tasks[1], depth - 1, seed * 5);
        count_subtree(&third);
    }
    const unsigned first = kind % 32 != 2;
    const long leaves = count_leaves_sync(&tasks[first]);
    return leaves + count_leaves_sync(&tasks[!first]) + third.leaves;
}

/* Nodes are numbered as in a heap. Each posts its event once its sum is written. */
struct tree_node {
    claim_events events;
    long *sums;
    size_t index;
};

static void join(void *arg)
{
    const struct tree_node *node = arg;
    node->sums[node->index] = node->sums[2 * node->index + 1] + node->sums[2 * node->index + 2];
    count_one(&joined);
    claim_event_post((claim_event){node->events, node->index});
}

static void visit(void *arg)
{
    const struct tree_node *node = arg;
    if (node->index >= NODES / 2) {
        node->sums[node->index] = fib(12);
        claim_event_post((claim_event){node->events, node->index});
        return;
    }
    claim_event children[2];
    for (size_t i = 0; i < 2; i++) {
        const struct tree_node child = {node->events, node->sums, 2 * node->index + 1 + i};
        children[i] = (claim_event){node->events, child.index};
        claim_async_anywhere(visit, &child, sizeof child);
    }
    claim_async_after(children, 2, join, node, sizeof *node);
}

static void sum_tree(void *root)
{
    const struct tree_node *node = root;
    claim_async_anywhere(visit, node, sizeof *node);
    CHECK(claim_event_wait((claim_event){node->events, 0}) == CLAIM_OK);
    CHECK(node->sums[0] == 144 << DEPTH);
    CHECK(count_leaves(9, joined) == 19683);
}

static void *keep_changing(void *arg)
{
    static const char *const wants[] = {"cores(1)", "cores(1,all)", "cores(1,3)",
                                        "cores(1,all) && elastic"};
    for (uint64_t seed = 1; !done;)
        if (reinvade_with(claim, wants[random_below(&seed, 4)], NULL, NULL) != CLAIM_OK)
            abort();
    return arg;
}

int main(int argc, char **argv)
{
    const unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 60;
    if (argc > 2)
        setenv("CLAIMS_MANAGER", "private", 1);
    else
        simulate_tiles(4, 2);
    pthread_t changer;
    claim_check(invade("cores(1,all)", &claim));
    if (pthread_create(&changer, NULL, keep_changing, NULL) != 0)
        abort();
    for (unsigned long round = 0; round < rounds; round++) {
        long sums[NODES] = {0};
        struct tree_node root = {.sums = sums};
        claim_check(claim_events_create(NODES, &root.events));
        claim_check(claim_infect(claim, sum_tree, &root, sizeof root));
        claim_check(claim_events_destroy(root.events));
    }
    done = true;
    pthread_join(changer, NULL);
    claim_check(claim_retreat(claim));
    printf("%u of %lu joins ran\n", joined, rounds * (NODES / 2));
    return joined != rounds * (NODES / 2);
}
