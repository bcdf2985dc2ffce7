/* The loops over cells. They are compiled for several instruction sets, and all give the same bits.
 *
 * Kernels swap bytes and find missing cells as they load, so a file's cells are touched once. They
 * work in whole vectors: every array needs ROW_LANES cells of slack on either side. */
#pragma once

#include "../base/box.h"

/* Cell x of a row goes to lane x % ROW_LANES. That fixes the order of adding wherever the row is
 * cut into blocks, and still fills a vector. */
enum { ROW_LANES = 8 };

/* A missing cell among computed ones. It is a NaN, and computed NaNs are stored as another. */
#define GAP UINT64_MAX

struct cells {
    const double *values;
    uint64_t gap; /* how a missing cell is stored */
    bool swapped;
};

static inline struct cells computed(const double *values)
{
    return (struct cells){values, GAP, false};
}

static inline struct cells cells_from(struct cells cells, size_t first)
{
    cells.values += first;
    return cells;
}

/* Pieces of rows, packed. They are cells [first, first + width) of rows that are `length` long. */
struct cell_rows {
    struct cells cells;
    size_t count, first, width, length;
};

static inline struct cell_rows rows_of(struct cells cells, const struct cell_box *block,
                                       size_t length)
{
    return (struct cell_rows){cells, block->count[PFB_Y] * block->count[PFB_Z], block->first[PFB_X],
                              block->count[PFB_X], length};
}

/* For fold_across(), the place of the mean is taken by adding 1 for each gap. */
#define COUNT_GAPS PFB_MEAN

struct extremes {
    double min, max; /* infinite with no cell */
    uint64_t missing;
};

struct kernels {
    /* In place, turn stored cells into computed ones, with gaps for the `missing` values. */
    void (*decode)(double *values, size_t count, bool swapped, const double *missing,
                   size_t missing_count);
    /* Returns the number of gaps, which become `fill`. */
    uint64_t (*encode)(double *to, struct cells from, size_t count, double fill, bool swapped);

    void (*combine)(pfb_operator op, double *to, struct cells a, struct cells b, size_t count);
    /* The inputs are pressure, saturation, porosity and specific storage. */
    void (*storage)(double *to, const struct cells inputs[4], double volume, size_t count);
    /* Take in the next layer: `head` follows until a cell has been unsaturated. */
    void (*rise)(double *head, double *stopped, struct cells heads, struct cells saturation,
                 size_t count);

    /* The folds take any reduction but the mean, and return whether they have met a gap. */

    /* Fold row r into the cells from into[r * stride] on; and the same for `layers` - 1 more sets
     * of rows that follow them. Unless there is one set, no two rows go to the same cells. */
    bool (*fold_across)(pfb_reduction op, double *into, size_t stride, const struct cell_rows *rows,
                        size_t layers);
    /* Fold each row along itself. `lanes` has ROW_LANES cells a row, and carries them from piece to
     * piece. The last piece leaves the result of row r in lanes[r]. */
    bool (*fold_along)(pfb_reduction op, double *lanes, const struct cell_rows *rows);

    struct extremes (*extremes)(struct cells cells, size_t count);
    uint64_t (*count_gaps)(struct cells cells, size_t count);
};

extern const struct kernels kernels_plain, kernels_avx2, kernels_avx512;

/* The fastest that this processor runs. */
static inline const struct kernels *kernels_best(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        return &kernels_avx512;
    if (__builtin_cpu_supports("avx2"))
        return &kernels_avx2;
#endif
    return &kernels_plain;
}

static inline double identity_of(pfb_reduction op)
{
    return op == PFB_MIN ? __builtin_inf() : op == PFB_MAX ? -__builtin_inf() : 0;
}

/* As the kernels fold two values. */
static inline double fold_pair(pfb_reduction op, double kept, double next)
{
    if (op != PFB_MIN && op != PFB_MAX)
        return kept + next;
    return (op == PFB_MIN ? next < kept : next > kept) || __builtin_isnan(next) ? next : kept;
}
