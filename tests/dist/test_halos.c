/* What the members of a team may do around exchanges that wait only for neighbours. */
#include "tests/dist/fixture.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

TestSuite(halos, .init = eight_tiles, .timeout = 60);

enum { LENGTH = 600, ROUNDS = 6 };

static claim_array make_ring(claim_t claim, size_t width)
{
    return make_array(
        claim, (claim_array_spec){CLAIM_I64, 2, {LENGTH, width}, .halo = {1}, .periodic = {true}});
}

/* Each element becomes its position plus the round. */
static void write_share(claim_array array, int64_t round)
{
    claim_part part;
    claim_check(claim_array_open(array, &part));
    part = claim_part_share(&part);
    for (size_t i = 0; i < part.size; i++)
        ((int64_t *)part.data)[i] = (int64_t)(part.first[0] * part.count[1] + i) + round;
    claim_check(claim_array_close(array));
}

static void check_halos(claim_array array, int64_t round)
{
    claim_part part;
    claim_check(claim_array_open(array, &part));
    const size_t width = part.count[1], before = (part.first[0] + LENGTH - 1) % LENGTH * width;
    const size_t after = (part.first[0] + part.count[0]) % LENGTH * width;
    for (size_t j = 0; j < width && part.size > 0; j++) {
        REQUIRE(((int64_t *)claim_part_row(&part, -1))[j] == (int64_t)(before + j) + round);
        REQUIRE(((int64_t *)part.data)[part.size + j] == (int64_t)(after + j) + round);
    }
    claim_check(claim_array_close(array));
}

static void close_at_different_times(void *arg)
{
    const claim_array array = *(claim_array *)arg;
    claim_part part;
    claim_check(claim_array_open(array, &part));
    for (unsigned round = 0; round < ROUNDS; round++) {
        write_share(array, round);
        claim_check(claim_array_exchange(array));
        check_halos(array, round);
        if (round == ROUNDS - 1 - claim_team_rank() % 3)
            claim_check(claim_array_close(array));
    }
}

Test(halos, members_may_close_an_array_after_different_exchanges)
{
    const claim_t claim = claim_of(3, 5);
    for (size_t width = 1; width <= 5000; width *= 70) {
        const claim_array array = make_ring(claim, width);
        OK(in_team(claim, close_at_different_times, &array, sizeof array));
    }
    OK(claim_retreat(claim));
}

static void end_in_any_order(void *arg)
{
    const claim_array *arrays = arg;
    for (unsigned round = 0; round < ROUNDS; round++) {
        const unsigned turn = claim_team_rank() + round;
        for (unsigned k = 0; k < 2; k++) {
            write_share(arrays[k], round);
            claim_check(claim_array_exchange_begin(arrays[k]));
        }
        for (unsigned k = 0; k <= 2; k++) {
            if (k == turn % 3)
                claim_barrier();
            if (k == 2)
                break;
            claim_check(claim_array_exchange_end(arrays[(turn + k) % 2]));
            check_halos(arrays[(turn + k) % 2], round);
        }
    }
}

Test(halos, members_may_end_exchanges_in_any_order_and_on_either_side_of_a_barrier)
{
    const claim_t claim = claim_of(3, 5);
    const claim_array arrays[] = {make_ring(claim, 2), make_ring(claim, 3000)};
    OK(in_team(claim, end_in_any_order, arrays, sizeof arrays));
    OK(claim_retreat(claim));
}

static SHARED atomic_bool first_is_done, last_has_come;

static void exchange_ahead(void *array)
{
    while (claim_team_rank() == 3 && !atomic_load(&first_is_done))
        usleep(100);
    claim_check(claim_array_exchange(*(claim_array *)array));
    if (claim_team_rank() == 0)
        atomic_store(&first_is_done, true);
}

Test(halos, an_exchange_waits_only_for_neighbours)
{
    const claim_t claim = claim_of(4, 4);
    const claim_array array =
        make_array(claim, (claim_array_spec){CLAIM_I64, 1, {LENGTH}, .halo = {1}});
    OK(in_team(claim, exchange_ahead, &array, sizeof array));
    OK(claim_retreat(claim));
}

/* The last place, which has no part yet, is late. */
static void move_after_own_exchange(void *arg)
{
    const claim_array array = *(claim_array *)arg;
    write_share(array, 7);
    if (claim_team_rank() == 3) {
        usleep(60000);
        atomic_store(&last_has_come, true);
    }
    claim_check(claim_array_exchange(array));
    if (claim_team_rank() == 0) {
        claim_check(claim_array_rebalance(array));
        REQUIRE(atomic_load(&last_has_come));
    }
    claim_barrier();
    check_halos(array, 7);
}

Test(halos, no_move_comes_while_only_some_members_have_exchanged)
{
    const claim_t claim = claim_of(1, 1);
    const claim_array array = make_ring(claim, 2);
    resize(claim, 4, 4);
    OK(in_team(claim, move_after_own_exchange, &array, sizeof array));
    cr_expect_eq(info_of(array).places, 4);
    OK(claim_retreat(claim));
}

static SHARED atomic_int first_round, last_round;
static SHARED atomic_bool has_moved;

/* The first member is slow, so each of the others gets one exchange further than the one before. */
static void exchange_until_told(void *array)
{
    for (int round = 1; last_round == 0 || round <= last_round; round++) {
        if (claim_team_rank() == 0) {
            atomic_store(&first_round, round);
            if (has_moved && last_round == 0)
                atomic_store(&last_round, round + (int)claim_team_size());
            usleep(1000);
        }
        claim_check(claim_array_exchange(*(claim_array *)array));
    }
}

static void *rebalance_and_tell(void *array)
{
    while (atomic_load(&first_round) < 5)
        usleep(1000);
    claim_check(claim_array_rebalance(*(claim_array *)array));
    atomic_store(&has_moved, true);
    return NULL;
}

Test(halos, a_move_gets_its_turn_though_members_are_at_different_exchanges)
{
    const claim_t claim = claim_of(3, 3);
    claim_array array = make_array(claim, (claim_array_spec){CLAIM_I64, 1, {LENGTH}, .halo = {1}});
    resize(claim, 4, 4);
    pthread_t mover;
    cr_assert_eq(pthread_create(&mover, NULL, rebalance_and_tell, &array), 0);
    OK(in_team(claim, exchange_until_told, &array, sizeof array));
    pthread_join(mover, NULL);
    cr_expect_eq(info_of(array).places, 4);
    OK(claim_retreat(claim));
}

/* The last member has the second array open, and is two exchanges ahead of the first member. */
static void move_what_a_far_member_has_open(void *arg)
{
    const claim_array *arrays = arg;
    claim_part part;
    const bool is_last = claim_team_rank() == 3;
    if (is_last)
        claim_check(claim_array_open(arrays[1], &part));
    claim_barrier();
    if (claim_team_rank() == 0)
        REQUIRE(claim_array_destroy(arrays[1]) == CLAIM_BUSY);
    for (unsigned round = 0; round < ROUNDS; round++)
        claim_check(claim_array_exchange(arrays[0]));
    if (is_last)
        claim_check(claim_array_close(arrays[1]));
}

Test(halos, a_wait_through_a_row_of_neighbours_is_a_deadlock)
{
    const claim_t claim = claim_of(4, 4);
    const claim_array_spec spec = {CLAIM_I64, 1, {LENGTH}, .halo = {1}};
    const claim_array arrays[] = {make_array(claim, spec), make_array(claim, spec)};
    OK(in_team(claim, move_what_a_far_member_has_open, arrays, sizeof arrays));
    OK(claim_retreat(claim));
}

static void destroy_before_beginning(void *arg)
{
    const claim_array *arrays = arg;
    claim_part part;
    if (claim_team_rank() == 1)
        claim_check(claim_array_open(arrays[0], &part));
    claim_barrier();
    if (claim_team_rank() == 0)
        REQUIRE(claim_array_destroy(arrays[0]) == CLAIM_BUSY);
    for (unsigned k = 0; k < 2; k++)
        claim_check(claim_array_exchange_begin(arrays[k]));
    claim_barrier();
    for (unsigned k = 0; k < 2; k++)
        claim_check(claim_array_exchange_end(arrays[k]));
    if (claim_team_rank() == 1)
        claim_check(claim_array_close(arrays[0]));
}

Test(halos, a_wait_behind_begun_exchanges_is_a_deadlock)
{
    const claim_t claim = claim_of(2, 2);
    const claim_array arrays[] = {make_ring(claim, 1), make_ring(claim, 1)};
    OK(in_team(claim, destroy_before_beginning, arrays, sizeof arrays));
    OK(claim_retreat(claim));
}
