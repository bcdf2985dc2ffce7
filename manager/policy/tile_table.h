/* The cores of each tile, in a form that meets a set of cores in a word or two. */
#pragma once

#include "manager/policy/core_set.h"
#include "os-shim/machine.h"

/* Cores of one tile that share a word and a NUMA node. */
struct tile_part {
    core_word cores;
    unsigned word, node;
};

struct tile_table {
    unsigned tile_count;
    unsigned *starts; /* tile t is parts[starts[t]] up to parts[starts[t + 1]] */
    struct tile_part *parts;
    unsigned tile_of[]; /* by core */
};

/* `tile_of` is copied; NULL stands for the machine's own tiles. NULL if there is no memory. */
struct tile_table *tile_table_create(const struct machine *machine, const unsigned *tile_of);
void tile_table_free(struct tile_table *table);

static inline const struct tile_part *tile_begin(const struct tile_table *table, unsigned tile)
{
    return &table->parts[table->starts[tile]];
}

static inline const struct tile_part *tile_end(const struct tile_table *table, unsigned tile)
{
    return tile_begin(table, tile + 1);
}

static inline bool tile_meets(const struct tile_table *table, unsigned tile, const core_word *set)
{
    for (const struct tile_part *p = tile_begin(table, tile); p < tile_end(table, tile); p++)
        if (p->cores & set[p->word])
            return true;
    return false;
}

static inline void tile_add_to(const struct tile_table *table, unsigned tile, core_word *set)
{
    for (const struct tile_part *p = tile_begin(table, tile); p < tile_end(table, tile); p++)
        set[p->word] |= p->cores;
}
