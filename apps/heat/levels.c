#include "levels.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* With fewer, a core would spend most of its time on its neighbours' rows. */
    ROWS_PER_CORE = 32,
    ASIDE_ROWS = 2 * PASS_REACH,
};

unsigned grid_cores(struct heat_grid grid)
{
    return grid.size < ROWS_PER_CORE ? 1 : (unsigned)(grid.size / ROWS_PER_CORE);
}

static claim_status create_field(struct heat_grid grid, claim_array finer, claim_array *out)
{
    claim_array_spec spec = {
        .type = CLAIM_F64,
        .dims = 2,
        .shape = {(size_t)grid.size, (size_t)grid.size},
        .halo = {PASS_REACH},
    };
    if (finer.id)
        spec.align = (claim_alignment){.with = finer, .scale = {2, 2}, .offset = {1, 1}};
    return claim_array_create(claim_current(), &spec, out);
}

claim_status levels_create(struct levels *levels, struct heat_grid finest)
{
    *levels = (struct levels){.grid = {finest}};
    claim_status status = create_field(finest, (claim_array){0}, &levels->field[0]);
    if (status == CLAIM_OK)
        status = create_field(finest, (claim_array){0}, &levels->solution);
    claim_array_spec norms = {
        .type = CLAIM_F64,
        .dims = 2,
        .shape = {(size_t)finest.size, sizeof(struct row_norms) / sizeof(double)},
        .align = {.with = levels->solution},
    };
    if (status == CLAIM_OK)
        status = claim_array_create(claim_current(), &norms, &levels->norms);
    while (status == CLAIM_OK) {
        unsigned level = ++levels->bottom;
        levels->grid[level] = grid_coarsen(levels->grid[level - 1]);
        status = create_field(levels->grid[level], levels->field[level - 1], &levels->field[level]);
        if (grid_cores(levels->grid[level]) == 1)
            break;
    }
    return status;
}

static void destroy(claim_array array)
{
    if (array.id)
        claim_array_destroy(array);
}

void levels_destroy(struct levels *levels)
{
    for (unsigned level = levels->bottom + 1; level-- > 0;)
        destroy(levels->field[level]);
    destroy(levels->norms);
    destroy(levels->solution);
    *levels = (struct levels){0};
}

/* A member that has failed computes no more, but still meets the others at every barrier. */
struct level_worker {
    const struct levels *levels;
    double *scratch;
    double *aside; /* ASIDE_ROWS for each of two fields. */
    bool failed;
};

static bool succeeds(struct level_worker *member, claim_status status)
{
    if (status != CLAIM_OK) {
        claim_fail(status, claim_error());
        member->failed = true;
    }
    return status == CLAIM_OK;
}

/* The arrays of one pass. */
enum { SOURCE, SOLUTION, COARSE, NORMS, ARRAYS };

static struct strip strip_of(const claim_part *part, ptrdiff_t begin, ptrdiff_t end, ptrdiff_t size)
{
    double *rows = part->size ? claim_part_row(part, begin - (ptrdiff_t)part->first[0]) : NULL;
    return (struct strip){.rows = rows, .begin = begin, .end = end, .size = size};
}

static struct grid_pass own_pass(const struct level_worker *member, struct level_stage stage,
                                 const claim_part *parts)
{
    struct heat_grid grid = member->levels->grid[stage.level];
    claim_part share = claim_part_share(&parts[SOURCE]);
    ptrdiff_t begin = (ptrdiff_t)share.first[0];
    ptrdiff_t end = begin + (ptrdiff_t)share.count[0];
    if (share.size == 0)
        return (struct grid_pass){0};
    void *norms = stage.level == 0 ? strip_of(&parts[NORMS], begin, end, 0).rows : NULL;
    return (struct grid_pass){
        .kind = stage.kind,
        .grid = grid,
        .source = strip_of(&parts[SOURCE], begin, end, grid.size),
        .solution = strip_of(&parts[SOLUTION], begin, end, grid.size),
        .coarse = strip_of(&parts[COARSE], begin / 2, end / 2, grid.size / 2),
        .norms = norms,
        .scratch = member->scratch,
        .baseline_only = member->levels->baseline_only,
    };
}

/* Copy the rows on either side of a strip, which other members are about to overwrite. */
static void set_aside(struct level_worker *member, struct strip *strip, claim_array array,
                      double *into)
{
    ptrdiff_t size = strip->size;
    ptrdiff_t above = strip->begin - clamp_row(strip->begin - PASS_REACH, size);
    ptrdiff_t below = clamp_row(strip->end + PASS_REACH, size) - strip->end;
    strip->aside = into + above * size;
    if (strip->rows) {
        memcpy(into, strip->rows - above * size, (size_t)(above * size) * sizeof(double));
        memcpy(into + above * size, strip_row(strip, strip->end),
               (size_t)(below * size) * sizeof(double));
    } else if (size > 0) {
        /* A place with a single fine row may have no coarse one, and so no halo. */
        succeeds(member, claim_array_get(array, (size_t)((strip->begin - above) * size),
                                         (size_t)((above + below) * size), into));
    }
}

/* Bring up to date the halos that a pass reads, and wait for the stage before it. */
static void exchange(struct level_worker *member, enum pass_kind kind, const claim_array *arrays)
{
    bool corrects = kind == PASS_CORRECT || kind == PASS_CONTINUE;
    if (corrects)
        claim_barrier(); /* Members without a coarse halo wait in no exchange. */
    /* A correcting pass reuses the source and its halo from the restricting pass. */
    succeeds(member, claim_array_exchange(arrays[corrects ? COARSE : SOURCE]));
    if (kind == PASS_BEGIN_FROM_GUESS || kind == PASS_CONTINUE)
        succeeds(member, claim_array_exchange(arrays[SOLUTION]));
}

/* Passes work in place, so each member copies its neighbours' rows before any member writes. */
static void secure(struct level_worker *member, struct grid_pass *pass, const claim_array *arrays)
{
    enum pass_kind kind = pass->kind;
    double *second = member->aside + ASIDE_ROWS * pass->grid.size;
    if (kind == PASS_CORRECT)
        set_aside(member, &pass->source, arrays[SOURCE], member->aside);
    if (kind == PASS_BEGIN_FROM_GUESS || kind == PASS_CONTINUE)
        set_aside(member, &pass->solution, arrays[SOLUTION], member->aside);
    if (kind == PASS_CONTINUE || !pass->coarse.rows)
        set_aside(member, &pass->coarse, arrays[COARSE], second);
}

static void run_stage(struct level_worker *member, struct level_stage stage)
{
    const struct levels *levels = member->levels;
    const claim_array arrays[ARRAYS] = {
        [SOURCE] = levels->field[stage.level],
        [SOLUTION] = stage.level == 0 ? levels->solution : levels->field[stage.level],
        [COARSE] = levels->field[stage.level + 1],
        [NORMS] = levels->norms,
    };
    exchange(member, stage.kind, arrays);

    claim_part parts[ARRAYS];
    unsigned open = 0;
    while (open < ARRAYS && succeeds(member, claim_array_open(arrays[open], &parts[open])))
        open++;
    bool ready = open == ARRAYS && !member->failed;
    struct grid_pass pass = ready ? own_pass(member, stage, parts) : (struct grid_pass){0};
    bool has_rows = pass.source.rows;
    if (has_rows)
        secure(member, &pass, arrays);
    claim_barrier();
    if (has_rows && !member->failed)
        pass_run(&pass);
    while (open > 0)
        claim_array_close(arrays[--open]);
}

struct level_plan {
    struct levels levels;
    struct level_stage stages[MAX_LEVELS];
    unsigned count;
};

static void run_plan(void *arg)
{
    const struct level_plan *plan = arg;
    struct heat_grid finest = plan->levels.grid[0];
    struct level_worker member = {
        .levels = &plan->levels,
        .scratch = pass_scratch(finest),
        .aside = malloc((size_t)finest.size * 2 * ASIDE_ROWS * sizeof(double)),
    };
    if (!member.scratch || !member.aside) {
        claim_fail(CLAIM_NO_MEMORY, "there is no memory for the solver's working rows");
        member.failed = true;
    }
    for (unsigned i = 0; i < plan->count; i++)
        run_stage(&member, plan->stages[i]);
    free(member.aside);
    free(member.scratch);
}

claim_status levels_run(const struct levels *levels, const struct level_stage *stages,
                        unsigned count)
{
    struct level_plan plan = {.levels = *levels, .count = count};
    memcpy(plan.stages, stages, count * sizeof *stages);
    return claim_team(run_plan, &plan, sizeof plan);
}
