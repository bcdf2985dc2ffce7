#include "os-shim/machine.h"
#include "tests/os-shim/cpus.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <unistd.h>

TestSuite(machine, .timeout = 20);

static const char SERVER[] = "package:2 numa:2 l3:2 l2:3 core:2 pu:2";

static void expect_sound(const struct machine *machine)
{
    unsigned listed = 0, faults = 0;
    for (unsigned tile = 0; tile < machine->tile_count; tile++) {
        const struct machine_tile *it = &machine->tiles[tile];
        faults += it->core_count == 0 || it->node != machine->cores[it->cores[0]].node;
        for (unsigned i = 0; i < it->core_count; i++, listed++)
            faults += machine->cores[it->cores[i]].tile != tile ||
                      (i > 0 && it->cores[i - 1] >= it->cores[i]);
    }
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    for (unsigned core = 0; core < machine->core_count; core++) {
        faults += hwloc_bitmap_intersects(cpus, machine->cores[core].cpus) ||
                  machine->cores[core].node >= machine->node_count;
        hwloc_bitmap_or(cpus, cpus, machine->cores[core].cpus);
    }
    cr_expect(faults == 0 && listed == machine->core_count);
    cr_expect(hwloc_bitmap_isequal(cpus, hwloc_topology_get_topology_cpuset(machine->topology)));
    hwloc_bitmap_free(cpus);
}

static struct machine *load(const char *topology, const char *tiling)
{
    struct machine *machine = NULL;
    cr_assert_eq(machine_load(topology, tiling, &machine), CLAIM_OK, "%s", claim_error());
    expect_sound(machine);
    return machine;
}

static struct machine *load_recorded(const char *name, const char *tiling)
{
    char path[96];
    (void)snprintf(path, sizeof path, "topologies/%s.xml", name);
    if (data_file(path) == NULL)
        cr_skip_test("the outside data has no %s", path);
    return load(data_file(path), tiling);
}

static void expect_shape(struct machine *machine, unsigned cores, unsigned tiles)
{
    cr_expect(machine->core_count == cores && machine->tile_count == tiles,
              "%u cores in %u tiles, not %u in %u", machine->core_count, machine->tile_count, cores,
              tiles);
    machine_free(machine);
}

static uint64_t fingerprint(const char *topology, const char *tiling)
{
    struct machine *machine = load(topology, tiling);
    uint64_t print = machine_fingerprint(machine);
    machine_free(machine);
    return print;
}

static void expect_refusal(const char *topology, const char *tiling, const char *cause)
{
    struct machine *machine;
    cr_assert_eq(machine_load(topology, tiling, &machine), CLAIM_INVALID, "%s", topology);
    cr_expect_not_null(strstr(claim_error(), cause), "%s", claim_error());
}

Test(machine, tiles_follow_the_chosen_level)
{
    expect_shape(load(SERVER, NULL), 48, 4);
    expect_shape(load(SERVER, ""), 48, 4);
    expect_shape(load(SERVER, "machine"), 48, 1);
    expect_shape(load(SERVER, "package"), 48, 2);
    expect_shape(load(SERVER, " L3\r\n"), 48, 8);
    expect_shape(load(SERVER, "l2"), 48, 24);
    expect_shape(load(SERVER, "core"), 48, 48);
    expect_shape(load(SERVER, "5"), 48, 12);
}

Test(machine, missing_levels_have_stand_ins)
{
    expect_shape(load("numa:2 core:3 pu:1", "l3"), 6, 2);
    expect_shape(load("pu:5", NULL), 5, 1);
    expect_shape(load(" numa:2\tcore:4\r\n", NULL), 8, 2);
}

Test(machine, a_second_memory_beside_the_cores_makes_no_tile)
{
    struct machine *machine = load("package:2 [numa] [numa] core:2 pu:1", NULL);
    cr_expect_eq(machine->node_count, 4);
    expect_shape(machine, 4, 2);
}

Test(machine, a_node_without_memory_keeps_its_cores)
{
    struct machine *machine = load("package:2 [numa] core:2 pu:1", NULL);
    hwloc_get_obj_by_type(machine->topology, HWLOC_OBJ_NUMANODE, 1)->attr->numanode.local_memory =
        0;
    char path[] = "/tmp/claims-machine-XXXXXX";
    close(mkstemp(path));
    cr_assert_eq(hwloc_topology_export_xml(machine->topology, path, 0), 0);
    machine_free(machine);
    machine = load(path, NULL);
    unlink(path);
    cr_expect_eq(machine->nodes[machine->cores[3].node].memory, 0);
    expect_shape(machine, 4, 2);
}

Test(machine, thousands_of_cores_load)
{
    expect_shape(load("package:8 numa:8 core:64 pu:1", "16"), 4096, 256);
}

Test(machine, recorded_machines_have_their_cores_under_every_tiling)
{
    static const struct {
        const char *name;
        unsigned cores, tiles;
    } machines[] = {
        {"32em64t-2n8c2t-pci-noio", 16, 2}, {"20em64t-hybrid-1p6c2t+2ca4co1t", 14, 1},
        {"16amd64-8n2c-cpusets", 10, 3},    {"16em64t-4s2c2t-offlines", 6, 1},
        {"192em64t-24n8c2t", 192, 24},
    };
    static const char *const tilings[] = {"machine", "package", "l3", "l2", "core", "3"};
    for (size_t i = 0; i < sizeof machines / sizeof *machines; i++) {
        expect_shape(load_recorded(machines[i].name, NULL), machines[i].cores, machines[i].tiles);
        for (size_t j = 0; j < sizeof tilings / sizeof *tilings; j++)
            machine_free(load_recorded(machines[i].name, tilings[j]));
    }
}

Test(machine, kinds_are_told_apart_only_where_they_differ)
{
    struct machine *even = load(SERVER, NULL);
    cr_expect_eq(even->cores[0].kind, CLAIM_ANY_KIND);
    machine_free(even);
    struct machine *hybrid = load_recorded("20em64t-hybrid-1p6c2t+2ca4co1t", NULL);
    for (unsigned core = 0; core < 14; core++)
        cr_expect_eq(hybrid->cores[core].kind, core < 6 ? CLAIM_PERFORMANCE : CLAIM_EFFICIENCY);
    machine_free(hybrid);
}

Test(machine, distances_are_the_recorded_ones)
{
    struct machine *machine = load_recorded("192em64t-24n8c2t", NULL);
    cr_expect_arr_eq(machine->distances, ((unsigned[]){10, 50, 65}), 3 * sizeof(unsigned));
    machine_free(machine);
}

Test(machine, bad_values_get_a_sentence)
{
    static const char *const descriptions[] = {
        "cores", "core:0 pu:1", "pu:2 core:2",     "core:-1 pu:1",     "core:2 pu:1(",
        "/",     "/dev/null",   "/proc/self/comm", "/no/such/file.xml"};
    for (size_t i = 0; i < sizeof descriptions / sizeof *descriptions; i++)
        expect_refusal(descriptions[i], NULL, "CLAIMS_TOPOLOGY");
    expect_refusal("package:1000 core:1000 pu:1000", NULL, "limit of 16384 CPUs");
    expect_refusal("pu:2(indexes=0,4000000000)", NULL, "limit of 16384 CPUs");
    expect_refusal("core:16000 pu:1", NULL, "limit of 4096");
    expect_refusal("memcache:2 pu:1", NULL, "only in XML");
    static const char *const tilings[] = {"l4", "0", "-2", "2x", "2 2", "99999999999999999999999"};
    for (size_t i = 0; i < sizeof tilings / sizeof *tilings; i++)
        expect_refusal("pu:2", tilings[i], "CLAIMS_TILE");
}

Test(machine, the_first_success_is_kept)
{
    const struct machine *first, *second;
    simulate("nonsense");
    cr_expect_eq(machine_of_process(&first), CLAIM_INVALID);
    simulate("core:3 pu:1");
    cr_assert_eq(machine_of_process(&first), CLAIM_OK);
    simulate("core:4 pu:1");
    cr_assert_eq(machine_of_process(&second), CLAIM_OK);
    cr_expect(first == second && first->core_count == 3);
}

static bool plugin_is_loaded(void)
{
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    cr_assert_not_null(maps);
    for (char line[PATH_MAX]; fgets(line, sizeof line, maps) != NULL;)
        found |= strstr(line, "/hwloc_") != NULL;
    (void)fclose(maps);
    return found;
}

static bool new_topology_has_plugins(void)
{
    hwloc_topology_t topology;
    cr_assert_eq(hwloc_topology_init(&topology), 0);
    bool found = plugin_is_loaded();
    hwloc_topology_destroy(topology);
    return found;
}

Test(machine, hwloc_plugins_are_left_to_the_program)
{
    struct machine *machine = load(NULL, NULL);
    cr_expect_not(plugin_is_loaded());
    machine_free(machine);

    bool installed = new_topology_has_plugins();
    const struct machine *own;
    simulate("");
    cr_assert_eq(machine_of_process(&own), CLAIM_OK);
    cr_expect_eq(new_topology_has_plugins(), installed);
}

Test(machine, the_fingerprint_follows_the_cores_and_not_the_tiles)
{
    uint64_t print = fingerprint("numa:2 core:2 pu:2", NULL);
    cr_expect_eq(print, fingerprint("NUMA:2  Core:2 PU:2", "core"));
    cr_expect_neq(print, fingerprint("numa:2 core:4 pu:1", NULL));
    cr_expect_neq(print, fingerprint("numa:1 core:4 pu:2", NULL));
    cr_expect_neq(print, fingerprint("numa:2(memory=4096) core:2 pu:2", NULL));
}

Test(machine, hwloc_variables_do_not_replace_the_real_one)
{
    uint64_t real = fingerprint(NULL, NULL);
    setenv("HWLOC_SYNTHETIC", "core:77 pu:3", 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    cr_expect_eq(fingerprint(NULL, NULL), real);
    setenv("HWLOC_COMPONENTS", "synthetic,stop", 1);
    cr_expect_eq(fingerprint(" ", NULL), real);
    cr_expect_not_null(getenv("HWLOC_SYNTHETIC"), "the program's environment has changed");
}
