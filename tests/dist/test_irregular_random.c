/* Ragged arrays, updates and gather plans of random shapes, against plain loops, while the claim
 * changes. Small extents give empty rows, parts and arrays. */
#include "tests/dist/fixture.h"

#include "base/element.h"
#include "tests/dist/specs.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

TestSuite(irregular_random, .init = eight_tiles, .timeout = 120);

enum { MOST_SIDE = 9, MOST_CELLS = MOST_SIDE * MOST_SIDE, MOST_ITEMS = 5, MOST_UPDATES = 60 };

static claim_array_spec small_spec(uint64_t *seed, claim_type type, bool may_replicate)
{
    claim_array_spec spec = {type, .dims = 1 + (unsigned)random_below(seed, 2)};
    for (unsigned dim = 0; dim < spec.dims; dim++) {
        spec.shape[dim] = 1 + random_below(seed, MOST_SIDE);
        spec.split[dim] = (claim_split)random_below(seed, CLAIM_REPLICATED + may_replicate);
        spec.cycle[dim] = spec.split[dim] == CLAIM_CYCLIC ? random_below(seed, 3) : 0;
        spec.halo[dim] = spec.split[dim] != CLAIM_CYCLIC ? random_below(seed, 3) : 0;
        spec.periodic[dim] = random_below(seed, 2);
    }
    spec.follow = random_below(seed, 2);
    spec.max_places = random_below(seed, 4) == 0 ? 2 : 0;
    return spec;
}

static void change(claim_t claim, uint64_t *seed)
{
    const unsigned places = 1 + (unsigned)random_below(seed, 4);
    resize(claim, places, places + (unsigned)random_below(seed, places + 1));
    if (random_below(seed, 3) == 0)
        OK(claim_rebalance(claim));
}

struct rows_model {
    size_t count;
    int32_t items[MOST_CELLS][MOST_ITEMS + MOST_UPDATES];
    claim_row rows[MOST_CELLS];
};

static void fill_randomly(struct rows_model *model, claim_array array, uint64_t *seed, size_t bound)
{
    model->count = info_of(array).size;
    for (size_t i = 0; i < model->count; i++) {
        model->rows[i] =
            (claim_row){model->items[i], .count = (uint32_t)random_below(seed, MOST_ITEMS)};
        for (size_t k = 0; k < model->rows[i].count; k++)
            model->items[i][k] = (int32_t)random_below(seed, bound);
    }
    OK(claim_array_put(array, 0, model->count, model->rows));
}

static bool has_rows(claim_array array, const struct rows_model *model)
{
    claim_row rows[MOST_CELLS];
    OK(claim_array_get(array, 0, model->count, rows));
    bool same = true;
    for (size_t i = 0; i < model->count; i++) {
        same &= rows[i].count == model->rows[i].count &&
                (rows[i].count == 0 ||
                 memcmp(rows[i].items, model->items[i], rows[i].count * sizeof(int32_t)) == 0);
        free(rows[i].items);
    }
    return same;
}

struct updates {
    claim_array lists, sums, peaks;
    size_t count;
    uint8_t positions[MOST_UPDATES];
    int32_t items[MOST_UPDATES];
};

static float term_of(int32_t item)
{
    return ldexpf(1.0F / (float)(item + 3), item % 20);
}

/* Each member has a piece of the list, which may be empty. */
static void send_own_piece(void *arg)
{
    const struct updates *work = arg;
    const size_t first = work->count * claim_team_rank() / claim_team_size();
    const size_t count = work->count * (claim_team_rank() + 1) / claim_team_size() - first;
    size_t positions[MOST_UPDATES];
    float terms[MOST_UPDATES];
    double wide[MOST_UPDATES];
    for (size_t k = 0; k < count; k++) {
        positions[k] = work->positions[first + k];
        wide[k] = terms[k] = term_of(work->items[first + k]);
    }
    claim_check(claim_ragged_send(work->lists, count, positions, work->items + first));
    claim_check(claim_array_accumulate(work->sums, CLAIM_SUM, count, positions, terms));
    claim_check(claim_array_accumulate(work->peaks, CLAIM_MAX, count, positions, wide));
}

Test(irregular_random, updates_come_in_the_order_of_the_list)
{
    const claim_t claim = claim_of(1, 1);
    static struct rows_model model;
    uint64_t seed = 3;
    for (int round = 0; round < affordable(120); round++) {
        claim_array_spec spec = small_spec(&seed, CLAIM_I32, false);
        struct updates work = {.count = random_below(&seed, MOST_UPDATES)};
        OK(claim_ragged_create(claim, &spec, &work.lists));
        spec.type = CLAIM_F32;
        work.sums = make_array(claim, spec);
        spec.type = CLAIM_F64;
        work.peaks = make_array(claim, spec);
        fill_randomly(&model, work.lists, &seed, 1000);
        change(claim, &seed);
        OK(claim_rebalance(claim));
        float sums[2][MOST_CELLS] = {0};
        double peaks[2][MOST_CELLS] = {0};
        for (size_t k = 0; k < work.count; k++) {
            const size_t at = work.positions[k] = (uint8_t)random_below(&seed, model.count);
            const int32_t item = work.items[k] = (int32_t)random_below(&seed, 1000);
            model.items[at][model.rows[at].count++] = item;
            sums[0][at] += term_of(item);
            peaks[0][at] = fmax(peaks[0][at], term_of(item));
        }
        OK(in_team(claim, send_own_piece, &work, sizeof work));
        change(claim, &seed);
        OK(claim_array_get(work.sums, 0, model.count, sums[1]));
        OK(claim_array_get(work.peaks, 0, model.count, peaks[1]));
        cr_assert(has_rows(work.lists, &model), "round %d", round);
        for (size_t i = 0; i < model.count; i++)
            cr_assert(sums[0][i] == sums[1][i] && peaks[0][i] == peaks[1][i], "round %d", round);
        OK(claim_array_destroy(work.lists));
        OK(claim_array_destroy(work.sums));
        OK(claim_array_destroy(work.peaks));
    }
    OK(claim_retreat(claim));
}

/* Floating-point numbers are small integers, and a few are NaN. */
static void make_values(uint64_t *seed, claim_type type, void *values, size_t bytes)
{
    const bool single = type == CLAIM_F32 || type == CLAIM_C64;
    const bool real = single || type == CLAIM_F64 || type == CLAIM_C128;
    for (size_t i = 0; i < bytes / (single ? sizeof(float) : real ? sizeof(double) : 1); i++) {
        const uint64_t drawn = random_below(seed, 256);
        const double number = drawn < 8 ? NAN : (double)drawn - 100;
        if (single)
            ((float *)values)[i] = (float)number;
        else if (real)
            ((double *)values)[i] = number;
        else
            ((uint8_t *)values)[i] = (uint8_t)drawn;
    }
}

static void update_in_each_way(claim_array array, uint64_t *seed)
{
    const claim_array_info info = info_of(array);
    const size_t size = info.element_size;
    char *wanted = calloc(info.size, size), *got = malloc(info.size * size);
    char *values = malloc(MOST_UPDATES * size);
    for (int way = 0; way <= CLAIM_MAX; way++) {
        const claim_op op = (claim_op)(CLAIM_MAX - way); /* the last way is to store */
        element_combiner *combine = op != 0 ? element_combiner_for(info.spec.type, op) : NULL;
        if (op != 0 && combine == NULL)
            continue;
        size_t positions[MOST_UPDATES];
        make_values(seed, info.spec.type, values, MOST_UPDATES * size);
        for (size_t k = 0; k < MOST_UPDATES; k++) {
            positions[k] = random_below(seed, info.size);
            if (combine != NULL)
                combine(wanted + positions[k] * size, values + k * size, 1);
            else
                memcpy(wanted + positions[k] * size, values + k * size, size);
        }
        OK(op != 0 ? claim_array_accumulate(array, op, MOST_UPDATES, positions, values)
                   : claim_array_scatter(array, MOST_UPDATES, positions, values));
        OK(claim_array_get(array, 0, info.size, got));
        cr_assert(memcmp(got, wanted, info.size * size) == 0, "type %d, op %d", info.spec.type, op);
    }
    free(wanted);
    free(got);
    free(values);
}

Test(irregular_random, updates_reach_any_type_in_any_layout)
{
    const claim_t claim = claim_of(6, 8);
    uint64_t seed = 4;
    for (int round = 0; round < affordable(160); round++) {
        claim_array_spec specs[2] = {random_spec(&seed, 200)};
        for (unsigned dim = 0; dim < specs->dims; dim++)
            if (specs->split[dim] == CLAIM_REPLICATED)
                specs->split[dim] = CLAIM_CYCLIC, specs->halo[dim] = specs->periodic[dim] = false;
        claim_array arrays[2] = {make_array(claim, specs[0])};
        specs[1] = random_aligned_spec(&seed, specs, arrays[0]);
        arrays[1] = make_array(claim, specs[1]);
        for (int i = 2; i-- > 0;) {
            if (info_of(arrays[i]).size > 0)
                update_in_each_way(arrays[i], &seed);
            OK(claim_array_destroy(arrays[i]));
        }
    }
    OK(claim_retreat(claim));
}

struct gathering {
    claim_array indices;
    claim_gather plan;
    bool is_ragged;
};

static void fetch_and_compare(void *arg)
{
    const struct gathering *work = arg;
    claim_gathered got;
    claim_part part;
    claim_check(claim_gather_open(work->plan, &got));
    claim_check(claim_gather_fetch(work->plan));
    claim_check(claim_array_open(work->indices, &part));
    part = claim_part_share(&part);
    REQUIRE(got.rows == part.count[0]);
    for (size_t i = 0; i < got.rows; i++) {
        void *start = claim_part_row(&part, (ptrdiff_t)i);
        const claim_row row = work->is_ragged
                                  ? *(claim_row *)start
                                  : (claim_row){start, .count = (uint32_t)part.count[1]};
        REQUIRE(got.starts[i + 1] - got.starts[i] == row.count);
        for (size_t k = 0; k < row.count; k++)
            REQUIRE(((const int64_t *)got.values)[got.slots[got.starts[i] + k]] ==
                    ((int32_t *)row.items)[k]);
    }
    claim_check(claim_array_close(work->indices));
    claim_check(claim_gather_close(work->plan));
}

static claim_array make_indices(claim_t claim, uint64_t *seed, bool is_ragged, size_t bound)
{
    static struct rows_model model;
    claim_array_spec spec = {CLAIM_I32, 1, {random_below(seed, MOST_SIDE)}, .follow = true};
    spec.split[0] = random_below(seed, 3) == 0 ? CLAIM_CYCLIC : CLAIM_BLOCK;
    spec.max_places = random_below(seed, 4) == 0 ? 2 : 0;
    claim_array indices;
    if (is_ragged) {
        OK(claim_ragged_create(claim, &spec, &indices));
        fill_randomly(&model, indices, seed, bound);
        if (spec.split[0] == CLAIM_BLOCK)
            OK(claim_array_weigh(indices, indices, 0));
        return indices;
    }
    spec.dims = 2;
    spec.shape[1] = 1 + random_below(seed, MOST_SIDE);
    spec.halo[1] = random_below(seed, 2);
    indices = make_array(claim, spec);
    for (size_t at = 0; at < spec.shape[0] * spec.shape[1]; at++)
        OK(claim_array_put(indices, at, 1, &(int32_t){(int32_t)random_below(seed, bound)}));
    return indices;
}

Test(irregular_random, a_plan_fetches_what_its_indices_name)
{
    const claim_t claim = claim_of(1, 1);
    uint64_t seed = 5;
    for (int round = 0; round < affordable(120); round++) {
        const claim_array source = make_numbered(claim, small_spec(&seed, CLAIM_I64, true));
        struct gathering work = {.is_ragged = round % 2 == 0};
        work.indices = make_indices(claim, &seed, work.is_ragged, info_of(source).size);
        OK(claim_gather_create(source, work.indices, &work.plan));
        for (int step = 0; step < 2; step++) {
            OK(in_team(claim, fetch_and_compare, &work, sizeof work));
            change(claim, &seed);
        }
        OK(claim_gather_destroy(work.plan));
        OK(claim_array_destroy(work.indices));
        OK(claim_array_destroy(source));
    }
    OK(claim_retreat(claim));
}

Test(irregular_random, a_plan_sorts_indices_of_many_digits)
{
    enum { SIZE = 300007, COUNT = 3001 };
    const claim_t claim = claim_of(3, 4);
    static int32_t indices[COUNT];
    uint64_t seed = 6;
    for (size_t k = 0; k < COUNT; k++)
        indices[k] = k % 5 == 4 ? indices[k / 2] : (int32_t)random_below(&seed, SIZE);
    const claim_array source = make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {SIZE}});
    struct gathering work = {
        .indices = make_array(claim, (claim_array_spec){CLAIM_I32, 1, .shape = {COUNT}})};
    OK(claim_array_put(work.indices, 0, COUNT, indices));
    OK(claim_gather_create(source, work.indices, &work.plan));
    OK(in_team(claim, fetch_and_compare, &work, sizeof work));
    OK(claim_retreat(claim));
}

Test(irregular_random, ragged_rows_survive_files_and_transposition)
{
    const claim_t claim = claim_of(2, 2);
    static struct rows_model model;
    char path[] = "/tmp/claims-ragged-XXXXXX";
    close(mkstemp(path));
    uint64_t seed = 7;
    for (int round = 0; round < affordable(40); round++) {
        const claim_array_spec spec = small_spec(&seed, CLAIM_I32, false);
        claim_array_spec reversed = {CLAIM_I32, spec.dims, .shape = {spec.shape[spec.dims - 1]}};
        reversed.shape[spec.dims - 1] = spec.shape[0];
        claim_array array, turned, loaded;
        OK(claim_ragged_create(claim, &spec, &array));
        OK(claim_ragged_create(claim, &reversed, &turned));
        fill_randomly(&model, array, &seed, 1000);
        OK(claim_array_transpose(turned, array));
        if (spec.shape[0] == reversed.shape[0]) {
            OK(claim_array_transpose(array, array));
            OK(claim_array_copy(turned, array));
        }
        OK(claim_array_save(turned, path));
        change(claim, &seed);
        OK(claim_ragged_load(claim, path, NULL, &loaded));
        OK(claim_array_transpose(array, loaded));
        cr_assert(has_rows(array, &model), "round %d", round);
        OK(claim_array_destroy(array));
        OK(claim_array_destroy(turned));
        OK(claim_array_destroy(loaded));
    }
    unlink(path);
    OK(claim_retreat(claim));
}
