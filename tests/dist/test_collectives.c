/* The collectives of <claims/collective.h>, and large all-reduces. */
#include "tests/dist/fixture.h"

#include <claims/collective.h>
#include <stdatomic.h>
#include <unistd.h>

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
    /* For its sake new places come between the old, so a host's members are not side by side. */
    make_array(claim, (claim_array_spec){.type = CLAIM_F64, .dims = 1, .shape = {LARGE}});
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

enum collective {
    BARRIER,
    SUM,
    LARGE_SUM,
    BROADCAST,
    GATHER,
    ALL_GATHER,
    SCAN,
    ALL_TO_ALL,
    VARYING
};
enum mistake { RETURNS, GIVES_UP, OTHER_CALL, OTHER_SIZE, NO_BUFFER };

struct mistaken_call {
    enum collective collective;
    enum mistake mistake;
    unsigned culprit, culprits; /* the first, and how many */
    bool others_come_late;
};

/* The buffer is freed at once, so that a sanitizer sees whoever still uses it after a failure. */
static void take_part(enum collective collective, size_t count, bool has_buffer)
{
    const size_t size = count * sizeof(double);
    double *own = has_buffer ? calloc(LARGE, size) : NULL;
    size_t sizes[MOST_MEMBERS] = {size, size};
    void *received = NULL;
    if (collective == BARRIER)
        claim_barrier();
    else if (collective == SUM || collective == LARGE_SUM)
        (void)claim_all_reduce(own, collective == SUM ? count : LARGE * count, CLAIM_F64,
                               CLAIM_SUM);
    else if (collective == BROADCAST)
        (void)claim_team_broadcast(own, size, 1);
    else if (collective == GATHER)
        (void)claim_team_gather(own, size, own, 1);
    else if (collective == ALL_GATHER)
        (void)claim_team_all_gather(own, size, own);
    else if (collective == SCAN)
        (void)claim_team_scan(own, count, CLAIM_F64, CLAIM_SUM);
    else if (collective == ALL_TO_ALL)
        (void)claim_team_all_to_all(own, size, own);
    else
        (void)claim_team_all_to_all_varying(own, sizes, &received, sizes);
    free(received);
    free(own);
}

static void err(void *arg)
{
    const struct mistaken_call *call = arg;
    const unsigned rank = claim_team_rank();
    if (rank < call->culprit || rank >= call->culprit + call->culprits) {
        if (call->others_come_late)
            usleep(1000);
        take_part(call->collective, 1, true);
    } else if (call->mistake == GIVES_UP) {
        claim_fail(CLAIM_FAILED, "the cause");
    } else if (call->mistake == OTHER_CALL) {
        take_part(call->collective == BARRIER ? BROADCAST : BARRIER, 1, true);
    } else if (call->mistake != RETURNS) {
        take_part(call->collective, call->mistake == OTHER_SIZE ? 2 : 1,
                  call->mistake != NO_BUFFER);
    }
}

static void expect_failure(claim_t claim, const struct mistaken_call *call)
{
    /* Where calls differ, a member may also be done with its own and have returned. */
    static const char *const words[] = {"returned", "the cause", "member", "disagree", "was given"};
    const bool has_no_size = call->collective == BARRIER || call->collective == VARYING;
    if ((call->mistake == OTHER_SIZE && has_no_size) ||
        (call->mistake == NO_BUFFER && call->collective == BARRIER))
        return;
    const claim_status status = in_team(claim, err, call, sizeof *call);
    cr_assert(status == (call->mistake == GIVES_UP ? CLAIM_FAILED : CLAIM_INVALID) &&
                  strstr(claim_error(), words[call->mistake]) != NULL,
              "collective %d, mistake %d of %u members from %u: %s, %s", call->collective,
              call->mistake, call->culprits, call->culprit, claim_status_name(status),
              claim_error());
}

/* Two culprits are sometimes all the members of a host, which has then ended when letters come. */
Test(collectives, members_that_err_fail_the_team_with_their_cause_and_the_next_team_works)
{
    enum { MEMBERS = 7 };
    const claim_t claim = claim_of(4, MEMBERS);
    unsigned round = 0;
    for (enum collective collective = BARRIER; collective <= VARYING; collective++) {
        for (enum mistake mistake = RETURNS; mistake <= NO_BUFFER; mistake++) {
            for (unsigned culprit = 0; culprit < MEMBERS; culprit++, round++)
                expect_failure(claim, &(struct mistaken_call){collective, mistake, culprit,
                                                              1 + round % 2, round % 3 != 0});
            OK(in_team(claim, all_to_all, NULL, 0));
        }
    }
    OK(claim_retreat(claim));
}

/* Counted from root 1, member 4 waits for member 3, which is on another host if there are several.
 * That asks the root only when the root's whole host has long returned. */
static void broadcast_without_root(void *unused)
{
    if (claim_team_rank() == 3)
        usleep(30000);
    if (claim_team_rank() == 3 || claim_team_rank() == 4)
        (void)claim_team_broadcast(unused, 0, 1);
}

Test(collectives, a_failure_reaches_members_that_do_not_wait_for_the_culprit, .timeout = 10)
{
    const claim_t claim = claim_of(8, 8);
    REFUSED(in_team(claim, broadcast_without_root, NULL, 0), CLAIM_INVALID, "returned");
    OK(claim_retreat(claim));
}

struct lagging_member {
    unsigned rank, calls_behind;
    bool meets;       /* in a barrier, where the others make calls that send nothing */
    bool others_meet; /* afterwards */
};

static SHARED atomic_uint members_ahead;

static void lag_and_disagree(void *arg)
{
    const struct lagging_member *lagging = arg;
    if (claim_team_rank() != lagging->rank) {
        for (unsigned i = 0; i < lagging->calls_behind; i++)
            (void)claim_team_scan(NULL, 0, CLAIM_F64, CLAIM_SUM);
        members_ahead++;
        take_part(lagging->others_meet ? SUM : ALL_GATHER, 1, true);
        return;
    }
    while (members_ahead < claim_team_size() - 1)
        usleep(100);
    take_part(lagging->meets ? BARRIER : BROADCAST, 1, true);
}

Test(collectives, a_member_that_disagrees_is_found_however_far_behind_it_is, .timeout = 20)
{
    static const unsigned shapes[][2] = {{1, 2}, {2, 2}, {3, 5}}, lags[] = {1, 17, 1000};
    const claim_t claim = claim_of(1, 1);
    for (size_t shape = 0; shape < sizeof shapes / sizeof *shapes; shape++) {
        resize(claim, shapes[shape][0], shapes[shape][1]);
        for (unsigned rank = 0; rank < shapes[shape][1]; rank++) {
            for (unsigned i = 0; i < 4 * (sizeof lags / sizeof *lags); i++) {
                const struct lagging_member lagging = {rank, lags[i / 4], i & 1, i & 2};
                members_ahead = 0;
                REFUSED(in_team(claim, lag_and_disagree, &lagging, sizeof lagging), CLAIM_INVALID,
                        "disagree");
            }
        }
        OK(in_team(claim, all_to_all, NULL, 0));
    }
    OK(claim_retreat(claim));
}

/* The first member's neighbour sends its halo only when the first is many calls further. */
static void exchange_around_many_calls(void *arg)
{
    const claim_array array = *(const claim_array *)arg;
    while (claim_team_rank() > 0 && members_ahead == 0)
        usleep(100);
    claim_check(claim_array_exchange_begin(array));
    for (unsigned i = 0; i < 100; i++)
        claim_check(claim_team_scan(NULL, 0, CLAIM_F64, CLAIM_SUM));
    members_ahead++;
    claim_barrier();
    claim_check(claim_array_exchange_end(array));
}

Test(collectives, an_exchange_stays_open_during_any_number_of_calls, .timeout = 20)
{
    const claim_t claim = claim_of(2, 2);
    const claim_array array = make_array(
        claim, (claim_array_spec){.type = CLAIM_F64, .dims = 1, .shape = {LARGE}, .halo = {1}});
    OK(in_team(claim, exchange_around_many_calls, &array, sizeof array));
    OK(claim_retreat(claim));
}

static void broadcast_from_nobody(void *unused)
{
    (void)claim_team_broadcast(unused, 0, claim_team_size());
}

Test(collectives, a_call_needs_a_team_and_a_root_in_it)
{
    const claim_t claim = claim_of(3, 5);
    REFUSED(in_team(claim, broadcast_from_nobody, NULL, 0), CLAIM_INVALID, "root 5 in a team of 5");
    REFUSED(claim_team_broadcast(NULL, 0, 0), CLAIM_INVALID, "no member of a team");
    OK(claim_retreat(claim));
}
