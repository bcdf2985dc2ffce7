/* Boxes of cells. In memory x varies fastest, then y, z and t. */
#pragma once

#include "../../claims-pfb.h"

#include <math.h>

struct cell_box {
    size_t first[PFB_AXES];
    size_t count[PFB_AXES];
};

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t a, size_t b)
{
    return (a + b - 1) / b;
}

/* Tools pass cell sizes through floats, and through text of six digits. */
static const double SIZE_TOLERANCE = 1e-5;

static inline bool sizes_agree(double a, double b)
{
    return fabs(a - b) <= SIZE_TOLERANCE * fabs(a) || (isnan(a) && isnan(b)) || a == b;
}

static inline char axis_name(unsigned axis)
{
    return "xyzt"[axis];
}

static inline bool has_axis(unsigned axes, unsigned axis)
{
    return (axes >> axis & 1) != 0;
}

static inline size_t cells_in(const size_t count[PFB_AXES])
{
    return count[PFB_X] * count[PFB_Y] * count[PFB_Z] * count[PFB_T];
}

static inline size_t box_end(const struct cell_box *box, unsigned axis)
{
    return box->first[axis] + box->count[axis];
}

/* What a field of `shape` contributes to `box`: along an axis of one cell, that cell. */
static inline struct cell_box box_within(struct cell_box box, const size_t shape[PFB_AXES])
{
    for (unsigned axis = 0; axis < PFB_AXES; axis++)
        if (shape[axis] == 1) {
            box.first[axis] = 0;
            box.count[axis] = 1;
        }
    return box;
}

/* Where the row (y, z) of `part` starts among the cells of `whole`, whose lone cells repeat. */
static inline size_t box_row(const struct cell_box *whole, const struct cell_box *part, size_t y,
                             size_t z)
{
    const size_t within[PFB_AXES] = {0, y, z, 0};
    size_t position = 0;
    for (unsigned axis = PFB_AXES; axis-- > 0;)
        if (whole->count[axis] > 1)
            position = position * whole->count[axis] + part->first[axis] + within[axis] -
                       whole->first[axis];
    return position;
}

/* How many rows of a layer of `part` follow each other among the cells of `whole`. */
static inline size_t box_rows_in_run(const struct cell_box *whole, const struct cell_box *part)
{
    const bool packed = whole->count[PFB_X] == part->count[PFB_X] && whole->count[PFB_Y] > 1;
    return packed ? part->count[PFB_Y] : 1;
}
