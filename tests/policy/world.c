#include "tests/policy/world.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

/* Criterion reports every assertion to its runner, which is too slow for these loops. */
#define REQUIRE(condition, claim)                                                                  \
    do {                                                                                           \
        if (!(condition))                                                                          \
            cr_assert_fail("claim %u breaks %s", claim, #condition);                               \
    } while (0)

struct world *world_create(struct machine *machine)
{
    struct world *world = calloc(1, sizeof *world);
    if (!world || machine->core_count > WORLD_CORES ||
        policy_create(machine, &world->policy) != CLAIM_OK)
        abort();
    world->machine = machine;
    world->input = (struct policy_input){.claims = world->claims,
                                         .processes = world->processes,
                                         .user_caps = world->user_caps,
                                         .user_count = 1,
                                         .withheld = world->withheld,
                                         .busy = world->busy};
    for (unsigned i = 0; i < WORLD_CLAIMS; i++)
        world->user_caps[i] = world->processes[i].quota = CLAIM_ALL;
    return world;
}

void world_deal_tiles(struct world *world, unsigned count)
{
    unsigned tile_of[WORLD_CORES];
    for (unsigned core = 0; core < WORLD_CORES; core++)
        tile_of[core] = core % count;
    tile_table_free(world->own_tiles);
    if (!(world->own_tiles = tile_table_create(world->machine, tile_of)))
        abort();
}

void world_free(struct world *world)
{
    tile_table_free(world->own_tiles);
    policy_free(world->policy);
    free(world);
}

unsigned world_ask(struct world *world, unsigned min, unsigned max)
{
    unsigned i = world->input.claim_count++;
    world->input.process_count++;
    world->demands[i][0] = (struct demand){
        .min_cores = min, .max_cores = max, .min_places = 1, .max_places = CLAIM_ALL};
    world->claims[i] = (struct policy_claim){.process = i,
                                             .role = POLICY_ASKING,
                                             .demands = world->demands[i],
                                             .demand_count = 1,
                                             .held = world->held[i],
                                             .kept_tiles = world->kept[i],
                                             .favorite_core = UINT_MAX,
                                             .usable_cores = CLAIM_ALL,
                                             .turn = i + 1};
    return i;
}

unsigned world_tile(const struct world *world, unsigned claim, unsigned core)
{
    const struct tile_table *tiles = world->processes[world->claims[claim].process].tiles;
    return tiles ? tiles->tile_of[core] : world->machine->cores[core].tile;
}

bool world_may_use(const struct world *world, unsigned claim, const struct demand *demand,
                   unsigned core)
{
    const core_word *allowed = world->processes[world->claims[claim].process].allowed;
    claim_kind kind = world->machine->cores[core].kind;
    return !set_has(world->withheld, core) && (!allowed || set_has(allowed, core)) &&
           (!kind || !demand->kind || kind == demand->kind);
}

static bool target_is_held(const struct world *world, unsigned i)
{
    const struct policy_outcome *outcome = &world->outcomes[i];
    return outcome->core_count == world->claims[i].held_count &&
           memcmp(outcome->cores, world->held[i], outcome->core_count * sizeof(unsigned)) == 0;
}

static unsigned room_in_places(const struct world *world, unsigned i, const struct demand *demand)
{
    unsigned room = 0;
    for (unsigned core = 0; core < world->machine->core_count; core++)
        for (unsigned k = 0; k < world->claims[i].kept_count; k++)
            room += world->kept[i][k] == world_tile(world, i, core) &&
                    world_may_use(world, i, demand, core);
    return room;
}

static void check_terms(const struct world *world, unsigned i)
{
    const struct policy_claim *claim = &world->claims[i];
    const struct policy_outcome *outcome = &world->outcomes[i];
    const struct demand *demand = &claim->demands[outcome->alternative];
    bool background = demand->elasticity == BACKGROUND, on_tile[WORLD_CORES] = {0};
    unsigned places = 0;
    for (unsigned k = 0; k < outcome->core_count; k++) {
        unsigned tile = world_tile(world, i, outcome->cores[k]);
        REQUIRE(world_may_use(world, i, demand, outcome->cores[k]), i);
        places += !on_tile[tile];
        on_tile[tile] = true;
    }
    for (unsigned k = 0; k < claim->kept_count; k++) {
        REQUIRE(background || on_tile[claim->kept_tiles[k]] || !claim->held_count, i);
        places += !on_tile[claim->kept_tiles[k]];
    }
    if (background && outcome->core_count == 0)
        return;
    unsigned useful = background && claim->role == POLICY_HOLDING ? claim->usable_cores : CLAIM_ALL;
    if (background && outcome->core_count == room_in_places(world, i, demand))
        useful = outcome->core_count;
    REQUIRE(outcome->core_count >= smaller(demand->min_cores, useful), i);
    REQUIRE(outcome->core_count <= larger(demand->max_cores, places), i);
    if (outcome->is_guest) {
        REQUIRE(background && claim->role == POLICY_HOLDING, i);
        REQUIRE(places - claim->kept_count <= demand->max_places, i);
        return;
    }
    REQUIRE(places <= larger(demand->max_places, claim->kept_count), i);
    if (claim->role == POLICY_HOLDING)
        REQUIRE(places == claim->kept_count, i);
    else if (!background)
        REQUIRE(places >= demand->min_places, i);
}

static void check_totals(const struct world *world)
{
    bool taken[WORLD_CORES] = {0};
    uint64_t booked[WORLD_CORES] = {0};
    unsigned by_process[WORLD_CLAIMS] = {0}, by_user[WORLD_CLAIMS] = {0};
    for (unsigned i = 0; i < world->input.claim_count; i++) {
        const struct policy_outcome *outcome = &world->outcomes[i];
        const struct policy_claim *claim = &world->claims[i];
        const struct policy_process *process = &world->processes[claim->process];
        uint64_t memory = outcome->verdict == POLICY_GRANTED
                              ? claim->demands[outcome->alternative].memory_per_core
                              : claim->held_memory;
        for (unsigned k = 0; k < outcome->core_count; k++) {
            unsigned core = outcome->cores[k], node = world->machine->cores[core].node;
            REQUIRE(!taken[core] && (k == 0 || outcome->cores[k - 1] < core), i);
            taken[core] = true;
            booked[node] += memory;
            REQUIRE(booked[node] <= world->machine->nodes[node].memory, i);
        }
        by_process[claim->process] += outcome->core_count;
        by_user[process->user] += outcome->core_count;
        REQUIRE(by_process[claim->process] <= process->quota, i);
        REQUIRE(by_user[process->user] <= world->user_caps[process->user], i);
    }
}

void world_decide(struct world *world)
{
    REQUIRE(policy_decide(world->policy, &world->input, &world->outcomes) == CLAIM_OK, 0);
    check_totals(world);
    for (unsigned i = 0; i < world->input.claim_count; i++) {
        const struct policy_claim *claim = &world->claims[i];
        bool is_plain = claim->demands[claim->alternative].elasticity == PLAIN;
        if (world->outcomes[i].verdict != POLICY_GRANTED || claim->role == POLICY_FIXED ||
            (claim->role == POLICY_HOLDING && is_plain))
            REQUIRE(target_is_held(world, i), i);
        else
            check_terms(world, i);
    }
}

static void keep_tile(struct world *world, unsigned i, unsigned tile)
{
    struct policy_claim *claim = &world->claims[i];
    for (unsigned k = 0; k < claim->kept_count; k++)
        if (world->kept[i][k] == tile)
            return;
    world->kept[i][claim->kept_count++] = tile;
}

/* As in the runtime, a guest that is granted nothing goes on with what it has. */
static void decline_empty_grants(struct world *world)
{
    for (unsigned i = 0; i < world->input.claim_count; i++) {
        struct policy_claim *claim = &world->claims[i];
        if (claim->role == POLICY_ASKING && world->is_guest[i] && !world->outcomes[i].core_count) {
            claim->role = POLICY_HOLDING;
            world_decide(world);
        }
    }
}

bool world_apply(struct world *world)
{
    bool moved = false;
    decline_empty_grants(world);
    for (unsigned i = 0; i < world->input.claim_count; i++) {
        struct policy_claim *claim = &world->claims[i];
        const struct policy_outcome *outcome = &world->outcomes[i];
        if (outcome->verdict != POLICY_GRANTED)
            continue;
        moved |= !target_is_held(world, i);
        claim->losses += world->counts_losses && outcome->is_loss;
        claim->held_count = outcome->core_count;
        memmove(world->held[i], outcome->cores, outcome->core_count * sizeof(unsigned));
        for (unsigned k = 0; k < outcome->core_count; k++)
            if (!outcome->is_guest && claim->role != POLICY_FIXED)
                keep_tile(world, i, world_tile(world, i, outcome->cores[k]));
        world->is_guest[i] = outcome->is_guest && outcome->core_count > 0;
        claim->alternative = outcome->alternative;
        claim->held_memory = claim->demands[claim->alternative].memory_per_core;
        if (claim->role == POLICY_ASKING)
            claim->role = POLICY_HOLDING;
    }
    return moved;
}

void world_reinvade(struct world *world, unsigned claim, bool sticky)
{
    world->claims[claim].role = POLICY_ASKING;
    if (!sticky)
        world->claims[claim].kept_count = smaller(world->claims[claim].kept_count, 1);
}
