/* Reductions and exact totals. */
#include "tests/dist/fixture.h"

#include <complex.h>
#include <float.h>
#include <math.h>

TestSuite(sums, .init = eight_tiles, .timeout = 30);

static double total_of(const double *values, size_t count)
{
    claim_total total = {0};
    claim_total_add(&total, values, count);
    return claim_total_value(&total);
}

static double random_double(uint64_t *seed, int lowest, int highest)
{
    const double mantissa = (double)(int64_t)random_next(seed) * 0x1p-63;
    return ldexp(mantissa, lowest + (int)random_below(seed, highest - lowest + 1));
}

/* One addition of doubles is rounded correctly, so a + b is the answer when all else cancels. */
Test(sums, a_total_is_rounded_once_whatever_cancels)
{
    uint64_t seed = 1;
    static double values[2002];
    for (int round = 0; round < 600; round++) {
        const int lowest = -1080 + (int)random_below(&seed, 2100);
        const int highest = round % 3 == 0 ? 1023 : (int)fmin(1023, lowest + round % 100);
        const size_t half = random_below(&seed, 1000);
        for (size_t i = 0; i < half; i++) {
            values[i] = random_double(&seed, lowest, highest);
            values[2 * half + 1 - i] = -values[i];
        }
        const double a = values[half] = random_double(&seed, lowest, lowest + 3);
        const double b = values[half + 1] = random_double(&seed, lowest - 60, lowest);
        cr_assert_eq(total_of(values, 2 * half + 2), a + b, "round %d", round);
    }
}

Test(sums, totals_at_the_edges)
{
    double many[64] = {DBL_MAX, DBL_MAX, -DBL_MAX};
    cr_expect_eq(total_of(many, 64), DBL_MAX);
    cr_expect_eq(total_of(many, 2), INFINITY);
    many[40] = -INFINITY;
    cr_expect_eq(total_of(many, 64), -INFINITY);
    many[41] = INFINITY;
    cr_expect(isnan(total_of(many, 64)));
    cr_expect(isnan(total_of((double[32]){1, NAN}, 32)));
    cr_expect_eq(total_of((double[]){1, 0x1p-53}, 2), 1, "a tie goes to even");
    cr_expect_eq(total_of((double[]){1, 0x1p-53, 0x1p-1074}, 3), 1 + 0x1p-52);
    cr_expect_eq(total_of(NULL, 0), 0);
}

static void sum_ranks(void *arg)
{
    (void)arg;
    claim_total total = {0};
    claim_total_add(&total, (double[]){claim_team_rank() % 2 ? 1e30 : -1e30, claim_team_rank()}, 2);
    REQUIRE(claim_total_all_reduce(&total) == CLAIM_OK && claim_total_value(&total) == 15);
}

Test(sums, a_team_adds_its_totals_exactly)
{
    const claim_t claim = claim_of(3, 6);
    OK(in_team(claim, sum_ranks, NULL, 0));
    OK(claim_retreat(claim));
}

Test(sums, results_depend_on_neither_splits_nor_places)
{
    enum { ROWS = 300, COLUMNS = 211, SIZE = ROWS * COLUMNS };
    static double values[SIZE], squares[SIZE];
    uint64_t seed = 2;
    double least = INFINITY;
    for (size_t i = 0; i < SIZE; i++) {
        values[i] = random_double(&seed, -40, 40);
        squares[i] = values[i] * values[i];
        least = fmin(least, values[i]);
    }
    const claim_t claim = claim_of(1, 1);
    for (unsigned splits = 0; splits < 16; splits++) {
        resize(claim, 1 + splits % 7, 1 + splits % 7 + splits % 2);
        const claim_array array = make_array(
            claim,
            (claim_array_spec){CLAIM_F64, 2, {ROWS, COLUMNS}, .split = {splits / 4, splits % 4}});
        OK(claim_array_put(array, 0, SIZE, values));
        double sum, dot, min;
        OK(claim_array_reduce(array, CLAIM_SUM, &sum));
        OK(claim_array_reduce(array, CLAIM_MIN, &min));
        OK(claim_array_dot(array, array, &dot));
        cr_expect(sum == total_of(values, SIZE) && dot == total_of(squares, SIZE) && min == least);
        OK(claim_array_destroy(array));
    }
    OK(claim_retreat(claim));
}

enum { SAMPLES = 40500 };

/* Small whole numbers, so that a plain sum is exact. The extremes occur once. */
#define CHECK_TYPE(claim, spec, name, number, sum_type)                                            \
    do {                                                                                           \
        static number values[SAMPLES];                                                             \
        sum_type expected = 0;                                                                     \
        for (size_t i = 0; i < SAMPLES; i++) {                                                     \
            values[i] = (number)(i == 12345 ? 1 : i == SAMPLES - 2 ? 99 : 2 + i % 89);             \
            expected += values[i];                                                                 \
        }                                                                                          \
        number results[3];                                                                         \
        reduce_three_ways(claim, spec, name, values, results);                                     \
        cr_expect(results[0] == (number)expected && results[1] == 1 && results[2] == 99, #name);   \
    } while (0)

static void reduce_three_ways(claim_t claim, claim_array_spec spec, claim_type type,
                              const void *values, void *results)
{
    spec.type = type;
    const claim_array array = make_array(claim, spec);
    const size_t size = info_of(array).element_size;
    OK(claim_array_put(array, 0, SAMPLES, values));
    OK(claim_array_reduce(array, CLAIM_SUM, results));
    OK(claim_array_reduce(array, CLAIM_MIN, (char *)results + size));
    OK(claim_array_reduce(array, CLAIM_MAX, (char *)results + 2 * size));
    OK(claim_array_destroy(array));
}

/* The second operand has no halo, so the runs of the two end in different places. */
static void check_products(claim_t claim, claim_array_spec spec)
{
    static float singles[SAMPLES];
    static float complex pairs[SAMPLES];
    double expected = 0, dot;
    float complex sum = 0, got;
    for (size_t i = 0; i < SAMPLES; i++) {
        singles[i] = (float)(i % 89);
        expected += singles[i] * singles[i];
        sum += pairs[i] = singles[i] + (float)(i % 7) * I;
    }
    spec.type = CLAIM_F32;
    const claim_array a = make_array(claim, spec);
    spec.type = CLAIM_C64;
    const claim_array z = make_array(claim, spec);
    const claim_array b = make_array(
        claim, (claim_array_spec){CLAIM_F32, 2, .shape = {spec.shape[0], spec.shape[1]}});
    OK(claim_array_put(a, 0, SAMPLES, singles));
    OK(claim_array_put(z, 0, SAMPLES, pairs));
    OK(claim_array_copy(b, a));
    OK(claim_array_dot(b, a, &dot));
    OK(claim_array_reduce(z, CLAIM_SUM, &got));
    cr_expect(dot == expected && got == sum);
}

Test(sums, short_and_long_rows_between_halos)
{
    const claim_t claim = claim_of(2, 3);
    for (size_t columns = 3; columns < SAMPLES; columns *= 30) {
        const claim_array_spec spec = {
            .dims = 2, .shape = {SAMPLES / columns, columns}, .halo = {1, 1}};
        CHECK_TYPE(claim, spec, CLAIM_I8, int8_t, int64_t);
        CHECK_TYPE(claim, spec, CLAIM_U16, uint16_t, int64_t);
        CHECK_TYPE(claim, spec, CLAIM_I32, int32_t, int64_t);
        CHECK_TYPE(claim, spec, CLAIM_U64, uint64_t, uint64_t);
        CHECK_TYPE(claim, spec, CLAIM_F32, float, double);
        CHECK_TYPE(claim, spec, CLAIM_F64, double, double);
        check_products(claim, spec);
    }
    OK(claim_retreat(claim));
}

Test(sums, a_nan_anywhere_is_the_extreme)
{
    const claim_t claim = claim_of(1, 1);
    const claim_array array = make_array(claim, (claim_array_spec){CLAIM_F64, 1, .shape = {1200}});
    for (size_t at = 0; at < 1200; at += 109) {
        double least, most;
        OK(claim_array_put(array, at, 1, &(double){NAN}));
        OK(claim_array_reduce(array, CLAIM_MIN, &least));
        OK(claim_array_reduce(array, CLAIM_MAX, &most));
        cr_expect(isnan(least) && isnan(most), "at %zu", at);
        OK(claim_array_put(array, at, 1, &(double){1}));
    }
    OK(claim_retreat(claim));
}

static claim_array three(claim_t claim, claim_type type, const void *values)
{
    const claim_array array = make_array(claim, (claim_array_spec){type, 1, .shape = {3}});
    OK(claim_array_put(array, 0, 3, values));
    return array;
}

Test(sums, every_kind_of_element)
{
    const claim_t claim = claim_of(2, 2);
    int8_t byte;
    const claim_array bytes = three(claim, CLAIM_I8, (int8_t[]){100, -7, 100});
    OK(claim_array_reduce(bytes, CLAIM_SUM, &byte));
    cr_expect_eq(byte, -63, "integers wrap around");
    OK(claim_array_reduce(bytes, CLAIM_MIN, &byte));
    cr_expect_eq(byte, -7);

    float single;
    double dot;
    const claim_array floats = three(claim, CLAIM_F32, (float[]){0x1p30F, 1, -0x1p30F});
    OK(claim_array_reduce(floats, CLAIM_SUM, &single));
    OK(claim_array_dot(floats, floats, &dot));
    cr_expect(single == 1 && dot == 0x1p61);
    OK(claim_array_reduce(three(claim, CLAIM_F32, (float[]){1, NAN, 2}), CLAIM_MAX, &single));
    cr_expect(isnan(single));

    double complex z;
    const claim_array numbers = three(claim, CLAIM_C128, (double complex[]){1 + 2 * I, 3, 4 * I});
    OK(claim_array_reduce(numbers, CLAIM_SUM, &z));
    cr_expect_eq(z, 4 + 6 * I);

    const claim_view none = claim_view_slice(claim_view_of(floats), 0, 1, 1);
    REFUSED(claim_array_reduce(numbers, CLAIM_MAX, &z), CLAIM_INVALID, "complex");
    REFUSED(claim_view_reduce(none, CLAIM_MAX, &single), CLAIM_INVALID, "no elements");
    REFUSED(claim_array_dot(floats, bytes, &dot), CLAIM_INVALID, "dot product");
    OK(claim_retreat(claim));
}

/* (1 + e)(1 - e) - 1 is -e * e, which is lost if the first product is rounded to 1. */
Test(sums, a_dot_product_rounds_each_product_to_a_double)
{
    const claim_t claim = claim_of(2, 2);
    claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {2}};
    claim_array a = make_array(claim, spec), b = make_array(claim, spec);
    double dot;
    OK(claim_array_put(a, 0, 2, (double[]){1 + 0x1p-30, 1}));
    OK(claim_array_put(b, 0, 2, (double[]){1 - 0x1p-30, -1}));
    OK(claim_array_dot(a, b, &dot));
    cr_expect(dot == 0);

    spec.type = CLAIM_F32;
    a = make_array(claim, spec);
    b = make_array(claim, spec);
    OK(claim_array_put(a, 0, 2, (float[]){1 + 0x1p-20F, 1}));
    OK(claim_array_put(b, 0, 2, (float[]){1 - 0x1p-20F, -1}));
    OK(claim_array_dot(a, b, &dot));
    cr_expect(dot == -0x1p-40);
    OK(claim_retreat(claim));
}
