#include "tests/policy/world.h"
#include "tests/support/support.h"

#include <stdlib.h>

struct made_up_machine {
    struct machine machine;
    struct machine_core cores[WORLD_CORES];
    struct machine_node nodes[WORLD_CORES];
    unsigned distances[WORLD_CORES * WORLD_CORES];
};

static unsigned below(uint64_t *seed, unsigned bound)
{
    return (unsigned)random_below(seed, bound);
}

static bool one_in(uint64_t *seed, unsigned n)
{
    return below(seed, n) == 0;
}

static struct machine *random_machine(uint64_t *seed, unsigned cores, unsigned features)
{
    struct made_up_machine *made = malloc(sizeof *made);
    if (!made)
        abort();
    bool hybrid = (features & WITH_MASKS) && one_in(seed, 3);
    unsigned tile = 0, tile_size = 2 + cores / 8;
    for (unsigned core = 0; core < cores; core++) {
        tile += core > 0 && one_in(seed, tile_size);
        claim_kind kind = one_in(seed, 2) ? CLAIM_PERFORMANCE : CLAIM_EFFICIENCY;
        made->cores[core] =
            (struct machine_core){.tile = tile, .node = tile, .kind = hybrid ? kind : 0};
        made->nodes[tile] = (struct machine_node){.memory = below(seed, 4 * tile_size)};
    }
    unsigned nodes = tile + 1;
    for (unsigned a = 0; a < nodes; a++)
        for (unsigned b = 0; b < nodes; b++)
            made->distances[a * nodes + b] = 10 + excess(a, b) + excess(b, a);
    made->machine = (struct machine){.core_count = cores,
                                     .tile_count = nodes,
                                     .node_count = nodes,
                                     .cores = made->cores,
                                     .nodes = made->nodes,
                                     .distances = made->distances};
    return &made->machine;
}

static void random_curve(uint64_t *seed, struct demand *demand, unsigned *curve, bool concave)
{
    demand->curve = curve;
    demand->curve_count = 1 + below(seed, WORLD_CURVE);
    unsigned gain = curve[0] = 100;
    for (size_t i = 1; i < demand->curve_count; i++) {
        gain = concave ? excess(gain, 10 * below(seed, 4)) : 40 * below(seed, 5);
        curve[i] = excess(curve[i - 1] + gain, concave ? 0 : 40);
        curve[i] = larger(curve[i], 1);
    }
}

static struct demand random_demand(uint64_t *seed, unsigned scale, unsigned *curve,
                                   unsigned features)
{
    struct demand demand = {.min_cores = 1, .min_places = 1, .max_places = CLAIM_ALL};
    if (one_in(seed, 2))
        demand.min_cores += below(seed, scale);
    demand.max_cores = one_in(seed, 2) ? CLAIM_ALL : demand.min_cores + below(seed, 2 * scale);
    if ((features & (WITH_CONCAVE_CURVES | WITH_ANY_CURVES)) && !one_in(seed, 3))
        random_curve(seed, &demand, curve, !(features & WITH_ANY_CURVES));
    if ((features & WITH_MASKS) && one_in(seed, 4))
        demand.kind = one_in(seed, 2) ? CLAIM_PERFORMANCE : CLAIM_EFFICIENCY;
    if ((features & WITH_PACKING) && one_in(seed, 2)) {
        demand.min_places = smaller(1 + one_in(seed, 3), demand.max_cores);
        demand.max_places = demand.min_places + below(seed, 2);
    }
    if ((features & WITH_PACKING) && one_in(seed, 3))
        demand.memory_per_core = 1 + below(seed, 3);
    if (features & WITH_ELASTICITY)
        demand.elasticity = one_in(seed, 2) ? PLAIN : one_in(seed, 3) ? BACKGROUND : ELASTIC;
    return demand;
}

static void random_process(uint64_t *seed, struct world *world, unsigned i, unsigned features)
{
    unsigned cores = world->machine->core_count;
    struct policy_process *process = &world->processes[i];
    if ((features & WITH_MASKS) && one_in(seed, 2)) {
        process->allowed = world->masks[i];
        for (unsigned core = 0; core < cores; core++)
            if (!one_in(seed, 3))
                set_add(world->masks[i], core);
    }
    if ((features & WITH_PACKING) && one_in(seed, 5))
        process->tiles = world->own_tiles;
    if (!(features & WITH_USERS))
        return;
    process->user = below(seed, world->input.user_count);
    if (one_in(seed, 4))
        process->quota = 1 + below(seed, cores);
    if (one_in(seed, 4))
        world->user_caps[process->user] = 1 + below(seed, cores);
    if (one_in(seed, 4))
        world->claims[i].process = below(seed, i + 1);
}

struct world *random_world(uint64_t *seed, unsigned cores, unsigned claims, unsigned features)
{
    struct world *world = world_create(random_machine(seed, cores, features));
    if (features & WITH_USERS)
        world->input.user_count = 1 + below(seed, 3);
    world_deal_tiles(world, 2);
    for (unsigned core = 0; core < cores; core++) {
        if ((features & WITH_MASKS) && one_in(seed, 12))
            set_add(world->withheld, core);
        if (one_in(seed, 6))
            set_add(world->busy, core);
    }
    for (unsigned i = 0; i < claims; i++) {
        world_ask(world, 1, 1);
        random_process(seed, world, i, features);
        world->claims[i].demand_count += (features & WITH_ALTERNATIVES) && one_in(seed, 3);
        for (unsigned k = 0; k < world->claims[i].demand_count; k++)
            world->demands[i][k] =
                random_demand(seed, 1 + cores / claims, world->curves[i][k], features);
    }
    return world;
}

void random_world_free(struct world *world)
{
    struct machine *machine = world->machine;
    world_free(world);
    free(machine);
}

unsigned world_rounds(unsigned usual)
{
    const char *scale = getenv("POLICY_TEST_SCALE");
    return scale ? usual * (unsigned)strtoul(scale, NULL, 10) : usual;
}
