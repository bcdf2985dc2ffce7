/* The equation on one grid, and the rows of a field on it. Plain memory: no Claims here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* (4 + shift) u - (sum of the four neighbours) = source, on size x size points, with u = 0 on the
 * boundary.
 *
 * Coarse point i lies on fine point 2i + 1. Halving an even size thus leaves the last row and
 * column nearer to the boundary than one spacing: `gap` says how near, in (0, 1]. */
struct heat_grid {
    ptrdiff_t size;
    double shift;
    double gap;
};

static inline struct heat_grid grid_coarsen(struct heat_grid fine)
{
    double gap = fine.size % 2 ? 1 + fine.gap : fine.gap;
    return (struct heat_grid){.size = fine.size / 2, .shift = 4 * fine.shift, .gap = gap / 2};
}

/* The diagonal in one row, for the last column or for the others. */
static inline double grid_diagonal(const struct heat_grid *grid, ptrdiff_t row, bool last_column)
{
    int near_edges = (row == grid->size - 1) + last_column;
    return 4 + grid->shift + near_edges * (1 / grid->gap - 1);
}

/* The weight of a coarse point in the even row or column `index` beside it. */
static inline double grid_coarse_weight(const struct heat_grid *grid, ptrdiff_t index)
{
    return index == grid->size - 1 ? grid->gap / (1 + grid->gap) : 0.5;
}

/* The rows [begin, end) of a square field, and access to some on either side. */
struct strip {
    double *rows; /* Row `begin`. */
    ptrdiff_t begin, end, size;
    /* If the rows on either side have been set aside: the copy, at row `end`. Rows before `begin`
     * lie just before it. */
    const double *aside;
};

static inline bool strip_owns(const struct strip *strip, ptrdiff_t row)
{
    return row >= strip->begin && row < strip->end;
}

static inline double *strip_row(const struct strip *strip, ptrdiff_t row)
{
    return strip->rows + (row - strip->begin) * strip->size;
}

/* The same for reading, whatever the neighbours have written since. */
static inline const double *strip_read(const struct strip *strip, ptrdiff_t row)
{
    if (!strip->aside || strip_owns(strip, row))
        return strip_row(strip, row);
    return strip->aside + (row - (row < strip->begin ? strip->begin : strip->end)) * strip->size;
}

/* The nearest of 0 ... size. */
static inline ptrdiff_t clamp_row(ptrdiff_t row, ptrdiff_t size)
{
    return row < 0 ? 0 : row > size ? size : row;
}
