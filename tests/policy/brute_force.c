/* The policy against answers found the slow way, by code that shares nothing with it. */
#include "tests/policy/world.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(brute_force, .timeout = 60);

enum { SMALL_CORES = 6, SMALL_CLAIMS = 4, USERS = 3 };

static int64_t speedup(const struct demand *demand, int64_t cores)
{
    if (!demand->curve)
        return 102400 * cores - cores * (cores - 1) / 2;
    int64_t known = (int64_t)demand->curve_count;
    return 1024 * (int64_t)demand->curve[(cores < known ? cores : known) - 1];
}

/* The claims that are in, each with one demand, and an owner for each core. */
struct trial {
    const struct world *world;
    const struct demand *demands[WORLD_CLAIMS];
    unsigned owners[SMALL_CORES];
};

struct score {
    int64_t parts[USERS]; /* the cores of all users but the richest, rising; then the speed-up */
};

static int rising(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static struct score score_of(const struct trial *trial, const unsigned *counts)
{
    const struct world *world = trial->world;
    struct score score = {0};
    int64_t total = 0;
    for (unsigned i = 0; i < world->input.claim_count; i++) {
        if (!trial->demands[i])
            continue;
        score.parts[world->processes[world->claims[i].process].user] += counts[i];
        total += speedup(trial->demands[i], counts[i]);
    }
    qsort(score.parts, USERS, sizeof *score.parts, rising);
    score.parts[USERS - 1] = total;
    return score;
}

static bool beats(struct score a, struct score b)
{
    for (unsigned i = 0; i < USERS; i++)
        if (a.parts[i] != b.parts[i])
            return a.parts[i] > b.parts[i];
    return false;
}

static bool count_suits(const struct demand *demand, unsigned count)
{
    unsigned least = larger(demand->min_cores, demand->min_places);
    for (unsigned fewer = least; fewer < count; fewer++)
        if (speedup(demand, fewer) >= speedup(demand, count))
            return false;
    return least <= count && count <= demand->max_cores;
}

static bool is_legal(const struct trial *trial, unsigned *counts)
{
    const struct world *world = trial->world;
    unsigned claim_count = world->input.claim_count, tiles[SMALL_CLAIMS] = {0};
    unsigned by_process[SMALL_CLAIMS] = {0}, by_user[USERS] = {0};
    uint64_t booked[SMALL_CORES] = {0};
    for (unsigned core = 0; core < world->machine->core_count; core++) {
        unsigned i = trial->owners[core], node = world->machine->cores[core].node;
        if (i == claim_count)
            continue;
        const struct policy_process *process = &world->processes[world->claims[i].process];
        counts[i]++;
        tiles[i] |= 1U << world_tile(world, i, core);
        booked[node] += trial->demands[i]->memory_per_core;
        if (booked[node] > world->machine->nodes[node].memory ||
            ++by_process[world->claims[i].process] > process->quota ||
            ++by_user[process->user] > world->user_caps[process->user])
            return false;
    }
    for (unsigned i = 0; i < claim_count; i++) {
        const struct demand *demand = trial->demands[i];
        if (demand && (word_size(tiles[i]) < demand->min_places ||
                       word_size(tiles[i]) > demand->max_places || !count_suits(demand, counts[i])))
            return false;
    }
    return true;
}

/* True if the claims fit at all. Raises `best` to the best score, or stops early without one. */
static bool enumerate(struct trial *trial, unsigned core, struct score *best)
{
    const struct world *world = trial->world;
    if (core == world->machine->core_count) {
        unsigned counts[SMALL_CLAIMS] = {0};
        if (!is_legal(trial, counts))
            return false;
        if (best && beats(score_of(trial, counts), *best))
            *best = score_of(trial, counts);
        return true;
    }
    bool fits = false;
    for (unsigned i = 0; i <= world->input.claim_count && (best || !fits); i++) {
        if (i < world->input.claim_count &&
            (!trial->demands[i] || !world_may_use(world, i, trial->demands[i], core)))
            continue;
        trial->owners[core] = i;
        fits |= enumerate(trial, core + 1, best);
    }
    return fits;
}

static bool admit(struct trial *trial, unsigned i)
{
    for (unsigned k = 0; k < trial->world->claims[i].demand_count; k++) {
        trial->demands[i] = &trial->world->demands[i][k];
        if (enumerate(trial, 0, NULL))
            return true;
    }
    trial->demands[i] = NULL;
    return false;
}

static void compare(struct world *world, unsigned round)
{
    world_decide(world);
    struct trial trial = {.world = world};
    unsigned counts[WORLD_CLAIMS] = {0};
    for (unsigned i = 0; i < world->input.claim_count; i++) {
        const struct policy_outcome *outcome = &world->outcomes[i];
        struct trial alone = {.world = world};
        enum policy_verdict verdict = admit(&trial, i)   ? POLICY_GRANTED
                                      : admit(&alone, i) ? POLICY_NOT_NOW
                                                         : POLICY_NEVER;
        if (outcome->verdict != verdict ||
            (trial.demands[i] && trial.demands[i] != &world->demands[i][outcome->alternative]))
            cr_assert_fail("round %u, claim %u: verdict %d, not %d, or the wrong alternative",
                           round, i, outcome->verdict, verdict);
        counts[i] = outcome->core_count;
        if (trial.demands[i] && !count_suits(trial.demands[i], counts[i]))
            cr_assert_fail("round %u, claim %u has a useless core", round, i);
    }
    struct score best = {0};
    enumerate(&trial, 0, &best);
    if (beats(best, score_of(&trial, counts)))
        cr_assert_fail("round %u: there is a better split", round);
}

static void compare_many(unsigned features)
{
    uint64_t seed = features;
    for (unsigned round = 0; round < world_rounds(800); round++) {
        unsigned cores = 1 + (unsigned)random_below(&seed, SMALL_CORES);
        unsigned claims = 1 + (unsigned)random_below(&seed, SMALL_CLAIMS);
        struct world *world = random_world(&seed, cores, claims, features);
        compare(world, round);
        random_world_free(world);
    }
}

Test(brute_force, concave_curves_under_masks_and_kinds)
{
    compare_many(WITH_CONCAVE_CURVES | WITH_MASKS | WITH_ALTERNATIVES);
}

Test(brute_force, curves_of_any_shape)
{
    compare_many(WITH_ANY_CURVES | WITH_MASKS);
}

Test(brute_force, places_and_memory)
{
    compare_many(WITH_CONCAVE_CURVES | WITH_PACKING | WITH_MASKS);
}

Test(brute_force, users_and_quotas)
{
    compare_many(WITH_CONCAVE_CURVES | WITH_USERS | WITH_MASKS);
}

Test(brute_force, everything_at_once)
{
    compare_many(WITH_ALL & ~WITH_ELASTICITY);
}

/* Without masks or places the best split of a large machine is a knapsack. */
static int64_t best_by_knapsack(const struct world *world)
{
    unsigned cores = world->machine->core_count;
    int64_t best[WORLD_CORES + 1] = {0};
    for (unsigned i = 0; i < world->input.claim_count; i++) {
        const struct demand *demand = &world->demands[i][0];
        for (unsigned total = cores + 1; !world->outcomes[i].verdict && total-- > 0;) {
            best[total] = INT64_MIN / 64;
            for (unsigned n = demand->min_cores; n <= smaller(demand->max_cores, total); n++)
                if (best[total - n] + speedup(demand, n) > best[total])
                    best[total] = best[total - n] + speedup(demand, n);
        }
    }
    return best[cores];
}

static int64_t largest_rise(const struct demand *demand)
{
    int64_t rise = 0;
    for (unsigned n = demand->min_cores; n <= smaller(demand->max_cores, WORLD_CURVE); n++)
        if (demand->curve && speedup(demand, n) - speedup(demand, demand->min_cores) > rise)
            rise = speedup(demand, n) - speedup(demand, demand->min_cores);
    return rise;
}

Test(brute_force, large_cases_are_exact_if_concave_and_else_within_one_curve)
{
    uint64_t seed = 1;
    for (unsigned round = 0; round < world_rounds(300); round++) {
        bool concave = round % 2;
        struct world *world =
            random_world(&seed, 48, 16, concave ? WITH_CONCAVE_CURVES : WITH_ANY_CURVES);
        world_decide(world);
        int64_t total = 0, bound = 0;
        for (unsigned i = 0; i < world->input.claim_count; i++) {
            if (world->outcomes[i].verdict != POLICY_GRANTED)
                continue;
            total += speedup(&world->demands[i][0], world->outcomes[i].core_count);
            if (!concave && largest_rise(&world->demands[i][0]) > bound)
                bound = largest_rise(&world->demands[i][0]);
        }
        cr_assert_geq(total + bound, best_by_knapsack(world), "round %u", round);
        random_world_free(world);
    }
}
