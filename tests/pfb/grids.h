/* Grids in memory, with a plain reader and writer that share no code with the library. */
#pragma once

#include "claims-pfb.h"

/* Missing cells hold PFB_NO_DATA. */
struct grid {
    size_t shape[PFB_AXES];
    double *values;
};

struct piece {
    int32_t first[3], count[3];
};

struct bytes {
    unsigned char *data;
    size_t size;
};

size_t grid_cells(const struct grid *grid);
struct grid grid_create(size_t nx, size_t ny, size_t nz, size_t nt);

/* Values of many magnitudes, so that any change in the order of adding shows. */
struct grid grid_random(const size_t shape[PFB_AXES], unsigned percent_missing, uint64_t *seed);

/* An axis of one cell repeats. */
double *grid_at(const struct grid *grid, size_t x, size_t y, size_t z, size_t t);

/* ParFlow's split. Along `face_axis`, unless that is -1, neighbours share a layer of cells. */
size_t split_regularly(const size_t *shape, const size_t split[3], int face_axis,
                       struct piece *pieces);

/* A cell that a later piece holds too is written wrongly, as only the later one counts. */
struct bytes pfb_bytes(const struct grid *grid, size_t step, const struct piece *pieces,
                       size_t count);

/* False unless the bytes are a sound PFB of at most `most_cells`. */
bool grid_parse(struct bytes bytes, size_t most_cells, struct grid *grid);

void put_int(unsigned char *at, int32_t value);
