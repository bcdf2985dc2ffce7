#include "pass.h"

#include <stdlib.h>
#include <string.h>

enum {
    LINE = 8,  /* Doubles in a cache line. */
    LANES = 4, /* Doubles in a vector. AVX-512 gains nothing over two of these. */
    /* From the row just loaded to the one above the row whose residual is due. */
    WINDOW = PASS_HALF_SWEEPS + 3,
    SCRATCH_ROWS = 2 * WINDOW + 3,
};

typedef double vector __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias));
#define AT(pointer) (*(const vector *)(pointer))

/* A row with its even and odd columns apart, so that each colour is contiguous. Both halves lie
 * between zeroes, which stand for the boundary and fill the last vector. */
struct grid_row {
    double *half[2];
};

/* The rows in flight: row i of the grid is in slot i % WINDOW. */
struct row_window {
    const struct grid_pass *pass;
    ptrdiff_t begin, end; /* Rows outside count as zero; the error never reaches own rows. */
    ptrdiff_t count[2];   /* Of even and of odd columns. */
    double over_relaxation, over_correction;
    struct grid_row solution[WINDOW], source[WINDOW];
    struct grid_row zero, residual;
    double *blend; /* A coarse row's worth, on its way between the grids. */
};

static bool in_window(const struct row_window *w, ptrdiff_t i)
{
    return i >= w->begin && i < w->end;
}

static const struct grid_row *solution_row(const struct row_window *w, ptrdiff_t i)
{
    return in_window(w, i) ? &w->solution[i % WINDOW] : &w->zero;
}

static const struct grid_row *source_row(const struct row_window *w, ptrdiff_t i)
{
    return in_window(w, i) ? &w->source[i % WINDOW] : &w->zero;
}

static const double *coarse_row(const struct row_window *w, ptrdiff_t i)
{
    return i >= 0 && i < w->count[1] ? strip_read(&w->pass->coarse, i) : w->zero.half[0];
}

/* Point k of one half of row i lies between elements k and k + 1 of this. */
static const double *beside(const struct row_window *w, ptrdiff_t i, int parity)
{
    return solution_row(w, i)->half[!parity] - !parity;
}

static void load(const struct grid_row *row, const struct strip *strip, ptrdiff_t i)
{
    const double *from = strip_read(strip, i);
    double *even = row->half[0];
    double *odd = row->half[1];
    ptrdiff_t pairs = strip->size / 2;
#pragma omp simd
    for (ptrdiff_t k = 0; k < pairs; k++) {
        even[k] = from[2 * k];
        odd[k] = from[2 * k + 1];
    }
    if (strip->size % 2)
        even[pairs] = from[2 * pairs];
}

static void store(const struct grid_row *row, const struct strip *strip, ptrdiff_t i)
{
    double *into = strip_row(strip, i);
    const double *even = row->half[0];
    const double *odd = row->half[1];
    ptrdiff_t pairs = strip->size / 2;
#pragma omp simd
    for (ptrdiff_t k = 0; k < pairs; k++) {
        into[2 * k] = even[k];
        into[2 * k + 1] = odd[k];
    }
    if (strip->size % 2)
        into[2 * pairs] = even[pairs];
}

/* Add the coarse field to row i, interpolated bilinearly. */
static void add_correction(const struct row_window *w, ptrdiff_t i)
{
    const struct heat_grid *grid = &w->pass->grid;
    /* For an odd row these are the same. */
    const double *up = coarse_row(w, (i + 1) / 2 - 1);
    const double *down = coarse_row(w, i / 2);
    double weight = w->over_correction * (i % 2 ? 0.5 : grid_coarse_weight(grid, i));
    double *blend = w->blend;
    double *even = solution_row(w, i)->half[0];
    double *odd = solution_row(w, i)->half[1];
    ptrdiff_t count = w->count[1];
#pragma omp simd
    for (ptrdiff_t k = 0; k < count; k++)
        blend[k] = weight * (up[k] + down[k]);
#pragma omp simd
    for (ptrdiff_t k = 0; k < count; k++) {
        even[k] += 0.5 * (blend[k - 1] + blend[k]);
        odd[k] += blend[k];
    }
    if (grid->size % 2)
        even[count] += grid_coarse_weight(grid, grid->size - 1) * blend[count - 1];
}

/* Add w->residual, which is row i, to the coarse rows beside it: the transpose of interpolation.
 * Rows come in rising order, so the row above a coarse row is the one to start it. */
static void restrict_residual(const struct row_window *w, ptrdiff_t i)
{
    const struct heat_grid *grid = &w->pass->grid;
    const struct strip *coarse = &w->pass->coarse;
    double *even = w->residual.half[0];
    const double *odd = w->residual.half[1];
    double weight = i % 2 ? 1 : grid_coarse_weight(grid, i);
    double *blend = w->blend;
    ptrdiff_t count = w->count[1];
    if (grid->size % 2)
        even[count] *= 2 * grid_coarse_weight(grid, grid->size - 1);
#pragma omp simd
    for (ptrdiff_t k = 0; k < count; k++)
        blend[k] = weight * (odd[k] + 0.5 * (even[k] + even[k + 1]));

    ptrdiff_t started = (i + 1) / 2 - 1;
    if (strip_owns(coarse, started)) {
        double *into = strip_row(coarse, started);
#pragma omp simd
        for (ptrdiff_t k = 0; k < count; k++)
            into[k] += blend[k];
    }
    if (i % 2 == 0 && strip_owns(coarse, i / 2))
        memcpy(strip_row(coarse, i / 2), blend, (size_t)count * sizeof(double));
}

static void enter(const struct row_window *w, ptrdiff_t i)
{
    const struct grid_pass *pass = w->pass;
    const struct grid_row *row = solution_row(w, i);
    load(source_row(w, i), &pass->source, i);
    if (pass->kind == PASS_BEGIN_FROM_GUESS || pass->kind == PASS_CONTINUE)
        load(row, &pass->solution, i);
    else
        for (int parity = 0; parity < 2; parity++)
            memset(row->half[parity], 0, (size_t)w->count[parity] * sizeof(double));
    if (pass->kind == PASS_CORRECT || pass->kind == PASS_CONTINUE)
        add_correction(w, i);
}

/* The half rows that the half sweeps work on, from the front upwards. */
struct stages {
    double *centre[PASS_HALF_SWEEPS + 2]; /* With the one below and the one above them. */
    const double *source[PASS_HALF_SWEEPS];
    const double *beside[PASS_HALF_SWEEPS];
};

/* A point becomes keep * itself + take * what flows in. Outside the window both are zero. */
struct weights {
    vector keep, take;
};

/* Take `width` vectors of columns, from k on, through all half sweeps. */
static void relax(const struct stages *s, const struct weights *weights, ptrdiff_t k, int width)
{
    vector down[LINE / LANES];
    vector centre[LINE / LANES];
    for (ptrdiff_t v = 0; v < width; v++) {
        down[v] = AT(s->centre[0] + k + v * LANES);
        centre[v] = AT(s->centre[1] + k + v * LANES);
    }
#pragma GCC unroll 8
    for (int n = 0; n < PASS_HALF_SWEEPS; n++) {
        vector keep = weights[n].keep;
        vector take = weights[n].take;
        const double *source = s->source[n];
        const double *sides = s->beside[n];
        const double *above = s->centre[n + 2];
        double *result = s->centre[n + 1];
        for (ptrdiff_t v = 0; v < width; v++) {
            ptrdiff_t at = k + v * LANES;
            vector up = AT(above + at);
            vector inflow = AT(source + at) + up + (AT(sides + at) + AT(sides + at + 1)) + down[v];
            down[v] = keep * centre[v] + take * inflow;
            *(vector *)(result + at) = down[v];
            centre[v] = up;
        }
    }
}

/* The weights in one half of row i: for its last vector, and for the others. */
static void weigh(const struct row_window *w, ptrdiff_t i, int parity, struct weights *inner,
                  struct weights *edge)
{
    const struct heat_grid *grid = &w->pass->grid;
    *inner = *edge = (struct weights){{0}, {0}};
    if (!in_window(w, i) || w->count[parity] == 0)
        return;
    double keep = 1 - w->over_relaxation;
    double take = w->over_relaxation / grid_diagonal(grid, i, false);
    inner->keep += keep;
    inner->take += take;
    ptrdiff_t last = (w->count[parity] - 1) % LANES;
    for (ptrdiff_t lane = 0; lane <= last; lane++) {
        edge->keep[lane] = keep;
        edge->take[lane] = take;
    }
    if (grid->size % 2 != parity)
        edge->take[last] = w->over_relaxation / grid_diagonal(grid, i, true);
}

/* Give each row behind the front its next half sweep.
 *
 * Both the row and the colour alternate, so all meet the columns of one parity, and those do not
 * depend on each other. That lets a few columns go through all half sweeps in registers. */
static void smooth(const struct row_window *w, ptrdiff_t front)
{
    int parity = (int)(front % 2);
    struct stages stages;
    struct weights inner[PASS_HALF_SWEEPS];
    struct weights edge[PASS_HALF_SWEEPS];
    for (int n = 0; n < PASS_HALF_SWEEPS + 2; n++)
        stages.centre[n] = solution_row(w, front - n)->half[parity];
    for (int n = 0; n < PASS_HALF_SWEEPS; n++) {
        stages.source[n] = source_row(w, front - 1 - n)->half[parity];
        stages.beside[n] = beside(w, front - 1 - n, parity);
        weigh(w, front - 1 - n, parity, &inner[n], &edge[n]);
    }

    /* Smoothing would leave the memory idle, so it fetches what the next row will load. */
    ptrdiff_t next = in_window(w, front + 1) ? front + 1 : w->end - 1;
    const double *source = strip_read(&w->pass->source, next);
    const double *solution = strip_read(&w->pass->solution, next);
    const double *coarse = coarse_row(w, next / 2);
    ptrdiff_t k = 0;
    for (; k + LINE < w->count[parity]; k += LINE) {
        for (ptrdiff_t line = 2 * k; line < 2 * (k + LINE); line += LINE) {
            __builtin_prefetch(source + line, 0, 2);
            __builtin_prefetch(solution + line, 0, 2);
        }
        __builtin_prefetch(coarse + k, 0, 2);
        relax(&stages, inner, k, LINE / LANES);
    }
    for (; k + LANES < w->count[parity]; k += LANES)
        relax(&stages, inner, k, 1);
    relax(&stages, edge, k, 1);
}

static void find_residual(const struct row_window *w, ptrdiff_t i, int parity)
{
    const struct heat_grid *grid = &w->pass->grid;
    const double *source = source_row(w, i)->half[parity];
    const double *up = solution_row(w, i - 1)->half[parity];
    const double *centre = solution_row(w, i)->half[parity];
    const double *down = solution_row(w, i + 1)->half[parity];
    const double *sides = beside(w, i, parity);
    double *residual = w->residual.half[parity];
    double diagonal = 4 + grid->shift; /* The finest grid has no near edge. */
    ptrdiff_t count = w->count[parity];
#pragma omp simd
    for (ptrdiff_t k = 0; k < count; k++)
        residual[k] =
            source[k] + ((up[k] + down[k]) + (sides[k] + sides[k + 1]) - diagonal * centre[k]);
}

static double sum_of_squares(const struct row_window *w, const struct grid_row *row)
{
    vector even = {0};
    vector odd = {0};
    for (ptrdiff_t k = 0; k < w->count[0]; k += LANES) {
        even += AT(row->half[0] + k) * AT(row->half[0] + k);
        odd += AT(row->half[1] + k) * AT(row->half[1] + k);
    }
    double sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += even[lane] + odd[lane];
    return sum;
}

/* Row i and its neighbours have had all their sweeps. */
static void leave(const struct row_window *w, ptrdiff_t i)
{
    const struct grid_pass *pass = w->pass;
    bool own = strip_owns(&pass->solution, i);
    if (own)
        store(solution_row(w, i), &pass->solution, i);
    if (pass->kind == PASS_CORRECT)
        return;
    find_residual(w, i, 0);
    find_residual(w, i, 1);
    if (own) {
        struct row_norms *norms = &pass->norms[i - pass->solution.begin];
        norms->residual = sum_of_squares(w, &w->residual);
        if (pass->kind != PASS_CONTINUE)
            norms->source = sum_of_squares(w, source_row(w, i));
    }
    restrict_residual(w, i);
}

static ptrdiff_t half_stride(struct heat_grid grid)
{
    return (grid.size / 2 / LINE + 2) * LINE;
}

double *pass_scratch(struct heat_grid grid)
{
    size_t length = (size_t)(LINE + half_stride(grid) * 2 * SCRATCH_ROWS);
    return aligned_alloc(LINE * sizeof(double), length * sizeof(double));
}

static struct grid_row take_row(double **next, ptrdiff_t stride)
{
    struct grid_row row = {{*next, *next + stride}};
    *next += 2 * stride;
    return row;
}

static void window_init(struct row_window *w, const struct grid_pass *pass)
{
    ptrdiff_t size = pass->grid.size;
    /* Bilinear interpolation falls a little short on each level. Overshooting both in it and in
     * the sweeps saves two cycles in seven, but only while diffusion outweighs the shift. */
    double diffusion = 1 / (1 + 10 * pass->grid.shift);
    *w = (struct row_window){
        .pass = pass,
        .begin = clamp_row(pass->source.begin - PASS_REACH, size),
        .end = clamp_row(pass->source.end + PASS_REACH, size),
        .count = {size - size / 2, size / 2},
        .over_relaxation = 1 + 0.27 * diffusion,
        .over_correction = 1 + 0.007 * diffusion * diffusion,
    };
    ptrdiff_t stride = half_stride(pass->grid);
    double *next = pass->scratch + LINE;
    w->zero = take_row(&next, stride);
    w->residual = take_row(&next, stride);
    w->blend = take_row(&next, stride).half[0];
    for (int slot = 0; slot < WINDOW && pass->kind != PASS_RESTRICT; slot++) {
        w->solution[slot] = take_row(&next, stride);
        w->source[slot] = take_row(&next, stride);
    }
    memset(pass->scratch, 0, (size_t)(next - pass->scratch) * sizeof(double));
}

static void run(const struct grid_pass *pass)
{
    struct row_window w;
    window_init(&w, pass);
    if (pass->kind == PASS_RESTRICT) {
        for (ptrdiff_t i = 2 * pass->coarse.begin; i <= 2 * pass->coarse.end && i < w.end; i++) {
            load(&w.residual, &pass->source, i);
            restrict_residual(&w, i);
        }
        return;
    }
    for (ptrdiff_t front = w.begin; front <= w.end + PASS_HALF_SWEEPS; front++) {
        ptrdiff_t done = front - PASS_HALF_SWEEPS - 1;
        if (in_window(&w, front))
            enter(&w, front);
        smooth(&w, front);
        if (in_window(&w, done))
            leave(&w, done);
    }
}

#ifdef __x86_64__
/* All of the above, compiled once more. */
__attribute__((target("avx2"), flatten)) static void run_avx2(const struct grid_pass *pass)
{
    run(pass);
}
#endif

void pass_run(const struct grid_pass *pass)
{
#ifdef __x86_64__
    if (!pass->baseline_only && __builtin_cpu_supports("avx2")) {
        run_avx2(pass);
        return;
    }
#endif
    run(pass);
}
