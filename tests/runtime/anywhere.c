#include "runtime/place/place.h"
#include "tests/runtime/expect.h"

#include <sched.h>
#include <string.h>

TestSuite(anywhere, .init = four_tiles_of_two, .timeout = 30);

static SHARED atomic_uint nodes, tiles_seen, stop;

static unsigned note_tile(void)
{
    claim_place_info info;
    CHECK(claim_place_inspect(claim_here(), &info) == CLAIM_OK);
    return atomic_fetch_or(&tiles_seen, 1U << info.tile) | 1U << info.tile;
}

/* Closures of every way of storing them, each filled with its depth. */
static const size_t sizes[] = {1, 8, 13, 80, 81, 3000};

static void branch(void *arg)
{
    const unsigned char *bytes = arg;
    const unsigned char depth = bytes[0];
    CHECK(bytes[sizes[depth % 6] - 1] == depth && (uintptr_t)arg % _Alignof(max_align_t) == 0);
    count_one(&nodes);
    unsigned char child[3000];
    memset(child, depth - 1, sizeof child);
    for (int i = 0; i < 2 && depth > 0; i++)
        claim_async_anywhere(branch, child, sizes[(depth - 1) % 6]);
}

static void grow_trees(void *arg)
{
    (void)arg;
    for (unsigned round = 1; round <= 10; round++) {
        claim_scope scope;
        claim_finish_begin(&scope);
        claim_async_anywhere(branch, &(unsigned char){12}, 1);
        CHECK(claim_finish_end(&scope) == CLAIM_OK);
        CHECK(atomic_load(&nodes) == round * 8191);
    }
}

Test(anywhere, each_activity_runs_once_before_its_finish_ends)
{
    OK(run_in("cores(8)", grow_trees, NULL));
}

/* Splits until every tile in the mask has run one. */
static void split_until_seen(void *arg)
{
    const unsigned *tiles = arg;
    for (int i = 0; i < 2 && note_tile() != *tiles; i++)
        claim_async_anywhere(split_until_seen, tiles, sizeof *tiles);
}

static void spread_repeatedly(void *arg)
{
    for (int round = 0; round < 20; round++) {
        atomic_store(&tiles_seen, 0);
        claim_scope scope;
        claim_finish_begin(&scope);
        claim_async(do_nothing, arg, 0); /* which stays, and must not hold the others back */
        split_until_seen(&(unsigned){0xf});
        CHECK(claim_finish_end(&scope) == CLAIM_OK);
    }
}

Test(anywhere, work_reaches_every_place_again_after_each_ran_dry)
{
    OK(run_in("cores(4) && places(4)", spread_repeatedly, NULL));
}

static void spawn_and_compute(void *ran)
{
    for (int i = 0; i < 5; i++)
        claim_async_anywhere(count_one, ran, 0);
    spin_until(ran, 5);
}

Test(anywhere, an_idle_place_takes_them_while_their_spawner_computes,
     ONE_PROCESS("it passes a pointer"))
{
    OK(run_in("cores(2) && places(2)", spawn_and_compute, fresh_counter()));
}

static void hold_until_stopped(void *arg)
{
    count_one(arg);
    spin_until(&stop, 1);
}

/* The other place is busy while they pile up, and afterwards only one more is spawned. */
static void hide_behind_one_that_stays(void *held)
{
    claim_async_anywhere(hold_until_stopped, held, 0);
    spin_until(held, 1);
    claim_async(do_nothing, NULL, 0);
    for (int i = 0; i < 40; i++)
        claim_async_anywhere(count_one, &nodes, 0);
    atomic_store(&stop, 1);
    while (atomic_load(&worker_place(this_worker)->lifelines.hungry) == 0)
        sched_yield();
    claim_async_anywhere(count_one, &nodes, 0);
    spin_until(&nodes, 16);
}

Test(anywhere, an_activity_that_must_stay_does_not_keep_half_of_the_others_from_going,
     ONE_PROCESS("it passes a pointer"))
{
    OK(run_in("cores(2) && places(2)", hide_behind_one_that_stays, fresh_counter()));
}

static void go_on_until_stopped(void *arg)
{
    note_tile();
    if (atomic_load(&stop) == 0)
        claim_async_anywhere(go_on_until_stopped, arg, 0);
    else
        count_one(&nodes);
}

static void change_under_endless_work(void *arg)
{
    claim_scope scope;
    claim_finish_begin(&scope);
    for (int i = 0; i < 64; i++)
        claim_async_anywhere(go_on_until_stopped, arg, 0);
    for (int round = 0; round < 3; round++) {
        CHECK(reinvade_with(claim_current(), "cores(8)", NULL, NULL) == CLAIM_OK);
        while (note_tile() != 0xf)
            claim_yield();
        CHECK(reinvade_with(claim_current(), "cores(2) && places(1)", NULL, NULL) == CLAIM_OK);
        CHECK(claim_places(claim_current()) == 1);
        atomic_store(&tiles_seen, 0);
    }
    atomic_store(&stop, 1);
    CHECK(claim_finish_end(&scope) == CLAIM_OK);
}

Test(anywhere, work_goes_to_places_that_arrive_and_moves_off_those_that_leave)
{
    OK(run_in("cores(2) && places(1)", change_under_endless_work, NULL));
    cr_expect_eq(atomic_load(&nodes), 64);
}

static void fail_away_from_home(void *arg)
{
    claim_fail(CLAIM_FAILED, "far away");
    count_one(arg);
}

static void await_failure(void *ran)
{
    claim_async_anywhere(fail_away_from_home, ran, 0);
    spin_until(ran, 1);
}

static void spawn_nothing(void *arg)
{
    claim_async_anywhere(NULL, arg, 0);
}

Test(anywhere, failures_reach_the_finish, ONE_PROCESS("it passes a pointer"))
{
    EXPECT_STATUS(run_in("cores(2) && places(2)", await_failure, fresh_counter()), CLAIM_FAILED);
    cr_expect(error_mentions("far away"));
    EXPECT_STATUS(run_in("cores(1)", spawn_nothing, NULL), CLAIM_INVALID);
    cr_expect(error_mentions("claim_async_anywhere was given no function"));
}
