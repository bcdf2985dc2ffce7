#include "reference.h"

#include <claims/part.h>
#include <math.h>
#include <stdlib.h>

static double *cell_like(const struct grid *grid, const struct grid *walked, size_t position,
                         const size_t skip[PFB_AXES])
{
    size_t index[PFB_AXES];
    for (size_t axis = 0; axis < PFB_AXES; position /= walked->shape[axis++])
        index[axis] = position % walked->shape[axis] + skip[axis];
    return grid_at(grid, index[0], index[1], index[2], index[3]);
}

static const size_t NO_SKIP[PFB_AXES] = {0};

static double join(pfb_reduction op, double kept, double next)
{
    if (op == PFB_SUM || op == PFB_MEAN)
        return kept + next;
    return op == PFB_LAST || isnan(next) || (op == PFB_MIN ? next < kept : next > kept) ? next
                                                                                        : kept;
}

static double operate(double a, pfb_operator op, double b)
{
    if (op == PFB_FILL)
        return a == PFB_NO_DATA ? b : a;
    if (op == PFB_MASK || op == PFB_MASK_TO_ZERO)
        return b > 0 ? a : op == PFB_MASK ? PFB_NO_DATA : 0;
    const double results[] = {a + b, a - b, a * b, a / b, join(PFB_MIN, a, b), join(PFB_MAX, a, b),
                              a >= b};
    return a == PFB_NO_DATA || b == PFB_NO_DATA ? PFB_NO_DATA : results[op];
}

struct grid reference_combine(const struct grid *a, pfb_operator op, const struct grid *b)
{
    size_t shape[PFB_AXES];
    for (size_t axis = 0; axis < PFB_AXES; axis++)
        shape[axis] = a->shape[axis] > 1 ? a->shape[axis] : b->shape[axis];
    const struct grid out = grid_create(shape[0], shape[1], shape[2], shape[3]);
    for (size_t i = 0; i < grid_cells(&out); i++)
        out.values[i] =
            operate(*cell_like(a, &out, i, NO_SKIP), op, *cell_like(b, &out, i, NO_SKIP));
    return out;
}

struct grid reference_slice(const struct grid *grid, unsigned axis, size_t begin, size_t end)
{
    struct grid out = *grid;
    size_t skip[PFB_AXES] = {0};
    out.shape[axis] = end - begin;
    skip[axis] = begin;
    out = grid_create(out.shape[0], out.shape[1], out.shape[2], out.shape[3]);
    for (size_t i = 0; i < grid_cells(&out); i++)
        out.values[i] = *cell_like(grid, &out, i, skip);
    return out;
}

static double start_of(pfb_reduction op)
{
    return op == PFB_MIN ? INFINITY : op == PFB_MAX ? -INFINITY : 0;
}

static double along_row(pfb_reduction op, const double *row, size_t length)
{
    double lanes[8];
    for (size_t i = 0; i < 8; i++)
        lanes[i] = start_of(op);
    for (size_t x = 0; x < length; x++)
        if (row[x] != PFB_NO_DATA)
            lanes[x % 8] = join(op, lanes[x % 8], row[x]);
    for (size_t half = 4; half > 0; half /= 2)
        for (size_t i = 0; i < half; i++)
            lanes[i] = join(op, lanes[i], lanes[i + half]);
    return lanes[0];
}

struct grid reference_reduce(const struct grid *grid, pfb_reduction op, unsigned axes)
{
    size_t shape[PFB_AXES];
    for (size_t axis = 0; axis < PFB_AXES; axis++)
        shape[axis] = axes >> axis & 1 ? 1 : grid->shape[axis];
    const struct grid out = grid_create(shape[0], shape[1], shape[2], shape[3]);
    const struct grid counts = grid_create(shape[0], shape[1], shape[2], shape[3]);
    for (size_t i = 0; i < grid_cells(&out); i++)
        out.values[i] = start_of(op);
    for (size_t i = 0; i < grid_cells(grid); i++) {
        double *kept = cell_like(&out, grid, i, NO_SKIP);
        const bool present = grid->values[i] != PFB_NO_DATA, along_x = axes >> PFB_X & 1;
        counts.values[kept - out.values] += present;
        if (along_x && i % grid->shape[PFB_X] == 0)
            *kept = join(op, *kept, along_row(op, &grid->values[i], grid->shape[PFB_X]));
        else if (!along_x && present)
            *kept = join(op, *kept, grid->values[i]);
    }
    for (size_t i = 0; i < grid_cells(&out); i++)
        if (counts.values[i] == 0)
            out.values[i] = PFB_NO_DATA;
        else if (op == PFB_MEAN)
            out.values[i] /= counts.values[i];
    free(counts.values);
    return out;
}

pfb_summary reference_summary(const struct grid *grid)
{
    pfb_summary summary = {.min = INFINITY, .max = -INFINITY};
    claim_total total = {0};
    for (size_t i = 0; i < grid_cells(grid); i++) {
        if (i % grid->shape[PFB_X] == 0)
            claim_total_add(&total, &(double){along_row(PFB_SUM, &grid->values[i], grid->shape[0])},
                            1);
        if (grid->values[i] == PFB_NO_DATA)
            continue;
        summary.min = join(PFB_MIN, summary.min, grid->values[i]);
        summary.max = join(PFB_MAX, summary.max, grid->values[i]);
        summary.count++;
    }
    summary.sum = claim_total_value(&total);
    summary.mean = summary.sum / (double)summary.count;
    summary.missing = grid_cells(grid) - summary.count;
    if (summary.count == 0)
        summary.min = summary.max = NAN;
    return summary;
}
