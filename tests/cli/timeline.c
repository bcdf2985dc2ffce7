/* The recorder's grid and the escaping of names, without a manager. */
#include "apps/claims/timeline.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(timeline, .timeout = 30);

static const int64_t SECOND = 1000000000;

static double seconds_in_grid(const struct timeline *timeline, unsigned rank)
{
    double sum = 0, cores[NAMED_HOLDERS + 1];
    for (unsigned column = 0; column < timeline->column_count; column++) {
        int64_t left = timeline->length_ns - column * timeline->column_ns;
        for (unsigned lane = 0; lane < timeline->lane_count; lane++) {
            timeline_read(timeline, lane, column, cores);
            sum += cores[rank] * (double)(left < timeline->column_ns ? left : timeline->column_ns);
        }
    }
    return sum / 1e9;
}

Test(timeline, quick_turns_keep_their_proportions_as_columns_widen)
{
    struct timeline *timeline = timeline_create(2, 0);
    const struct seen_process a = {.pid = 1, .name = "a"}, b = {.pid = 2, .name = "b"};
    for (int64_t time = 0; time < 10 * SECOND; time += SECOND / 1000) {
        timeline_set(timeline, time, 1, &a);
        timeline_set(timeline, time + SECOND / 4000, 1, &b);
    }
    timeline_close(timeline, 10 * SECOND);
    cr_expect_float_eq(seconds_in_grid(timeline, 0), 2.5, 1e-6);
    cr_expect_float_eq(seconds_in_grid(timeline, 1), 7.5, 1e-6);
    cr_expect_float_eq(timeline->held_fraction, 0.5, 1e-9);
    cr_expect_eq(timeline->handovers, 19999);
    timeline_free(timeline);
}

Test(timeline, a_week_of_thousands_of_programs_is_a_small_picture)
{
    enum { CORES = 4096, CHANGES = 12000 };
    const int64_t week = SECOND * 7 * 24 * 3600;
    struct timeline *timeline = timeline_create(CORES, 0);
    uint64_t seed = 1;
    for (int i = 0; i < CHANGES; i++) {
        struct seen_process process = {.pid = i % 2 ? i : i % 14, .name = "job"};
        timeline_set(timeline, week / CHANGES * i, (unsigned)random_below(&seed, CORES), &process);
    }
    timeline_close(timeline, week);
    double drawn = 0;
    for (unsigned rank = 0; rank <= NAMED_HOLDERS; rank++)
        drawn += seconds_in_grid(timeline, rank);
    cr_expect_float_eq(drawn / CORES / ((double)week / 1e9), timeline->held_fraction, 1e-6);

    char *text;
    size_t size;
    FILE *svg = open_memstream(&text, &size);
    timeline_draw(timeline, svg);
    cr_assert_eq(fclose(svg), 0);
    cr_expect_lt(size, 1 << 20);
    free(text);
    timeline_free(timeline);
}

Test(timeline, the_largest_holders_are_named_however_many_come_between)
{
    enum { JOBS = 10000 };
    struct timeline *timeline = timeline_create(2, 0);
    timeline_set(timeline, 0, 0, &(struct seen_process){.pid = 1, .name = "early"});
    timeline_set(timeline, 5 * SECOND, 0, NULL);
    for (int i = 0; i < JOBS; i++)
        timeline_set(timeline, (5 + i) * SECOND, 1,
                     &(struct seen_process){.pid = i, .name = "job"});
    timeline_set(timeline, (5 + JOBS) * SECOND, 1,
                 &(struct seen_process){.pid = 1, .name = "late\n"});
    timeline_close(timeline, (500 + JOBS) * SECOND);
    cr_expect_eq(timeline->handovers, JOBS);
    cr_expect_eq(timeline->holder_count + timeline->lumped_count, JOBS + 2);
    cr_assert_eq(timeline->named_count, NAMED_HOLDERS);
    cr_expect_str_eq(timeline->named[0]->name, "early");
    cr_expect_str_eq(timeline->named[NAMED_HOLDERS - 1]->name, "late\\x0a");
    cr_expect_float_eq(seconds_in_grid(timeline, 0), 5, 1e-6);
    cr_expect_float_eq(seconds_in_grid(timeline, NAMED_HOLDERS - 1), 495, 1e-6);
    timeline_free(timeline);
}

Test(timeline, names_keep_their_letters_and_lose_their_control_characters)
{
    static const char *const cases[][2] = {
        {"größe 熱 <&>", "größe 熱 <&>"},
        {"a\033[2J\n\177", "a\\x1b[2J\\x0a\\x7f"},
        {"\302\233\342\200\256\342\200\254", "\\xc2\\x9b\\xe2\\x80\\xae\\xe2\\x80\\xac"},
        {"cut\347\206", "cut\\xe7\\x86"},
        {"\355\240\200\357\277\277", "\\xed\\xa0\\x80\\xef\\xbf\\xbf"},
    };
    char out[NAME_SIZE];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_str_eq(text_escape(cases[i][0], out, sizeof out), cases[i][1]);
    cr_expect_str_eq(text_escape("熱熱熱", out, 8), "熱熱");
    cr_expect_eq(text_fitting("熱熱", 3), 3);
}

Test(timeline, long_lists_of_cores_are_cut_between_numbers)
{
    const unsigned cores[] = {0, 1, 2, 8, 100, 101};
    char out[BRIEF_SIZE];
    cr_expect_str_eq(text_ranges(cores, 6, out, sizeof out), "0-2,8,100-101");
    cr_expect_str_eq(text_ranges(cores, 6, out, 12), "0-2,8...");
}
