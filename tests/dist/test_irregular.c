/* Costs, ragged arrays, access by position, reducing loops and transposition. */
#include "tests/dist/fixture.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

TestSuite(irregular, .init = eight_tiles, .timeout = 120);

enum { ROWS = 600 };

static const unsigned SHAPES[][2] = {{3, 5}, {1, 1}, {4, 6}, {1, 2}, {2, 2}};
enum { SHAPE_COUNT = sizeof SHAPES / sizeof *SHAPES };

static size_t length_of(size_t row)
{
    return row < ROWS / 4 ? 40 : row % 3;
}

static int64_t item_of(size_t row, size_t k)
{
    return (int64_t)((row * 7 + k * k * 13) % ROWS);
}

static void fill_rows(const claim_part *parts, void *unused)
{
    (void)unused;
    claim_row *rows = parts->data;
    for (size_t i = 0; i < parts->size; i++) {
        const size_t row = claim_part_index(parts, 0, i);
        claim_check(claim_row_resize(&rows[i], 99));
        claim_check(claim_row_resize(&rows[i], 0));
        for (size_t k = 0; k < length_of(row); k++)
            claim_check(claim_row_append(&rows[i], &(int64_t){item_of(row, k)}, 1));
    }
}

static claim_array make_ragged(claim_t claim, claim_array_spec spec)
{
    spec.type = CLAIM_I64;
    spec.dims = 1;
    spec.shape[0] = ROWS;
    claim_array array;
    OK(claim_ragged_create(claim, &spec, &array));
    OK(claim_array_for(1, &array, fill_rows, NULL, 0));
    return array;
}

static bool is_row(const claim_row *row, size_t index)
{
    bool same = row->count == length_of(index);
    for (size_t k = 0; same && k < row->count; k++)
        same = ((const int64_t *)row->items)[k] == item_of(index, k);
    return same;
}

static bool has_its_rows(claim_array array)
{
    claim_row rows[ROWS];
    OK(claim_array_get(array, 0, ROWS, rows));
    bool same = true;
    for (size_t i = 0; i < ROWS; i++) {
        same &= is_row(&rows[i], i);
        free(rows[i].items);
    }
    return same;
}

static void check_halos(void *array)
{
    claim_part part;
    claim_check(claim_array_open(*(claim_array *)array, &part));
    for (int round = 0; round < 4; round++) {
        claim_row *rows = part.data;
        claim_barrier();
        if (claim_team_place_rank() == 0 && round > 0)
            claim_check(claim_row_resize(&rows[-1], 5));
        claim_check(claim_array_exchange(*(claim_array *)array));
        REQUIRE(is_row(&rows[-1], (part.first[0] + ROWS - 1) % ROWS));
        REQUIRE(is_row(&rows[part.size + 1], (part.first[0] + part.size + 1) % ROWS));
    }
    claim_check(claim_array_close(*(claim_array *)array));
}

Test(irregular, ragged_rows_and_their_halos_survive_every_change)
{
    const claim_t claim = claim_of(2, 2);
    const claim_array blocks =
        make_ragged(claim, (claim_array_spec){.halo = {2}, .periodic = {true}, .follow = true});
    const claim_array cyclic =
        make_ragged(claim, (claim_array_spec){.split = {CLAIM_CYCLIC}, .follow = true});
    OK(claim_array_weigh(blocks, blocks, 0));
    for (unsigned i = 0; i < SHAPE_COUNT; i++) {
        resize(claim, SHAPES[i][0], SHAPES[i][1]);
        cr_expect(has_its_rows(blocks) && has_its_rows(cyclic));
        OK(in_team(claim, check_halos, &blocks, sizeof blocks));
        OK(claim_array_copy(cyclic, blocks));
    }
    OK(claim_retreat(claim));
}

Test(irregular, a_ragged_file_has_no_padding_and_a_short_one_is_refused)
{
    const claim_t claim = claim_of(3, 3);
    const claim_array array = make_ragged(claim, (claim_array_spec){0});
    char path[] = "/tmp/claims-ragged-XXXXXX";
    close(mkstemp(path));
    OK(claim_array_save(array, path));
    claim_array loaded, lengths;
    OK(claim_ragged_load(claim, path, &(claim_array_spec){.split = {CLAIM_CYCLIC}}, &loaded));
    cr_expect(has_its_rows(loaded));
    OK(claim_array_load(claim, path, NULL, &lengths));
    int64_t items = 0;
    OK(claim_array_reduce(lengths, CLAIM_SUM, &items));
    const off_t size = (off_t)2 * 128 + 8 * (ROWS + items);
    cr_assert_eq(truncate(path, size), 0);
    OK(claim_array_restore(array, path));
    cr_assert_eq(truncate(path, size - 1), 0);
    REFUSED(claim_array_restore(array, path), CLAIM_INVALID, "cut short");
    OK(claim_array_save(lengths, path));
    REFUSED(claim_array_restore(array, path), CLAIM_INVALID, "two arrays");
    cr_expect(has_its_rows(array));
    unlink(path);
    OK(claim_retreat(claim));
}

static void count_move(void *moves)
{
    ++*(unsigned *)moves;
}

Test(irregular, blocks_are_cut_by_cost_when_the_move_pays)
{
    const claim_t claim = claim_of(2, 2);
    const claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {ROWS}};
    const claim_array costs = make_array(claim, spec);
    const claim_array wide =
        make_numbered(claim, (claim_array_spec){.dims = 2, .shape = {ROWS, 3}});
    unsigned moves = 0;
    OK(claim_array_on_move(wide, count_move, &moves, 0));
    double values[ROWS];
    for (size_t i = 0; i < ROWS; i++)
        values[i] = i < 100 ? 5 : 1;
    OK(claim_array_put(costs, 0, ROWS, values));

    OK(claim_array_weigh(wide, costs, 1.01)); /* it would move 200 rows and gain 200 */
    OK(claim_rebalance(claim));
    cr_expect(held_at(costs, 0) == 300 && moves == 0);
    OK(claim_array_weigh(wide, costs, 0.99));
    OK(claim_rebalance(claim));
    cr_expect(held_at(costs, 0) == 100 && held_at(wide, 0) == 300 && moves == 1);
    cr_expect_eq(held_at(make_array(claim, spec), 0), 100);

    OK(claim_array_put(costs, 0, 1, &(double){25})); /* 1.9% to gain */
    OK(claim_array_weigh(wide, costs, 0));
    OK(claim_rebalance(claim));
    cr_expect(moves == 1 && is_numbered(wide));
    OK(claim_array_put(costs, 577, 1, &(double){-1}));
    REFUSED(claim_array_weigh(wide, costs, 0), CLAIM_INVALID, "row 577");
    OK(claim_retreat(claim));
}

struct gathering {
    claim_array source, indices;
    claim_gather plan;
};

static void fetch_twice(void *arg)
{
    const struct gathering *work = arg;
    claim_gathered got;
    claim_part indices;
    if (claim_gather_open(work->plan, &got) != CLAIM_OK)
        return;
    claim_check(claim_array_open(work->indices, &indices));
    indices = claim_part_share(&indices);
    REQUIRE(got.rows == indices.size);
    for (int round = 0; round < 2; round++) {
        claim_check(claim_gather_fetch(work->plan));
        for (size_t i = 0; i < got.rows; i++) {
            const size_t row = indices.first[0] + i;
            REQUIRE(got.starts[i + 1] - got.starts[i] == length_of(row));
            for (size_t k = 0; k < length_of(row); k++)
                REQUIRE(((const int64_t *)got.values)[got.slots[got.starts[i] + k]] ==
                        item_of(row, k));
        }
    }
    claim_check(claim_array_close(work->indices));
    claim_check(claim_gather_close(work->plan));
}

Test(irregular, a_gather_plan_stays_valid_whatever_moves)
{
    const claim_t claim = claim_of(2, 2);
    const claim_array_spec sources[] = {
        {.dims = 1, .shape = {ROWS}},
        {.dims = 2, .shape = {30, 20}, .split = {CLAIM_CYCLIC, CLAIM_BLOCK}, .halo = {0, 1}},
        {.dims = 1, .shape = {ROWS}, .split = {CLAIM_REPLICATED}},
    };
    struct gathering work[3];
    const claim_array indices = make_ragged(claim, (claim_array_spec){0});
    for (unsigned k = 0; k < 3; k++) {
        work[k] = (struct gathering){make_numbered(claim, sources[k]), .indices = indices};
        OK(claim_gather_create(work[k].source, indices, &work[k].plan));
    }
    for (unsigned i = 0; i < 2 * SHAPE_COUNT; i++) {
        if (i % 2 == 0)
            resize(claim, SHAPES[i / 2][0], SHAPES[i / 2][1]);
        else
            OK(claim_array_rebalance(i % 4 == 1 ? indices : work[1].source));
        for (unsigned k = 0; k < 3; k++)
            OK(in_team(claim, fetch_twice, &work[k], sizeof *work));
    }
    OK(claim_array_put(indices, 599, 1, &(claim_row){&(int64_t){-4}, .count = 1}));
    OK(claim_gather_destroy(work->plan));
    OK(claim_gather_create(work->source, indices, &work->plan));
    REFUSED(in_team(claim, fetch_twice, work, sizeof *work), CLAIM_INVALID, "index -4, in row 599");
    OK(claim_retreat(claim));
}

struct updating {
    claim_array rows, sums, last, lists;
    size_t beyond;
};

static double term_of(size_t row)
{
    return ldexp(1.0 / (double)(row + 3), (int)(row % 40));
}

static void update_from_share(void *arg)
{
    const struct updating *work = arg;
    claim_part part;
    claim_check(claim_array_open(work->rows, &part));
    part = claim_part_share(&part);
    size_t positions[ROWS];
    double terms[ROWS];
    for (size_t i = 0; i < part.size; i++) {
        const size_t row = part.first[0] + i;
        positions[i] = row * row % 97 * 6 + (row == 400 ? work->beyond : 0);
        terms[i] = term_of(row);
    }
    claim_check(claim_array_close(work->rows));
    if (claim_array_accumulate(work->sums, CLAIM_SUM, part.size, positions, terms) != CLAIM_OK)
        return;
    claim_check(claim_array_scatter(work->last, part.size, positions, terms));
    claim_check(claim_ragged_send(work->lists, part.size, positions, terms));
}

static void expect_serial_result(const struct updating *work)
{
    double sums[ROWS], last[ROWS], sums_wanted[ROWS] = {0}, last_wanted[ROWS] = {0};
    claim_row lists[ROWS];
    uint32_t seen[ROWS] = {0};
    OK(claim_array_get(work->sums, 0, ROWS, sums));
    OK(claim_array_get(work->last, 0, ROWS, last));
    OK(claim_array_get(work->lists, 0, ROWS, lists));
    for (size_t row = 0; row < ROWS; row++) {
        const size_t at = row * row % 97 * 6;
        sums_wanted[at] += last_wanted[at] = term_of(row);
        cr_assert(seen[at] < lists[at].count &&
                  ((double *)lists[at].items)[seen[at]++] == term_of(row));
    }
    for (size_t i = 0; i < ROWS; i++) {
        cr_assert(sums[i] == sums_wanted[i] && last[i] == last_wanted[i] &&
                  seen[i] == lists[i].count);
        free(lists[i].items);
    }
}

static struct updating make_targets(claim_t claim)
{
    const claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {ROWS}};
    const claim_array_spec tiles = {CLAIM_F64, 2, {20, 30}, .split = {CLAIM_BLOCK, CLAIM_CYCLIC}};
    struct updating work = {make_array(claim, spec), make_array(claim, spec),
                            .last = make_array(claim, tiles)};
    OK(claim_ragged_create(claim, &spec, &work.lists));
    OK(claim_rebalance(claim));
    return work;
}

Test(irregular, updates_give_the_bits_of_a_serial_loop_on_any_places)
{
    const claim_t claim = claim_of(1, 1);
    for (unsigned i = 0; i < SHAPE_COUNT; i++) {
        resize(claim, SHAPES[i][0], SHAPES[i][1]);
        const struct updating work = make_targets(claim);
        OK(in_team(claim, update_from_share, &work, sizeof work));
        expect_serial_result(&work);
    }
    struct updating work = make_targets(claim);
    REFUSED(claim_array_scatter(work.last, 2, (size_t[]){1, ROWS}, (double[]){1, 2}), CLAIM_INVALID,
            "position 600");
    work.beyond = 7000;
    REFUSED(in_team(claim, update_from_share, &work, sizeof work), CLAIM_INVALID, "position 7282");
    for (size_t row = 0; row < ROWS; row++) {
        const size_t at = row * row % 97 * 6;
        const double term = term_of(row);
        OK(claim_array_accumulate(work.sums, CLAIM_SUM, 1, &at, &term));
        OK(claim_array_scatter(work.last, 1, &at, &term));
        OK(claim_ragged_send(work.lists, 1, &at, &term));
    }
    expect_serial_result(&work);
    OK(claim_retreat(claim));
}

static void add_to_next(void *array)
{
    claim_part part;
    claim_check(claim_array_open(*(claim_array *)array, &part));
    const size_t next = (part.first[0] + part.size) % ROWS;
    claim_check(claim_array_accumulate(*(claim_array *)array, CLAIM_SUM, 1, &next, &(double){1}));
    REQUIRE(*(double *)part.data == 1);
    claim_check(claim_array_close(*(claim_array *)array));
}

Test(irregular, many_members_update_only_their_neighbours, ONE_PROCESS("needs 20 places"))
{
    simulate_tiles(20, 1);
    const claim_t claim = claim_of(20, 20);
    const claim_array array = make_array(claim, (claim_array_spec){CLAIM_F64, 1, .shape = {ROWS}});
    OK(in_team(claim, add_to_next, &array, sizeof array));
    OK(claim_retreat(claim));
}

/* Only the pages that it touches take memory. */
Test(irregular, updates_reach_beyond_32_bits_of_a_part, ONE_PROCESS("needs a large part"))
{
    const claim_t claim = claim_of(1, 1);
    const size_t positions[] = {5, ((size_t)1 << 32) + 5};
    const claim_array array =
        make_array(claim, (claim_array_spec){CLAIM_U8, 1, .shape = {positions[1] + 1}});
    OK(claim_array_scatter(array, 2, positions, (uint8_t[]){1, 2}));
    OK(claim_array_accumulate(array, CLAIM_SUM, 2, positions, (uint8_t[]){10, 20}));
    uint8_t got[2];
    for (int i = 0; i < 2; i++)
        OK(claim_array_get(array, positions[i], 1, &got[i]));
    cr_expect(got[0] == 11 && got[1] == 22);
    OK(claim_retreat(claim));
}

Test(irregular, every_update_of_a_part_beyond_the_caches_counts_once)
{
    enum { SIZE = 1 << 20, COUNT = 1000, APART = SIZE / COUNT };
    const claim_t claim = claim_of(1, 1);
    const claim_array array = make_array(claim, (claim_array_spec){CLAIM_I64, 1, .shape = {SIZE}});
    size_t positions[COUNT];
    int64_t values[COUNT];
    for (size_t k = 0; k < COUNT; k++) {
        positions[k] = k * APART;
        values[k] = (int64_t)k + 1;
    }
    OK(claim_array_accumulate(array, CLAIM_SUM, COUNT, positions, values));
    for (size_t k = 0; k < COUNT; k++) {
        int64_t got = 0;
        OK(claim_array_get(array, positions[k], 1, &got));
        cr_assert_eq(got, values[k]);
    }
    OK(claim_retreat(claim));
}

struct peak {
    size_t count, at;
    double value;
};

static void give_terms(const claim_part *parts, claim_reducer *reducer, void *arg)
{
    (void)parts;
    const struct peak *peak = arg;
    double terms[ROWS] = {0};
    terms[peak->count] = INFINITY; /* is not a term */
    terms[peak->at] = peak->value;
    claim_reducer_add(reducer, 0, terms, peak->count);
    claim_reducer_add(reducer, 1, terms, peak->count);
}

Test(irregular, a_loop_finds_the_extreme_anywhere_among_many_terms)
{
    const claim_t claim = claim_of(1, 1);
    const claim_array array = make_array(claim, (claim_array_spec){CLAIM_F64, 1, .shape = {1}});
    for (size_t count = 2; count < ROWS; count = 3 * count + 1)
        for (size_t at = 0; at < count; at++) {
            const struct peak peak = {count, at, at % 3 == 0 ? NAN : at % 3 == 1 ? 5 : -5};
            double got[2];
            OK(claim_array_for_reduce(1, &array, give_terms, &peak, sizeof peak, 2,
                                      (claim_op[]){CLAIM_MIN, CLAIM_MAX}, got));
            cr_assert(isnan(peak.value)
                          ? isnan(got[0]) && isnan(got[1])
                          : got[0] == fmin(0, peak.value) && got[1] == fmax(0, peak.value));
        }
    OK(claim_retreat(claim));
}

static void sum_rows(const claim_part *parts, claim_reducer *reducer, void *unused)
{
    (void)unused;
    REQUIRE(parts[0].count[1] == 700 && parts[0].count[0] == parts[1].count[0]);
    for (size_t i = 0; i < parts[0].count[0]; i++) {
        const int64_t *row = claim_part_row(&parts[0], (ptrdiff_t)i);
        const double term = 1 / (double)(row[699] + ((int64_t *)parts[1].data)[i]);
        ((double *)parts[2].data)[i] = term;
        claim_reducer_add(reducer, 0, &term, 1);
        claim_reducer_add(reducer, 1, &term, 1);
    }
}

Test(irregular, a_loop_reduces_over_arrays_that_agree_where_they_are_split)
{
    const claim_t claim = claim_of(3, 5);
    for (claim_split split = CLAIM_BLOCK; split <= CLAIM_REPLICATED; split++) {
        const claim_array arrays[] = {
            make_numbered(claim,
                          (claim_array_spec){.dims = 2, .shape = {20, 700}, .split = {split}}),
            make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {20}, .split = {split}}),
            make_array(claim, (claim_array_spec){CLAIM_F64, 2, {20, 1}, .split = {split}}),
        };
        double results[3], sum = 0;
        OK(claim_array_for_reduce(3, arrays, sum_rows, NULL, 0, 3,
                                  (claim_op[]){CLAIM_SUM, CLAIM_MAX, CLAIM_MIN}, results));
        OK(claim_array_reduce(arrays[2], CLAIM_SUM, &sum));
        cr_expect(results[0] == sum && results[1] == 1.0 / 699 && results[2] == INFINITY);
    }
    OK(claim_retreat(claim));
}

Test(irregular, transposition_works_between_distributions_and_in_place)
{
    const claim_t claim = claim_of(4, 4);
    for (size_t columns = 37; columns <= 50; columns += 13) {
        const claim_array from =
            make_numbered(claim, (claim_array_spec){.dims = 2, .shape = {50, columns}});
        const claim_array_spec spec = {
            CLAIM_I64, 2, {columns, 50}, .split = {CLAIM_CYCLIC, CLAIM_BLOCK}};
        const claim_array to = columns == 50 ? from : make_array(claim, spec);
        OK(claim_array_transpose(to, from));
        size_t values[50 * 50];
        OK(claim_array_get(to, 0, 50 * columns, values));
        for (size_t at = 0; at < 50 * columns; at++)
            cr_assert_eq(values[at], at % 50 * columns + at / 50);
        if (columns != 50)
            REFUSED(claim_array_transpose(from, from), CLAIM_INVALID, "does not fit");
    }
    OK(claim_retreat(claim));
}

/* Wide and narrow ranges of exponents, terms that cancel, and sums just beside a tie. */
Test(irregular, a_sum_in_one_pass_is_the_exact_one)
{
    enum { COUNT = 20011 };
    static double values[COUNT], squares[COUNT];
    const claim_t claim = claim_of(2, 3);
    const claim_array array = make_array(claim, (claim_array_spec){CLAIM_F64, 1, .shape = {COUNT}});
    uint64_t seed = 16;
    for (unsigned round = 0; round < 40; round++) {
        for (size_t i = 0; i < COUNT; i++) {
            const double value = ldexp((double)(int64_t)random_next(&seed),
                                       (int)random_below(&seed, 1 + round * round / 4) - 300);
            values[i] = round % 2 == 1 && i > COUNT / 2 ? -values[COUNT - i] : value;
        }
        if (round % 4 == 3) {
            values[0] = values[2] = values[COUNT - 1] = values[COUNT - 2] = 0x1p-200;
            values[1] = 0x1p-251;
            values[3] = 0x1p-400;
            values[COUNT - 3] = 0;
        }
        claim_total sum = {0}, dot = {0};
        for (size_t i = 0; i < COUNT; i++)
            squares[i] = values[i] * values[i];
        claim_total_add(&sum, values, COUNT);
        claim_total_add(&dot, squares, COUNT);
        double results[2];
        OK(claim_array_put(array, 0, COUNT, values));
        OK(claim_array_reduce(array, CLAIM_SUM, &results[0]));
        OK(claim_array_dot(array, array, &results[1]));
        cr_assert(results[0] == claim_total_value(&sum) && results[1] == claim_total_value(&dot));
    }
    OK(claim_retreat(claim));
}

/* Parts of 72 KiB have pages of their own, and none is touched. */
Test(irregular, more_parts_than_mappings_fit_in_a_process, ONE_PROCESS("needs 32 places"))
{
    simulate_tiles(32, 1);
    const claim_t claim = claim_of(32, 32);
    claim_array last = {0};
    for (unsigned i = 0; i < 10000; i++)
        last = make_array(claim, (claim_array_spec){CLAIM_I64, 1,
                                                    .shape = {i % 8 == 0 ? 32 * 9216
                                                              : i < 800  ? 8192
                                                                         : 64}});
    OK(claim_array_put(last, 63, 1, &(int64_t){5}));
    const claim_array large =
        make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {(size_t)32 * 9216}});
    OK(claim_array_copy(make_array(claim, info_of(large).spec), large));
    cr_expect(is_numbered(large));
    OK(claim_retreat(claim));
}
