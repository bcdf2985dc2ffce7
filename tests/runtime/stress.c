/* Random trees of activities in three claims, while other threads change and replace those claims.
 * Every activity must run once, at its place. Usage: stress-runtime [ROUNDS [SEED [real]]] */
#include "tests/runtime/fixture.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CLAIMS = 3, DEPTH = 6 };

static const char *const constraints[] = {
    "cores(1)",
    "cores(1,3)",
    "cores(1,all)",
    "cores(1,4) && places(1,2)",
    "cores(1,all) && elastic",
    "cores(1,3) && elastic",
    "cores(1,all) && background",
};

static unsigned long rounds = 60;
static SHARED atomic_ulong spawned, ran;
static SHARED atomic_bool failed;

static SHARED _Atomic uint64_t current_claims[CLAIMS];

struct node {
    uint64_t seed;
    unsigned depth;
    claim_place place;
    bool in_team;
};

static void visit(void *arg);

static struct node child_of(struct node *parent, claim_place place)
{
    return (struct node){random_next(&parent->seed), parent->depth - 1, place, parent->in_team};
}

static void change_randomly(claim_t claim, uint64_t *seed)
{
    const char *want = constraints[random_below(seed, sizeof constraints / sizeof *constraints)];
    claim_change *change = NULL;
    claim_status status = CLAIM_OK;
    if (random_below(seed, 3) == 0)
        status = reinvade(claim, want);
    else if ((status = request(claim, want, &change)) == CLAIM_OK)
        CHECK((random_below(seed, 3) == 0 ? claim_reinvade_cancel(change)
                                          : claim_reinvade_confirm(change)) == CLAIM_OK);
    CHECK(status == CLAIM_OK || status == CLAIM_BUSY || status == CLAIM_NOT_ENOUGH_RESOURCES);
}

static void member(void *arg)
{
    struct node node = *(const struct node *)arg;
    node.seed += claim_team_rank();
    unsigned members = 1;
    CHECK(claim_all_reduce(&members, 1, CLAIM_U32, CLAIM_SUM) == CLAIM_OK);
    CHECK(members == claim_team_size());
    node.in_team = true;
    node.depth = 2;
    struct node child = child_of(&node, claim_here());
    spawned++;
    claim_async(visit, &child, sizeof child);
    claim_barrier();
}

static void mark(size_t begin, size_t end, void *marks)
{
    for (size_t i = begin; i < end; i++)
        ((unsigned char *)marks)[i]++;
}

static void loop(void)
{
    unsigned char marks[64] = {0};
    CHECK(claim_for(0, sizeof marks, mark, marks) == CLAIM_OK);
    for (size_t i = 0; i < sizeof marks; i++)
        CHECK(marks[i] == 1);
}

static void go_elsewhere(struct node *node)
{
    const claim_t claim = claim_current();
    const unsigned index = (unsigned)random_below(&node->seed, claim_places(claim));
    struct node child = child_of(node, claim_nth_place(claim, index));
    const claim_status status = claim_at(child.place, visit, &child, sizeof child);
    CHECK(status == CLAIM_OK || status == CLAIM_NO_SUCH_PLACE);
    spawned += status == CLAIM_OK;
}

struct call {
    claim_t claim;
    struct node node;
};

static void visit_other_claim(void *arg)
{
    struct call *call = arg;
    CHECK(claim_current().id == call->claim.id);
    call->node.place = claim_here();
    visit(&call->node);
}

/* It may be retreating, and its record may already serve a third claim. The visit starts no team
 * and no change, which could wait for a team that waits for us. */
static void infect_another(struct node *node)
{
    struct call call = {{current_claims[random_below(&node->seed, CLAIMS)]},
                        child_of(node, claim_here())};
    call.node.in_team = true;
    const claim_status status = claim_infect(call.claim, visit_other_claim, &call, sizeof call);
    CHECK(status == CLAIM_OK || status == CLAIM_INVALID);
    spawned += status == CLAIM_OK;
}

static void spawn(struct node *node, claim_place place)
{
    struct node child = child_of(node, place);
    spawned++;
    if (place.id == claim_here().id)
        claim_async(visit, &child, sizeof child);
    else
        claim_at_async(place, visit, &child, sizeof child);
}

static void act(struct node *node)
{
    claim_scope scope;
    const uint64_t choice = random_below(&node->seed, 40);
    if (choice == 0 && !node->in_team) {
        CHECK(claim_team(member, node, sizeof *node) == CLAIM_OK);
    } else if (choice == 1 && !node->in_team) {
        change_randomly(claim_current(), &node->seed);
    } else if (choice == 2 && !node->in_team) {
        infect_another(node);
    } else if (choice < 5) {
        loop();
    } else if (choice < 10) {
        go_elsewhere(node);
    } else if (choice < 14) {
        spawn(node, claim_nth_place(claim_current(), 0));
    } else if (choice < 26) {
        claim_finish_begin(&scope);
        spawn(node, claim_here());
        spawn(node, claim_here());
        CHECK(claim_finish_end(&scope) == CLAIM_OK);
    } else {
        spawn(node, claim_here());
    }
}

static void visit(void *arg)
{
    struct node *node = arg;
    ran++;
    for (int i = 0; i < 2 && node->depth > 0; i++) {
        act(node);
        CHECK(claim_here().id == node->place.id);
    }
}

static claim_status retreat_after_visitors(claim_t claim)
{
    claim_status status;
    while ((status = claim_retreat(claim)) == CLAIM_BUSY)
        usleep(100);
    return status;
}

/* Holds no cores between rounds, so that a paused claim is never paused for good. */
static void *program(void *arg)
{
    uint64_t *seed = arg;
    for (unsigned long round = 0; round < rounds && !failed; round++) {
        claim_t claim;
        if (invade(constraints[random_below(seed, sizeof constraints / sizeof *constraints)],
                   &claim) != CLAIM_OK) {
            usleep(200);
            continue;
        }
        struct node root = {random_next(seed), DEPTH, claim_nth_place(claim, 0), false};
        current_claims[random_below(seed, CLAIMS)] = claim.id;
        spawned += 2;
        claim_scope scope;
        claim_finish_begin(&scope);
        claim_infect_async(claim, visit, &root, sizeof root);
        for (int i = 0; i < 4; i++)
            change_randomly(claim, seed);
        CHECK(claim_infect(claim, visit, &root, sizeof root) == CLAIM_OK);
        if (claim_finish_end(&scope) != CLAIM_OK || retreat_after_visitors(claim) != CLAIM_OK) {
            (void)fprintf(stderr, "round %lu: %s\n", round, claim_error());
            failed = true;
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : rounds;
    uint64_t seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    if (argc > 3)
        setenv("CLAIMS_MANAGER", "private", 1);
    else
        simulate_tiles(4, 2);
    const unsigned cores = free_cores();

    pthread_t threads[CLAIMS];
    uint64_t seeds[CLAIMS];
    for (int i = 0; i < CLAIMS; i++) {
        seeds[i] = random_next(&seed);
        if (pthread_create(&threads[i], NULL, program, &seeds[i]) != 0)
            abort();
    }
    for (int i = 0; i < CLAIMS; i++)
        pthread_join(threads[i], NULL);

    printf("%lu activities spawned, %lu ran; %u of %u cores free\n", spawned, ran, free_cores(),
           cores);
    return failed || spawned == 0 || spawned != ran || free_cores() != cores;
}
