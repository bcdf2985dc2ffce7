#include "manager/policy/tile_table.h"

#include <stdlib.h>

/* Walks the cores, and advances next[t] for each part of tile t. Writes the parts if given any. */
static void split_tiles(const struct machine *machine, const unsigned *tile_of, unsigned *next,
                        struct tile_part *parts)
{
    for (unsigned core = 0; core < machine->core_count; core++) {
        unsigned tile = tile_of[core], node = machine->cores[core].node;
        if (core % WORD_BITS == 0 || tile != tile_of[core - 1] ||
            node != machine->cores[core - 1].node)
            next[tile]++;
        if (!parts)
            continue;
        struct tile_part *part = &parts[next[tile] - 1];
        part->word = core / WORD_BITS;
        part->node = node;
        set_add(&part->cores, core % WORD_BITS);
    }
}

struct tile_table *tile_table_create(const struct machine *machine, const unsigned *tile_of)
{
    size_t cores = machine->core_count;
    struct tile_table *table = calloc(1, sizeof *table + (2 * cores + 2) * sizeof(unsigned));
    if (!table)
        return NULL;
    table->starts = table->tile_of + cores;
    for (size_t core = 0; core < cores; core++) {
        table->tile_of[core] = tile_of ? tile_of[core] : machine->cores[core].tile;
        table->tile_count = larger(table->tile_count, table->tile_of[core] + 1);
    }
    /* A counting sort: filling moves each tile's start to the next tile's, one slot down. */
    split_tiles(machine, table->tile_of, table->starts + 2, NULL);
    for (size_t slot = 2; slot < cores + 2; slot++)
        table->starts[slot] += table->starts[slot - 1];
    table->parts = calloc(table->starts[cores + 1], sizeof *table->parts);
    if (!table->parts) {
        free(table);
        return NULL;
    }
    split_tiles(machine, table->tile_of, table->starts + 1, table->parts);
    return table;
}

void tile_table_free(struct tile_table *table)
{
    if (!table)
        return;
    free(table->parts);
    free(table);
}
