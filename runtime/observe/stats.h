/* CLAIMS_STATS: how the cores of each tile's place spent their time. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct place_counts {
    int cores, running, waiting; /* the last two count threads */
    uint64_t steals, bytes;
};

/* False without memory. */
bool stats_init(unsigned tile_count);

void stats_add(unsigned tile, const struct place_counts *change);

/* Time in a move of arrays, or else in a change of a claim. */
void stats_add_span(bool is_move, int64_t length_ns);

/* This host's lines, on standard error. */
void stats_print(void);
