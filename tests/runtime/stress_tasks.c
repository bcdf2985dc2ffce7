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
