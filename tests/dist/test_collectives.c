/* The collectives of <claims/collective.h>, and large all-reduces. */
#include "tests/dist/fixture.h"

#include <claims/collective.h>

TestSuite(collectives, .init = eight_tiles, .timeout = 120);

enum { MOST_MEMBERS = 16, LARGE = 5003 };

static void on_several_shapes(claim_fn *fn)
{
    static const unsigned shapes[][2] = {{1, 1}, {1, 2}, {3, 5}, {4, 7}};
    const claim_t claim = claim_of(1, 1);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        resize(claim, shapes[i][0], shapes[i][1]);
        OK(in_team(claim, fn, &i, sizeof i));
    }
    OK(claim_retreat(claim));
}

static void broadcast_and_gather(void *unused)
{
    (void)unused;
    const unsigned rank = claim_team_rank(), size = claim_team_size();
    for (unsigned root = 0; root < size; root++) {
        unsigned values[LARGE] = {[0] = rank, [LARGE - 1] = 7 * rank}, all[MOST_MEMBERS] = {0};
        claim_check(claim_team_broadcast(values, sizeof values, root));
        REQUIRE(values[0] == root && values[LARGE - 1] == 7 * root);
        claim_check(claim_team_gather(&rank, sizeof rank, rank == root ? all : NULL, root));
        for (unsigned i = 0; i < size && rank == root; i++)
            REQUIRE(all[i] == i);
        claim_check(claim_team_all_gather(&(unsigned){rank + root}, sizeof rank, all));
        for (unsigned i = 0; i < size; i++)
            REQUIRE(all[i] == i + root);
    }
    int64_t sums[2] = {rank + 1, -1};
    claim_check(claim_team_scan(sums, 2, CLAIM_I64, CLAIM_SUM));
    REQUIRE(sums[0] == (rank + 1) * (rank + 2) / 2 && sums[1] == -(int64_t)rank - 1);
}

Test(collectives, broadcasts_gathers_and_scans_work_from_every_root)
{
    on_several_shapes(broadcast_and_gather);
}

static void all_to_all(void *unused)
{
    (void)unused;
    const unsigned rank = claim_team_rank(), size = claim_team_size();
    unsigned values[MOST_MEMBERS];
    unsigned char bytes[3 * MOST_MEMBERS];
    size_t sizes[MOST_MEMBERS], came[MOST_MEMBERS], at = 0;
    for (unsigned i = 0; i < size; at += sizes[i++]) {
        values[i] = 100 * rank + i;
        sizes[i] = (rank + 2 * i) % 3;
        memset(bytes + at, (int)(16 * rank + i), sizes[i]);
    }
    claim_check(claim_team_all_to_all(values, sizeof *values, values));
    void *into = NULL;
    claim_check(claim_team_all_to_all_varying(bytes, sizes, &into, came));
    const unsigned char *next = into;
    for (unsigned i = 0; i < size; i++) {
        REQUIRE(values[i] == 100 * i + rank && came[i] == (i + 2 * rank) % 3);
        for (size_t k = 0; k < came[i]; k++)
            REQUIRE(*next++ == 16 * i + rank);
    }
    free(into);
}

Test(collectives, all_to_all_delivers_fixed_and_varying_sizes)
{
    on_several_shapes(all_to_all);
}

static double term(unsigned rank, size_t i)
{
    return 1.0 / (double)(3 + 7 * (size_t)rank + i);
}

/* The first ranks pair up until a power of two of terms is left, and those add up pairwise. */
static double sum_in_order(unsigned size, size_t i)
{
    double sums[MOST_MEMBERS] = {0};
    const unsigned power = 1U << (31 - __builtin_clz(size)), pairs = size - power;
    for (unsigned rank = 0; rank < size; rank++)
        sums[rank < 2 * pairs ? rank / 2 : rank - pairs] += term(rank, i);
    for (unsigned left = power / 2; left > 0; left /= 2)
        for (size_t k = 0; k < left; k++)
            sums[k] = sums[2 * k] + sums[2 * k + 1];
    return sums[0];
}

static void reduce_many(void *unused)
{
    (void)unused;
    static const size_t counts[] = {1, 2, 33, 2047, 2048, LARGE};
    for (const size_t *count = counts; count < counts + sizeof counts / sizeof *counts; count++) {
        double values[LARGE];
        for (size_t i = 0; i < *count; i++)
            values[i] = term(claim_team_rank(), i);
        claim_check(claim_all_reduce(values, *count, CLAIM_F64, CLAIM_SUM));
        for (size_t i = 0; i < *count; i++)
            REQUIRE(values[i] == sum_in_order(claim_team_size(), i));
    }
}

Test(collectives, the_order_of_an_all_reduce_depends_only_on_the_size_of_the_team)
{
    const claim_t claim = claim_of(1, 1);
    for (unsigned places = 1; places <= 8; places++) {
        for (unsigned cores = places; cores <= 2 * places; cores += (places + 1) / 2) {
            resize(claim, places, cores);
            OK(in_team(claim, reduce_many, NULL, 0));
        }
    }
    OK(claim_retreat(claim));
}

static void dot_twice(void *unused)
{
    (void)unused;
    double values[LARGE], ones[LARGE], sum = 0;
    claim_total exact = {0};
    for (size_t i = 0; i < LARGE; i++) {
        values[i] = term(claim_team_rank(), i);
        ones[i] = i % 2 == 0 ? 1 : -1;
    }
    claim_total_add(&exact, values, LARGE);
    claim_check(claim_total_all_reduce(&exact));
    claim_check(claim_team_dot(values, NULL, LARGE, &sum));
    REQUIRE(sum == claim_total_value(&exact));
    /* All but the last term cancel, which one pass cannot be sure of. */
    for (size_t i = 0; i + 1 < LARGE; i += 2)
        values[i + 1] = values[i];
    values[LARGE - 1] = 0x1p-300;
    claim_check(claim_team_dot(values, ones, LARGE, &sum));
    REQUIRE(sum == claim_team_size() * 0x1p-300);
}

Test(collectives, a_dot_product_is_exact)
{
    on_several_shapes(dot_twice);
}

enum mistake { RETURNS, MEETS, OTHER_SIZE, BAD_ROOT };

static void err(void *arg)
{
    const enum mistake mistake = *(const enum mistake *)arg;
    const bool errs = claim_team_rank() + 1 == claim_team_size();
    char bytes[8] = {0};
    if (!errs)
        (void)claim_team_broadcast(bytes, 8, 0);
    else if (mistake == MEETS)
        claim_barrier();
    else if (mistake != RETURNS)
        (void)claim_team_broadcast(bytes, mistake == OTHER_SIZE ? 4 : 8,
                                   mistake == BAD_ROOT ? 99 : 0);
}

Test(collectives, a_member_that_errs_fails_the_team_and_the_next_team_works)
{
    const claim_t claim = claim_of(3, 5);
    for (enum mistake mistake = RETURNS; mistake <= BAD_ROOT; mistake++) {
        REFUSED(in_team(claim, err, &mistake, sizeof mistake), CLAIM_INVALID, "team");
        OK(in_team(claim, all_to_all, &mistake, sizeof mistake));
    }
    REFUSED(claim_team_broadcast(NULL, 0, 0), CLAIM_INVALID, "no member of a team");
    OK(claim_retreat(claim));
}
