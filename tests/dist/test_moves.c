/* When arrays move, what that costs, and who has to wait. */
#include "runtime/hosts.h"
#include "tests/dist/fixture.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

TestSuite(moves, .init = eight_tiles, .timeout = 60);

static claim_array numbered_vector(claim_t claim, size_t length, bool follow)
{
    return make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {length}, .follow = follow});
}

Test(moves, each_newcomer_moves_what_the_paper_says)
{
    const size_t size = (size_t)840 * 8;
    const claim_t claim = claim_of(1, 1);
    const claim_array array = numbered_vector(claim, size, false);
    for (unsigned p = 1; p < 8; p++) {
        const uint64_t before = info_of(array).traffic.moved;
        OK(claim_reinvade(claim, shape_of(p + 1, p + 1)));
        OK(claim_array_rebalance(array));
        cr_expect_eq(info_of(array).traffic.moved - before,
                     p % 2 == 0 ? size * (p + 2) / 4 / (p + 1) : size * (p + 1) / 4 / p, "%u", p);
    }
    OK(claim_array_rebalance(array));
    cr_expect_eq(info_of(array).traffic.moves, 7);
    cr_expect(is_numbered(array));
    OK(claim_retreat(claim));
}

Test(moves, places_that_come_and_go_leave_an_array_alone)
{
    const claim_t claim = claim_of(1, 2);
    const claim_array array = numbered_vector(claim, 1000, false);
    resize(claim, 4, 4);
    claim_array_spec spec = {.dims = 1, .shape = {999}, .max_places = 1};
    const claim_array limited = make_numbered(claim, spec);
    resize(claim, 1, 1);
    cr_expect_eq(info_of(array).traffic.moves + info_of(limited).traffic.moves, 0);
    spec.max_places = 0;
    cr_expect_eq(info_of(make_numbered(claim, spec)).places, 1, "it joined places that have left");
    OK(claim_retreat(claim));
}

Test(moves, a_follower_skips_a_move_that_gains_too_little)
{
    simulate_tiles(4, 20);
    const claim_t claim = claim_of(1, 20);
    const claim_array array = numbered_vector(claim, 6100, true);
    resize(claim, 3, 60);
    cr_expect_eq(info_of(array).places, 3);
    resize(claim, 4, 61);
    cr_expect_eq(info_of(array).traffic.moves, 1, "one core more than 60 gains under 2%%");
    resize(claim, 4, 70);
    cr_expect_eq(info_of(array).places, 4);
    cr_expect(is_numbered(array));
    OK(claim_retreat(claim));
}

Test(moves, a_follower_with_replicas_gets_one_at_each_new_place)
{
    const claim_t claim = claim_of(1, 1);
    const claim_array array = make_numbered(
        claim,
        (claim_array_spec){.dims = 1, .shape = {9}, .split = {CLAIM_REPLICATED}, .follow = true});
    resize(claim, 3, 3);
    cr_expect_eq(held_at(array, 2), 9);
    cr_expect_eq(info_of(array).traffic.moved, 18);
    OK(claim_retreat(claim));
}

static claim_status rebalance_in_callback(const claim_change *change, void *array)
{
    (void)change;
    return claim_array_rebalance(*(claim_array *)array);
}

Test(moves, a_rebalance_during_a_change_aims_at_the_places_after_it)
{
    const claim_t claim = claim_of(2, 2);
    claim_array array = numbered_vector(claim, 1000, false);
    OK(claim_reinvade_with(claim, shape_of(5, 5), rebalance_in_callback, &array));
    cr_expect_eq(held_at(array, 4), 200);
    resize(claim, 6, 6);
    cr_expect_eq(info_of(array).traffic.moves, 1);
    OK(claim_retreat(claim));
}

static void move_from_loop(const claim_part *part, void *array)
{
    (void)part;
    REQUIRE(claim_array_rebalance(*(claim_array *)array) == CLAIM_BUSY);
}

static void move_while_open(void *arg)
{
    const claim_array *arrays = arg;
    claim_part part;
    REQUIRE(claim_array_open(arrays[0], &part) == CLAIM_OK);
    REQUIRE(claim_array_rebalance(arrays[0]) == CLAIM_BUSY);
    REQUIRE(claim_array_destroy(arrays[0]) == CLAIM_BUSY);
    REQUIRE(claim_array_rebalance(arrays[1]) == CLAIM_OK);
    REQUIRE(claim_reinvade_with(claim_current(), shape_of(1, 1), NULL, NULL) == CLAIM_BUSY);
    REQUIRE(claim_places(claim_current()) == 3);
    REQUIRE(claim_array_close(arrays[0]) == CLAIM_OK);
    REQUIRE(claim_array_for(1, arrays, move_from_loop, arrays, sizeof *arrays) == CLAIM_OK);
    REQUIRE(claim_array_rebalance(arrays[0]) == CLAIM_OK);
}

Test(moves, a_move_is_busy_if_its_caller_holds_a_pointer)
{
    const claim_t claim = claim_of(2, 2);
    claim_array arrays[2] = {numbered_vector(claim, 90, false), numbered_vector(claim, 9, false)};
    resize(claim, 3, 3);
    OK(claim_infect(claim, move_while_open, arrays, sizeof arrays));
    cr_expect(is_numbered(arrays[0]) && held_at(arrays[0], 2) == 30);
    OK(claim_retreat(claim));
}

static void *rebalance_in_thread(void *array)
{
    cr_expect_eq(claim_array_rebalance(*(claim_array *)array), CLAIM_OK);
    return NULL;
}

/* The write through the pointer would be lost if the move did not wait for it. */
static void write_while_a_move_waits(void *arg)
{
    claim_array *array = arg, other;
    claim_part part, again;
    claim_array_info info;
    pthread_t mover;
    REQUIRE(claim_array_open(*array, &part) == CLAIM_OK);
    ((int64_t *)part.data)[99] = -1;
    REQUIRE(pthread_create(&mover, NULL, rebalance_in_thread, array) == 0);
    usleep(20000);
    REQUIRE(claim_array_inspect(*array, &info) == CLAIM_OK && info.traffic.moves == 0);
    REQUIRE(claim_array_create(claim_current(), &info.spec, &other) == CLAIM_OK);
    REQUIRE(claim_array_open(*array, &again) == CLAIM_OK && claim_array_close(*array) == CLAIM_OK);
    ((int64_t *)part.data)[99] = 99;
    REQUIRE(claim_array_close(*array) == CLAIM_OK);
    pthread_join(mover, NULL);
}

Test(moves, a_move_waits_for_open_pointers_and_lets_their_holders_work)
{
    const claim_t claim = claim_of(1, 1);
    claim_array array = numbered_vector(claim, 100, false);
    resize(claim, 2, 2);
    OK(claim_infect(claim, write_while_a_move_waits, &array, sizeof array));
    cr_expect(is_numbered(array) && held_at(array, 1) == 50);
    OK(claim_retreat(claim));
}

static atomic_uint loops_ended;
static atomic_bool has_moved;

static void sleep_long(const claim_part *part, void *arg)
{
    (void)part, (void)arg;
    usleep(1000);
}

static void *loop_until_moved(void *array)
{
    for (; !has_moved && loops_ended < 2000; loops_ended++)
        cr_expect_eq(claim_array_for(1, array, sleep_long, NULL, 0), CLAIM_OK);
    return NULL;
}

/* While one loop runs, the others have the array and wait for their turn. */
Test(moves, a_move_gets_its_turn_among_loops_that_overlap)
{
    const claim_t claim = claim_of(1, 1);
    claim_array array = numbered_vector(claim, 100, false);
    resize(claim, 2, 2);
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, loop_until_moved, &array), 0);
    while (loops_ended < 8)
        usleep(1000);
    OK(claim_array_rebalance(array));
    has_moved = true;
    cr_expect_lt(loops_ended, 2000, "the move waited for the last loop");
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    cr_expect(is_numbered(array) && held_at(array, 1) == 50);
    OK(claim_retreat(claim));
}

static void keep_own_rows_in_place(void *arg)
{
    const claim_array array = *(claim_array *)arg;
    claim_part before, after;
    REQUIRE(claim_array_open(array, &before) == CLAIM_OK && claim_array_close(array) == CLAIM_OK);
    REQUIRE(claim_array_rebalance(array) == CLAIM_OK);
    REQUIRE(claim_array_open(array, &after) == CLAIM_OK && claim_array_close(array) == CLAIM_OK);
    REQUIRE(after.data == before.data && after.size == before.size / 2);
}

Test(moves, rows_that_stay_are_not_copied_and_the_rest_go_as_pages)
{
    const claim_t claim = claim_of(1, 1);
    claim_array array = numbered_vector(claim, 4 << 20, false);
    resize(claim, 2, 2);
    OK(claim_infect(claim, keep_own_rows_in_place, &array, sizeof array));
    const claim_array_traffic traffic = info_of(array).traffic;
    cr_expect(host_count() > 1 || traffic.remapped >= traffic.moved * 3 / 4);
    cr_expect(is_numbered(array));
    OK(claim_retreat(claim));
}

Test(moves, a_machine_of_many_places)
{
    simulate_tiles(200, 1);
    const claim_t claim = claim_of(96, 96);
    const claim_array rows = numbered_vector(claim, 1 << 18, true);
    const claim_array tiles =
        make_numbered(claim, (claim_array_spec){.dims = 2,
                                                .shape = {150, 150},
                                                .split = {CLAIM_BLOCK, CLAIM_CYCLIC},
                                                .halo = {2},
                                                .follow = true});
    resize(claim, 192, 192);
    cr_expect_lt(info_of(rows).traffic.moved, (1 << 18) * 0.51, "each place keeps half");
    int64_t most;
    OK(claim_array_reduce(tiles, CLAIM_MAX, &most));
    cr_expect_eq(most, 150 * 150 - 1);
    resize(claim, 61, 61);
    cr_expect(is_numbered(rows) && is_numbered(tiles));
    OK(claim_retreat(claim));
}

static void open_and_forget(void *array)
{
    claim_part part;
    REQUIRE(claim_array_open(*(claim_array *)array, &part) == CLAIM_OK);
}

static void forget_everywhere(void *array)
{
    const claim_status status = claim_team(open_and_forget, array, sizeof(claim_array));
    claim_fail(status, claim_error());
}

Test(moves, a_part_left_open_is_reported_and_blocks_no_move)
{
    claim_t claim;
    claim_array array;
    OK(claim_invade(shape_of(2, 2), &claim));
    OK(claim_array_create(claim, &(claim_array_spec){.type = CLAIM_F64, .dims = 1, .shape = {100}},
                          &array));
    REFUSED(claim_infect(claim, forget_everywhere, &array, sizeof array), CLAIM_INVALID,
            "still open");
    OK(claim_reinvade_with(claim, shape_of(1, 1), NULL, NULL));
    OK(claim_array_destroy(array));
    OK(claim_retreat(claim));
}
