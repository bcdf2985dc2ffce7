/* Claims come, reinvade and change their terms at random. Left alone, they must come to rest. */
#include "tests/policy/world.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(stability, .timeout = 60);

enum { MOST_CHANGES = 12 };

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
        if (world->claims[i].stance != POLICY_HOLDING)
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
        if (before[i].stance != POLICY_ASKING)
            continue;
        world->claims[i].stance = POLICY_ASKING;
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

static void settle_many(unsigned cores, unsigned claims, unsigned features, unsigned rounds)
{
    bool at_once = !(features & ~(WITH_CONCAVE_CURVES | WITH_ELASTICITY));
    uint64_t seed = features + cores;
    for (unsigned round = 0; round < world_rounds(rounds); round++) {
        struct world *world = random_world(&seed, cores, claims, features);
        for (unsigned arrived = 1; arrived <= claims; arrived++) {
            world->input.claim_count = arrived;
            world->claims[arrived - 1].saves_up = true;
            ask_until_settled(world, at_once, round);
            unsigned other = (unsigned)random_below(&seed, arrived);
            if (world->claims[other].stance == POLICY_HOLDING)
                world_reinvade(world, other, random_below(&seed, 2));
            ask_until_settled(world, at_once, round);
        }
        for (unsigned sweeps = 0; sweep(world, round % 2); sweeps++)
            if (sweeps == MOST_CHANGES)
                cr_assert_fail("round %u never comes to rest", round);
        random_world_free(world);
    }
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
