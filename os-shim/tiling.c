#include "os-shim/tiling.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* A tile is the cores under one object of `level`, up to `size` of them. */
struct tiling {
    hwloc_obj_type_t level;
    unsigned size;
};

static claim_status parse(const char *text, struct tiling *out)
{
    static const struct {
        const char *name;
        struct tiling tiling;
    } names[] = {
        {"", {HWLOC_OBJ_NUMANODE, CLAIM_ALL}},       {"numa", {HWLOC_OBJ_NUMANODE, CLAIM_ALL}},
        {"package", {HWLOC_OBJ_PACKAGE, CLAIM_ALL}}, {"l3", {HWLOC_OBJ_L3CACHE, CLAIM_ALL}},
        {"l2", {HWLOC_OBJ_L2CACHE, CLAIM_ALL}},      {"core", {HWLOC_OBJ_NUMANODE, 1}},
        {"machine", {HWLOC_OBJ_MACHINE, CLAIM_ALL}},
    };
    static const char blanks[] = " \t\r\n";
    const char *word = text + strspn(text, blanks);
    size_t length = strcspn(word, blanks);
    if (word[length + strspn(word + length, blanks)] == '\0') {
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            if (strlen(names[i].name) == length && strncasecmp(word, names[i].name, length) == 0) {
                *out = names[i].tiling;
                return CLAIM_OK;
            }
        }
        unsigned long size = strtoul(word, NULL, 10);
        if (strspn(word, "0123456789") == length && size >= 1 && size <= MACHINE_MAX_CPUS) {
            *out = (struct tiling){HWLOC_OBJ_NUMANODE, (unsigned)size};
            return CLAIM_OK;
        }
    }
    return FAIL(CLAIM_INVALID,
                "CLAIMS_TILE is \"%.100s\", but must be numa, machine, package, l3, l2, core or a "
                "number of cores from 1 to %d",
                text, MACHINE_MAX_CPUS);
}

/* Groups below node_count are the nodes, which take the cores that have no object of `level`. */
static unsigned group_of(const struct machine *machine, unsigned core, hwloc_obj_type_t level)
{
    hwloc_obj_t above = hwloc_get_obj_covering_cpuset(machine->topology, machine->cores[core].cpus);
    while (above != NULL && above->type != level)
        above = above->parent;
    return above != NULL ? machine->node_count + above->logical_index : machine->cores[core].node;
}

static claim_status number_tiles(struct machine *machine, struct tiling tiling)
{
    int objects = hwloc_get_nbobjs_by_type(machine->topology, tiling.level);
    size_t group_count = machine->node_count + (objects < 0 ? MACHINE_MAX_CPUS : (size_t)objects);
    struct group {
        unsigned tile, room;
    } *groups = calloc(group_count, sizeof *groups);
    if (groups == NULL)
        return FAIL_NO_MEMORY("the machine's tiles");
    for (unsigned core = 0; core < machine->core_count; core++) {
        struct group *group =
            &groups[tiling.level == HWLOC_OBJ_NUMANODE ? machine->cores[core].node
                                                       : group_of(machine, core, tiling.level)];
        if (group->room == 0)
            *group = (struct group){machine->tile_count++, tiling.size};
        group->room--;
        machine->cores[core].tile = group->tile;
    }
    free(groups);
    return CLAIM_OK;
}

claim_status tiling_list_cores(struct machine *machine)
{
    struct machine_tile *tiles =
        calloc(1, machine->tile_count * sizeof *tiles + machine->core_count * sizeof(unsigned));
    if (tiles == NULL)
        return FAIL_NO_MEMORY("the machine's tiles");
    machine->tiles = tiles;
    unsigned *lists = (unsigned *)(tiles + machine->tile_count);

    /* A counting sort: each list starts at its end, and is filled backwards. */
    for (unsigned core = 0; core < machine->core_count; core++)
        tiles[machine->cores[core].tile].core_count++;
    for (unsigned tile = 0, end = 0; tile < machine->tile_count; tile++) {
        end += tiles[tile].core_count;
        tiles[tile].cores = lists + end;
    }
    for (unsigned core = machine->core_count; core-- > 0;) {
        struct machine_tile *tile = &tiles[machine->cores[core].tile];
        lists[--tile->cores - lists] = core;
        tile->node = machine->cores[core].node;
    }
    return CLAIM_OK;
}

claim_status tiling_apply(struct machine *machine, const char *text)
{
    struct tiling tiling;
    claim_status status = parse(text != NULL ? text : "", &tiling);
    if (status == CLAIM_OK)
        status = number_tiles(machine, tiling);
    return status == CLAIM_OK ? tiling_list_cores(machine) : status;
}
