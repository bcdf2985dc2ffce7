/* Claims come, reinvade and change their terms at random. Left alone, they must come to rest. */
#include "tests/policy/world.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(stability, .timeout = 60);

/* Two claims that pass a core back and forth, and some moves before that. */
enum { MOST_CHANGES = 4 * POLICY_MOST_LOSSES };

static bool step(struct world *world)
{
    world_decide(world);
    return world_apply(world);
}

/* Every holder reinvades once, in turn. True if a core moved. */
static bool sweep(struct world *world, bool sticky)
{
    bool moved = step(world);
    for (unsigned i = 0; i < world->input.claim_count; i++) {
        if (world->claims[i].role != POLICY_HOLDING)
            continue;
        world_reinvade(world, i, sticky);
        moved |= step(world);
    }
    return moved;
}

/* Applies the answer, and changes nothing else in the question. */
static bool apply_and_ask_again(struct world *world)
{
    struct policy_claim before[WORLD_CLAIMS];
    memcpy(before, world->claims, sizeof before);
    bool moved = world_apply(world);
    for (unsigned i = 0; i < world->input.claim_count; i++) {
        if (before[i].role != POLICY_ASKING)
            continue;
        world->claims[i].role = POLICY_ASKING;
        world->claims[i].kept_count = before[i].kept_count;
    }
    return moved;
}

static bool is_simple(const struct world *world)
{
    for (unsigned i = 0; i < world->input.claim_count; i++)
        if (world->outcomes[i].verdict == POLICY_NOT_NOW ||
            world->demands[i][world->outcomes[i].alternative].elasticity == BACKGROUND)
            return false;
    return true;
}

/* Asks one question until its answer stands, while the holders never reinvade. */
static void ask_until_settled(struct world *world, bool at_once, unsigned round)
{
    for (unsigned changes = 0;; changes++) {
        world_decide(world);
        at_once &= is_simple(world);
        if (!apply_and_ask_again(world))
            break;
        if (changes == (at_once ? 1 : MOST_CHANGES))
            cr_assert_fail("round %u: the same question keeps moving cores", round);
    }
    world_apply(world);
}

static unsigned most_losses(const struct world *world)
{
    unsigned most = 0;
    for (unsigned i = 0; i < world->input.claim_count; i++)
        most = larger(most, world->claims[i].losses);
    return most;
}

static void arrive(struct world *world, unsigned claim)
{
    world->input.claim_count = claim + 1;
    world->claims[claim].saves_up = true;
    for (unsigned i = 0; i < claim; i++)
        world->claims[i].losses = 0;
}

/* True if it ended only because a claim had lost too often. */
static bool live_history(struct world *world, uint64_t *seed, bool at_once, unsigned round)
{
    world->counts_losses = true;
    for (unsigned claim = 0, claims = world->input.claim_count; claim < claims; claim++) {
        arrive(world, claim);
        ask_until_settled(world, at_once, round);
        unsigned other = (unsigned)random_below(seed, claim + 1);
        if (world->claims[other].role == POLICY_HOLDING)
            world_reinvade(world, other, random_below(seed, 2));
        ask_until_settled(world, at_once, round);
    }
    for (unsigned sweeps = 0; sweep(world, round % 2); sweeps++)
        if (sweeps == MOST_CHANGES)
            cr_assert_fail("round %u never comes to rest", round);
    return most_losses(world) >= POLICY_MOST_LOSSES;
}

/* Counting losses is a last resort, which must not hide a policy that dithers. */
static void settle_many(unsigned cores, unsigned claims, unsigned features, unsigned rounds)
{
    bool at_once = !(features & ~(WITH_CONCAVE_CURVES | WITH_ELASTICITY));
    uint64_t seed = features + cores;
    unsigned stopped = 0;
    for (unsigned round = 0; round < world_rounds(rounds); round++) {
        struct world *world = random_world(&seed, cores, claims, features);
        stopped += live_history(world, &seed, at_once, round);
        random_world_free(world);
    }
    cr_expect_leq(stopped, world_rounds(rounds) * claims / 400);
}

/* A background claim of one core has a slow home. Each reinvade leaves it only the fast core, and
 * then it is lent the slow one again, to keep both places running. */
Test(stability, answers_that_undo_each_other_end_until_there_is_news)
{
    struct machine *machine;
    cr_assert_eq(machine_load("node:2 core:1 pu:1", NULL, &machine), CLAIM_OK);
    machine->cores[0].kind = CLAIM_EFFICIENCY;
    machine->cores[1].kind = CLAIM_PERFORMANCE;
    struct world *world = world_create(machine);
    world->counts_losses = true;
    world_ask(world, 1, 1);
    world->demands[0][0].elasticity = BACKGROUND;
    world->claims[0].role = POLICY_HOLDING;
    world->claims[0].held_count = world->claims[0].kept_count = 1;
    world->held[0][0] = 1;

    unsigned sweeps = 0;
    while (sweep(world, false))
        cr_assert_lt(sweeps++, MOST_CHANGES);
    cr_expect_eq(world->claims[0].losses, POLICY_MOST_LOSSES);

    unsigned newcomer = world_ask(world, 2, 2);
    step(world);
    cr_expect_eq(world->claims[newcomer].held_count, 2, "a claim at rest did not give way");
    world_free(world);
    machine_free(machine);
}

Test(stability, plain_and_elastic_claims_settle_at_once)
{
    settle_many(12, 5, WITH_CONCAVE_CURVES | WITH_ELASTICITY, 300);
}

Test(stability, masks_and_kinds)
{
    settle_many(12, 5, WITH_CONCAVE_CURVES | WITH_MASKS, 300);
}

Test(stability, everything_on_a_small_machine)
{
    settle_many(5, 3, WITH_ALL, 600);
}

Test(stability, everything_on_a_medium_machine)
{
    settle_many(14, 5, WITH_ALL, 300);
}

Test(stability, everything_on_a_large_machine)
{
    settle_many(130, 20, WITH_ALL, 20);
}
