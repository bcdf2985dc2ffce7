#include "fixture.h"
#include "reference.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(pipelines, .init = set_up, .fini = tear_down, .timeout = 120);

static void expect_summary(pfb_summary found, const struct grid *grid)
{
    const pfb_summary wanted = reference_summary(grid);
    const double pairs[][2] = {{found.min, wanted.min},
                               {found.max, wanted.max},
                               {found.sum, wanted.sum},
                               {found.mean, wanted.mean}};
    bool equal = found.count == wanted.count && found.missing == wanted.missing;
    for (size_t i = 0; i < 4; i++)
        equal &= pairs[i][0] == pairs[i][1] || (isnan(pairs[i][0]) && isnan(pairs[i][1]));
    cr_assert(equal, "the sum of %zu cells is %.17g, not %.17g of %zu", (size_t)found.count,
              found.sum, wanted.sum, (size_t)wanted.count);
}

enum { INPUTS = 2, FIELDS = 9, OUTPUTS = 4 };

struct trial {
    uint64_t seed;
    size_t count;
    pfb_field fields[FIELDS];
    struct grid grids[FIELDS];
};

static bool match(const struct grid *a, const struct grid *b)
{
    for (size_t axis = 0; axis < PFB_AXES; axis++)
        if (a->shape[axis] != b->shape[axis] && a->shape[axis] > 1 && b->shape[axis] > 1)
            return false;
    return true;
}

static void add_operation(struct trial *trial)
{
    uint64_t *seed = &trial->seed;
    const size_t a = random_below(seed, trial->count), b = random_below(seed, trial->count);
    const struct grid *grid = &trial->grids[a];
    const uint64_t kind = random_below(seed, 5);
    const unsigned axis = random_below(seed, PFB_AXES);
    const size_t next = trial->count++;
    if (kind < 2 && match(grid, &trial->grids[b])) {
        const pfb_operator op = random_below(seed, PFB_FILL + 1);
        trial->fields[next] = pfb_combine(pipeline, trial->fields[a], op, trial->fields[b]);
        trial->grids[next] = reference_combine(grid, op, &trial->grids[b]);
    } else if (kind == 2) {
        const size_t begin = random_below(seed, grid->shape[axis]);
        const size_t end = begin + 1 + random_below(seed, grid->shape[axis] - begin);
        trial->fields[next] = pfb_slice(pipeline, trial->fields[a], axis, begin, end);
        trial->grids[next] = reference_slice(grid, axis, begin, end);
    } else {
        const unsigned others[] = {0, 0, 1 << PFB_X, 1 << PFB_T};
        const unsigned axes = 1U << axis | others[random_below(seed, 4)];
        const pfb_reduction op = random_below(seed, axes & 1 << PFB_X ? PFB_LAST : PFB_LAST + 1);
        trial->fields[next] = pfb_reduce(pipeline, trial->fields[a], op, axes);
        trial->grids[next] = reference_reduce(grid, op, axes);
    }
}

static void add_inputs(struct trial *trial)
{
    static const size_t shapes[][PFB_AXES] = {{101, 67, 3, 1}, {70, 9, 7, 3}, {9001, 2, 1, 2},
                                              {1, 70, 66, 2},  {5, 3, 2, 4},  {67, 2, 65, 1}};
    uint64_t *seed = &trial->seed;
    size_t shape[PFB_AXES], split[3];
    memcpy(shape, shapes[random_below(seed, sizeof shapes / sizeof *shapes)], sizeof shape);
    for (size_t axis = 0; axis < 3; axis++)
        split[axis] = 1 + random_below(seed, 3);
    const bool split_alike = random_below(seed, 3) > 0;
    for (trial->count = 0; trial->count < INPUTS; trial->count++) {
        struct grid *grid = &trial->grids[trial->count];
        *grid = grid_random(shape, (unsigned[]){0, 1, 60}[random_below(seed, 3)], seed);
        trial->fields[trial->count] =
            save_series(trial->count == 0 ? "a" : "b", grid, split_alike ? split : NULL, seed);
        if (random_below(seed, 2) == 0)
            shape[random_below(seed, PFB_AXES)] = 1;
    }
}

static void run_trial(uint64_t seed)
{
    struct trial trial = {.seed = seed};
    add_inputs(&trial);
    while (trial.count < FIELDS)
        add_operation(&trial);
    const struct grid *grids = &trial.grids[FIELDS - OUTPUTS];
    const pfb_field *fields = &trial.fields[FIELDS - OUTPUTS];
    pfb_write_options options = {0};
    const bool as_pfb = grids[3].shape[PFB_T] == 1;
    for (size_t axis = 0; as_pfb && axis < 3; axis++)
        options.split[axis] = grids[3].shape[axis] < 3 ? 1 : 1 + random_below(&trial.seed, 3);
    char first[32], second[32];
    (void)snprintf(first, sizeof first, "%zu-a.npy", (size_t)seed);
    (void)snprintf(second, sizeof second, "%zu-b.%s", (size_t)seed, as_pfb ? "pfb" : "npy");
    pfb_summary whole, steps[4];
    pfb_summarize(pipeline, fields[0], &whole);
    pfb_summarize_steps(pipeline, fields[1], steps);
    pfb_write(pipeline, fields[2], first, NULL);
    pfb_write(pipeline, fields[3], second, &options);
    run_on((const char *[]){"cores(1)", "cores(3) && places(2)", "cores(32)"}[seed % 3]);

    expect_summary(whole, &grids[0]);
    for (size_t step = 0; step < grids[1].shape[PFB_T]; step++) {
        const struct grid one = reference_slice(&grids[1], PFB_T, step, step + 1);
        expect_summary(steps[step], &one);
        free(one.values);
    }
    expect_file(first, &grids[2]);
    expect_file(second, &grids[3]);
    cr_assert(unlink(first) == 0 && unlink(second) == 0);
    for (size_t i = 0; i < FIELDS; i++)
        free(trial.grids[i].values);
    renew_pipeline();
}

Test(pipelines, give_the_bits_of_the_reference_for_any_split_cores_and_places)
{
    for (uint64_t seed = 0; seed < 90; seed++)
        run_trial(seed);
}

Test(pipelines, read_nothing_until_they_run_and_then_read_once_for_several_outputs)
{
    const struct grid grid = grid_random((size_t[]){90, 70, 9, 1}, 5, &(uint64_t){1});
    const pfb_field field = save_series("a", &grid, (size_t[]){2, 2, 2}, NULL);
    const pfb_field mean = pfb_reduce(pipeline, field, PFB_MEAN, 1 << PFB_Z);
    pfb_summary summary;
    pfb_write(pipeline, mean, "mean.pfb", NULL);
    pfb_write(pipeline, pfb_reduce(pipeline, field, PFB_MAX, 1 << PFB_X), "max.npy", NULL);
    pfb_write(pipeline, pfb_read(pipeline, "a.0.pfb"), "copy.npy", NULL);
    pfb_summarize(pipeline, field, &summary);
    cr_expect(pfb_bytes_read(pipeline) == 0 && count_files() == 1);
    cr_assert_eq(pfb_run(pipeline), CLAIM_OK, "%s", pfb_error(pipeline));
    cr_expect_eq(pfb_bytes_read(pipeline), 8 * grid_cells(&grid));
    cr_expect_eq(pfb_skipped(pipeline, mean), summary.missing);
    expect_summary(summary, &grid);

    pfb_summarize(pipeline, pfb_slice(pipeline, field, PFB_Z, 8, 9), &summary);
    run_on("cores(2)");
    cr_expect_eq(pfb_bytes_read(pipeline), 8 * grid_cells(&grid) / 9 * 10);
    free(grid.values);
}

Test(pipelines, take_anomalies_of_what_is_itself_reduced)
{
    uint64_t seed = 2;
    struct grid grids[4] = {grid_random((size_t[]){70, 50, 4, 5}, 10, &seed)};
    grids[1] = reference_reduce(&grids[0], PFB_SUM, 1 << PFB_Z);
    grids[2] = reference_reduce(&grids[1], PFB_MEAN, 1 << PFB_T);
    grids[3] = reference_combine(&grids[1], PFB_SUBTRACT, &grids[2]);
    const pfb_field sums =
        pfb_reduce(pipeline, save_series("a", &grids[0], NULL, &seed), PFB_SUM, 1 << PFB_Z);
    const pfb_field mean = pfb_reduce(pipeline, sums, PFB_MEAN, 1 << PFB_T);
    pfb_write(pipeline, pfb_combine(pipeline, sums, PFB_SUBTRACT, mean), "anomaly.npy", NULL);
    run_on("cores(4) && places(2)");
    expect_file("anomaly.npy", &grids[3]);
    cr_expect_eq(pfb_skipped(pipeline, sums), reference_summary(&grids[0]).missing);
    for (size_t i = 0; i < 4; i++)
        free(grids[i].values);
}

/* The seams at 33 and 66 make three legs of each task. */
Test(pipelines, walk_through_reductions_in_a_row)
{
    enum { X = 1 << PFB_X, Y = 1 << PFB_Y, Z = 1 << PFB_Z, T = 1 << PFB_T };
    static const unsigned chains[][3] = {{T, X | Y, Z}, {T, Z, X},     {Z, X | Y, X},
                                         {Y, X | Z, Y}, {X | T, Y, Z}, {X, Z, T}};
    for (uint64_t seed = 0; seed < 12; seed++) {
        const unsigned *chain = chains[seed / 2];
        const bool is_tall = seed % 2;
        struct grid grids[4] = {grid_random((size_t[]){11, is_tall ? 4 : 99, is_tall ? 99 : 4, 3},
                                            30, &(uint64_t){seed})};
        pfb_field field = save_series("a", &grids[0], (size_t[]){1, 3, 3}, NULL), second = field;
        for (size_t i = 0; i < 3; i++) {
            const pfb_reduction op = i == 2 ? PFB_SUM : PFB_MEAN;
            second = field;
            field = pfb_reduce(pipeline, field, op, chain[i]);
            grids[i + 1] = reference_reduce(&grids[i], op, chain[i]);
        }
        pfb_write(pipeline, field, "chain.npy", NULL);
        run_on(seed % 3 == 0 ? "cores(1)" : "cores(5) && places(2)");
        expect_file("chain.npy", &grids[3]);
        cr_expect_eq(pfb_skipped(pipeline, second), reference_summary(&grids[1]).missing);
        cr_expect_eq(pfb_bytes_read(pipeline), 8 * grid_cells(&grids[0]));
        for (size_t i = 0; i < 4; i++)
            free(grids[i].values);
        renew_pipeline();
    }
}

Test(pipelines, copy_a_file_of_many_tiny_subgrids)
{
    const struct grid grid = grid_random((size_t[]){91, 60, 5, 1}, 5, &(uint64_t){4});
    const pfb_write_options options = {.split = {30, 20, 2}};
    save_split("a.pfb", &grid, 0, options.split);
    const pfb_field field = pfb_read(pipeline, "a.pfb");
    pfb_write(pipeline, field, "b.pfb", &options);
    pfb_write(pipeline, field, "b.npy", NULL);
    run_on("cores(2)");
    cr_expect_eq(system("cmp a.pfb b.pfb"), 0);
    expect_file("b.npy", &grid);
    free(grid.values);
}

Test(pipelines, treat_as_missing_just_what_is_named)
{
    double values[] = {1, PFB_NO_DATA, -9999, -0.0, 2, NAN};
    save_split("a.pfb", &(struct grid){{6, 1, 1, 1}, values}, 0, (size_t[]){1, 1, 1});
    const double named[] = {PFB_NO_DATA, NAN, -9999, 0};
    pfb_summary found[5];
    for (size_t count = 0; count <= 4; count++) {
        pfb_set_missing(pipeline, named, count);
        pfb_summarize(pipeline, pfb_read(pipeline, "a.pfb"), &found[count]);
    }
    run_on("cores(1)");
    for (size_t count = 0; count <= 4; count++)
        cr_expect_eq(found[count].missing, count);
    cr_expect(isnan(found[0].sum) && isnan(found[1].min) && isnan(found[1].max));
    cr_expect(found[2].sum == -9996 && found[3].mean == 1 && found[4].min == 1);
}

Test(pipelines, go_into_a_distributed_array_and_out_again)
{
    const struct grid grid = grid_random((size_t[]){50, 40, 7, 1}, 3, &(uint64_t){3});
    const claim_array_spec spec = {
        CLAIM_F64, 3, {7, 40, 50}, .split = {CLAIM_BLOCK, CLAIM_CYCLIC}, .halo = {1}};
    claim_constraint *want = claim_constraint_parse("cores(4) && places(4)");
    claim_t claim;
    claim_array array;
    cr_assert_eq(claim_invade(want, &claim), CLAIM_OK);
    cr_assert_eq(claim_array_create(claim, &spec, &array), CLAIM_OK, "%s", claim_error());
    const pfb_field field = save_series("a", &grid, (size_t[]){3, 2, 2}, NULL);
    pfb_to_array(pipeline, field, array);
    run_on("cores(5) && places(3)");
    cr_assert_eq(claim_array_save(array, "array.npy"), CLAIM_OK);
    expect_file("array.npy", &grid);

    const pfb_grid position = pfb_grid_of(pipeline, field);
    pfb_set_missing(pipeline, &(double){NAN}, 1);
    pfb_write(pipeline, pfb_from_array(pipeline, array, &position), "b.pfb",
              &(pfb_write_options){.split = {3, 2, 2}});
    run_on("cores(5) && places(3)");
    cr_expect_eq(system("cmp a.0.pfb b.pfb"), 0);

    pfb_to_array(pipeline, pfb_slice(pipeline, field, PFB_Y, 0, 39), array);
    expect_failure("50 x 39 x 7 cells does not fit an array of 50 x 40 x 7");
    cr_assert_eq(claim_retreat(claim), CLAIM_OK);
    claim_constraint_free(want);
    free(grid.values);
}

Test(pipelines, fill_a_buffer_with_all_steps)
{
    const struct grid grid = grid_random((size_t[]){300, 40, 7, 3}, 3, &(uint64_t){4});
    const pfb_field field = save_series("a", &grid, (size_t[]){3, 2, 2}, NULL);
    const size_t count = grid_cells(&grid), step = count / 3;
    double *all = calloc(count, sizeof *all), *last = calloc(step, sizeof *last);
    pfb_to_memory(pipeline, field, all, count);
    pfb_to_memory(pipeline, pfb_slice(pipeline, field, PFB_T, 2, 3), last, step);
    run_on("cores(5) && places(3)");
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += grid.values[i] == PFB_NO_DATA ? !isnan(all[i]) : all[i] != grid.values[i];
    cr_expect_eq(wrong, 0);
    cr_expect_arr_eq(last, all + 2 * step, step * sizeof *last);
    pfb_to_memory(pipeline, field, last, step);
    expect_failure("in 3 steps does not fit a buffer of 84000 doubles");
    free(all);
    free(last);
    free(grid.values);
}

Test(pipelines, keep_the_first_misuse)
{
    const double layers[] = {1, 2, 3};
    pfb_combine(pipeline, pfb_layers(pipeline, layers, 2), PFB_ADD,
                pfb_layers(pipeline, layers, 3));
    pfb_read(pipeline, "absent.pfb");
    expect_failure("1 x 1 x 2 cells does not match one of 1 x 1 x 3");
    pfb_mask(pipeline, pfb_constant(pipeline, 1), pfb_layers(pipeline, layers, 3));
    expect_failure("a mask of 1 x 1 x 3 cells does not fit");
    pfb_slice(pipeline, pfb_layers(pipeline, layers, 3), PFB_Z, 1, 4);
    expect_failure("1:4 along z");
    pfb_reduce(pipeline, (pfb_field){7}, PFB_SUM, 1);
    expect_failure("does not belong");
    for (int i = 0; i <= PFB_MAX_FIELDS; i++)
        pfb_constant(pipeline, i);
    expect_failure("at most 256 fields");
    for (int i = 0; i <= PFB_MAX_OUTPUTS; i++)
        pfb_summarize(pipeline, pfb_constant(pipeline, i), NULL);
    expect_failure("at most 32 outputs");
}
