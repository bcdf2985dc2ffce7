/* The policy on real machines. */
#include "tests/policy/world.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <stdio.h>

TestSuite(machines, .timeout = 20);

static struct world *load(const char *name)
{
    char relative[100];
    (void)snprintf(relative, sizeof relative, "topologies/%s.xml", name);
    const char *path = data_file(relative);
    if (!path)
        cr_skip_test("%s is not among the outside data", relative);
    struct machine *machine = NULL;
    cr_assert_eq(machine_load(path, NULL, &machine), CLAIM_OK, "%s", claim_error());
    return world_create(machine);
}

static void unload(struct world *world)
{
    struct machine *machine = world->machine;
    world_free(world);
    machine_free(machine);
}

static unsigned count_of_kind(const struct world *world, unsigned claim, claim_kind kind)
{
    unsigned count = 0;
    for (unsigned k = 0; k < world->outcomes[claim].core_count; k++)
        count += world->machine->cores[world->outcomes[claim].cores[k]].kind == kind;
    return count;
}

Test(machines, every_core_is_used_once_and_equals_get_equal_shares)
{
    static const struct {
        const char *name;
        unsigned cores;
    } machines[] = {{"32em64t-2n8c2t-pci-noio", 16},
                    {"20em64t-hybrid-1p6c2t+2ca4co1t", 14},
                    {"16amd64-8n2c-cpusets", 10},
                    {"16em64t-4s2c2t-offlines", 6},
                    {"192em64t-24n8c2t", 192}};
    for (size_t i = 0; i < sizeof machines / sizeof *machines; i++) {
        struct world *world = load(machines[i].name);
        unsigned a = world_ask(world, 1, CLAIM_ALL), b = world_ask(world, 1, CLAIM_ALL);
        world_decide(world);
        cr_expect_eq(world->outcomes[a].core_count, machines[i].cores / 2, "%s", machines[i].name);
        cr_expect_eq(world->outcomes[b].core_count, machines[i].cores / 2, "%s", machines[i].name);
        unload(world);
    }
}

Test(machines, faster_cores_are_granted_first_and_taken_over_when_free)
{
    struct world *world = load("20em64t-hybrid-1p6c2t+2ca4co1t");
    unsigned first = world_ask(world, 5, 5);
    world_decide(world);
    cr_expect_eq(count_of_kind(world, first, CLAIM_PERFORMANCE), 5);
    world_apply(world);
    unsigned second = world_ask(world, 4, 4);
    world_decide(world);
    cr_expect_eq(count_of_kind(world, second, CLAIM_PERFORMANCE), 1);
    world_apply(world);

    world->demands[first][0].kind = CLAIM_EFFICIENCY;
    for (unsigned claim = first; claim <= second; claim++) {
        world_reinvade(world, claim, true);
        world_decide(world);
        world_apply(world);
    }
    cr_expect_eq(count_of_kind(world, first, CLAIM_EFFICIENCY), 5);
    cr_expect_eq(count_of_kind(world, second, CLAIM_PERFORMANCE), 4);
    unload(world);
}

Test(machines, memory_is_booked_only_on_nodes_that_have_cores)
{
    struct world *world = load("16amd64-8n2c-cpusets");
    unsigned claim = world_ask(world, 1, CLAIM_ALL);
    world->demands[claim][0].memory_per_core = 1 << 20;
    world_decide(world);
    world_apply(world);
    cr_expect_eq(world->claims[claim].kept_count, world->machine->tile_count);
    unload(world);
}

Test(machines, cores_of_a_node_without_memory_serve_only_plain_requests)
{
    struct world *world = load("32em64t-2n8c2t-pci-noio");
    world->machine->nodes[0].memory = 0;
    unsigned claim = world_ask(world, 1, CLAIM_ALL);
    world_decide(world);
    cr_expect_eq(world->outcomes[claim].core_count, 16);
    world->demands[claim][0].memory_per_core = 1;
    world_decide(world);
    cr_expect_eq(world->outcomes[claim].core_count, 8);
    unload(world);
}

Test(machines, a_claim_grows_onto_the_nearest_tile)
{
    struct world *world = load("192em64t-24n8c2t");
    const struct machine *machine = world->machine;
    unsigned claim = world_ask(world, 16, 16), home = 13;
    world->kept[claim][world->claims[claim].kept_count++] = home;
    world_decide(world);
    world_apply(world);
    cr_assert_eq(world->claims[claim].kept_count, 2);
    const unsigned *from_home =
        &machine->distances[(size_t)machine->tiles[home].node * machine->node_count];
    unsigned taken = from_home[machine->tiles[world->kept[claim][1]].node];
    for (unsigned tile = 0; tile < machine->tile_count; tile++)
        cr_expect(tile == home || from_home[machine->tiles[tile].node] >= taken);
    unload(world);
}
