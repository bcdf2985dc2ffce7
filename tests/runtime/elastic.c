#include "runtime/schedule/core_slot.h"
#include "tests/runtime/expect.h"

#include <sched.h>
#include <unistd.h>

TestSuite(elastic, .init = four_cores, .timeout = 20);

static claim_t claim;
static atomic_uint started, stop, turns;

static void work_until_stopped(void *arg)
{
    (void)arg;
    count_one(&started);
    while (!stop) {
        count_one(&turns);
        claim_yield();
        sched_yield();
    }
}

static void keep_four_busy(void *arg)
{
    for (int i = 0; i < 4; i++)
        claim_async(work_until_stopped, arg, 0);
}

static void start_four_workers(const char *text, claim_scope *scope)
{
    OK(invade(text, &claim));
    claim_finish_begin(scope);
    claim_infect_async(claim, keep_four_busy, NULL, 0);
    spin_until(&started, 4);
}

static void stop_workers(claim_scope *scope)
{
    stop = 1;
    OK(claim_finish_end(scope));
}

Test(elastic, cores_go_at_a_yield_point_and_come_back)
{
    claim_scope scope;
    start_four_workers("cores(1,4) && elastic", &scope);
    claim_t newcomer;
    OK(invade("cores(3) && wait(10s)", &newcomer));
    cr_expect_eq(claim_cores(claim), 1);
    OK(claim_retreat(newcomer));
    await_cores(claim, 4);
    stop_workers(&scope);
}

Test(elastic, the_minimum_is_kept)
{
    claim_scope scope;
    start_four_workers("cores(2,4) && elastic", &scope);
    EXPECT_STATUS(invade("cores(3)", &(claim_t){0}), CLAIM_NOT_ENOUGH_RESOURCES);
    cr_expect_geq(claim_cores(claim), 2);
    stop_workers(&scope);
}

static void meet_four(void *arg)
{
    count_one(arg);
    spin_until(arg, 4);
}

static void need_four_cores(void *arg)
{
    for (int i = 0; i < 3; i++)
        claim_async(meet_four, arg, 0);
    meet_four(arg);
}

Test(elastic, idle_cores_are_lent_and_return_when_there_is_work)
{
    claim_t owner;
    OK(invade("cores(1,4) && elastic", &owner));
    claim_scope scope;
    OK(invade("cores(1,4) && background", &claim));
    claim_finish_begin(&scope);
    claim_infect_async(claim, keep_four_busy, NULL, 0);
    for (int round = 0; round < 20; round++) {
        await_cores(claim, 3);
        OK(claim_infect(owner, need_four_cores, fresh_counter(), 0));
    }
    stop_workers(&scope);
}

Test(elastic, a_background_claim_pauses_and_resumes)
{
    claim_scope scope;
    start_four_workers("cores(2,4) && background", &scope);
    claim_t everything;
    OK(invade("cores(4) && wait(10s)", &everything));
    cr_expect(claim_cores(claim) == 0 && claim_places(claim) == 1);
    const unsigned paused_at = turns;
    usleep(10000);
    cr_expect_eq(turns, paused_at);
    OK(claim_retreat(everything));
    spin_until(&turns, paused_at + 100);
    stop_workers(&scope);
}

static void two_tiles_of_two(void)
{
    simulate_tiles(2, 2);
}

static claim_t at_home;

/* Leaves `claim` with one place, whose tile `at_home` holds, and with the other tile free. */
static void crowd_out(const char *text, claim_scope *scope)
{
    claim_t elsewhere;
    OK(invade("cores(2) && places(1)", &elsewhere));
    OK(invade(text, &claim));
    claim_finish_begin(scope);
    claim_infect_async(claim, keep_four_busy, NULL, 0);
    spin_until(&started, 2);
    OK(invade("cores(2) && places(1) && wait(10s)", &at_home));
    cr_assert(claim_cores(claim) == 0 && claim_places(claim) == 1);
    OK(claim_retreat(elsewhere));
    await_cores(claim, 2);
    spin_until(&turns, turns + 100);
    cr_assert_eq(claim_places(claim), 1);
}

static unsigned cores_at(unsigned index)
{
    claim_place_info info;
    OK(claim_place_inspect(claim_nth_place(claim, index), &info));
    return info.cores;
}

Test(elastic, a_paused_claim_runs_on_a_free_tile_and_goes_home, .init = two_tiles_of_two)
{
    claim_scope scope;
    crowd_out("places(1) && background", &scope);
    OK(reinvade(claim, "places(1) && background"));
    await_cores(claim, 2);
    OK(claim_retreat(at_home));
    claim_t everything;
    OK(invade("cores(4) && wait(10s)", &everything));
    cr_expect_eq(claim_cores(claim), 0);
    OK(claim_retreat(everything));
    spin_until(&turns, turns + 100);
    stop_workers(&scope);
}

Test(elastic, a_reinvade_makes_a_place_of_guest_cores, .init = two_tiles_of_two)
{
    claim_scope scope;
    crowd_out("background", &scope);
    claim_change *change = NULL;
    claim_constraint *want = claim_background();
    OK(claim_reinvade_request(claim, want, &change));
    OK(claim_reinvade_cancel(change));
    cr_expect(claim_places(claim) == 1 && cores_at(0) == 2);
    OK(claim_reinvade(claim, want));
    claim_constraint_free(want);
    cr_expect(claim_places(claim) == 2 && cores_at(0) == 0 && cores_at(1) == 2);
    spin_until(&turns, turns + 100);
    stop_workers(&scope);
}

Test(elastic, an_idle_guest_gives_way_and_comes_back_for_work, .init = two_tiles_of_two)
{
    claim_scope scope;
    crowd_out("background", &scope);
    stop_workers(&scope);
    claim_t rival;
    OK(invade("background", &rival));
    stop = 0;
    claim_finish_begin(&scope);
    claim_infect_async(rival, keep_four_busy, NULL, 0);
    await_cores(rival, 2);
    stop_workers(&scope);
    OK(claim_retreat(rival));
    const unsigned before = turns;
    OK(claim_infect(claim, count_one, &turns, 0));
    cr_expect_eq(turns, before + 1);
}

static void count_range(size_t begin, size_t end, void *arg)
{
    atomic_fetch_add((atomic_uint *)arg, (unsigned)(end - begin));
}

static void use_everything(void *arg)
{
    CHECK(claim_current().id == claim.id && claim_cores(claim) == 0);
    CHECK(claim_for(0, 1000, count_range, arg) == CLAIM_OK);
    CHECK(claim_team(count_one, arg, 0) == CLAIM_OK);
    CHECK(reinvade(claim, "cores(1,3) && background") == CLAIM_OK);
}

static void call_paused_claim(void *arg)
{
    CHECK(invade("background", &claim) == CLAIM_OK);
    CHECK(claim_infect(claim, use_everything, arg, 0) == CLAIM_OK);
    CHECK(claim_retreat(claim) == CLAIM_OK);
}

Test(elastic, a_caller_lends_its_core_to_a_paused_claim)
{
    OK(run_in("cores(4)", call_paused_claim, &turns));
    cr_expect_eq(turns, 1001);
}

static claim_t pair[2];

static void bounce(void *arg)
{
    const unsigned left = *(unsigned *)arg;
    count_one(&turns);
    if (left > 0)
        CHECK(claim_infect(pair[left % 2], bounce, &(unsigned){left - 1}, sizeof left) == CLAIM_OK);
}

static void start_bouncing(void *arg)
{
    CHECK(invade("background", &pair[0]) == CLAIM_OK && invade("background", &pair[1]) == CLAIM_OK);
    bounce(arg);
}

Test(elastic, paused_claims_that_infect_each_other_run_on_the_first_callers_cores)
{
    OK(run_in("cores(4)", start_bouncing, &(unsigned){6}));
    cr_expect_eq(turns, 7);
}

static void slow_range(size_t begin, size_t end, void *arg)
{
    (void)arg;
    started = 1;
    for (size_t i = begin; i < end && !stop; i++)
        usleep(50);
}

static void endless_loop(void *arg)
{
    CHECK(claim_for(0, 1000000, slow_range, arg) == CLAIM_OK);
}

Test(elastic, a_loop_gives_way_between_its_chunks)
{
    OK(invade("elastic", &claim));
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_infect_async(claim, endless_loop, NULL, 0);
    spin_until(&started, 1);
    OK(invade("cores(3) && wait(5s)", &(claim_t){0}));
    stop_workers(&scope);
}

static void hold_on(void *arg)
{
    (void)arg;
    const unsigned size = claim_team_size();
    started = size;
    for (int step = 0; step < 20; step++) {
        claim_yield();
        claim_barrier();
        CHECK(claim_cores(claim) >= size);
    }
}

static void run_teams(void *arg)
{
    while (!stop)
        CHECK(claim_team(hold_on, arg, 0) == CLAIM_OK);
}

Test(elastic, cores_move_between_teams_and_not_inside_one)
{
    OK(invade("elastic", &claim));
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_infect_async(claim, run_teams, NULL, 0);
    for (int round = 0; round < 10; round++) {
        spin_until(&started, 4);
        claim_t newcomer;
        OK(invade("cores(3) && wait(10s)", &newcomer));
        started = 0;
        OK(claim_retreat(newcomer));
    }
    stop_workers(&scope);
}

static void one_core(void)
{
    simulate_tiles(1, 1);
}

Test(elastic, an_idle_background_claim_leaves_the_core_to_a_busy_one, .init = one_core,
     .timeout = 10)
{
    claim_t claims[2];
    for (unsigned i = 0; i < 2; i++)
        cr_assert_eq(invade("background", &claims[i]), CLAIM_OK);
    for (unsigned i = 0; i < 6; i++)
        cr_assert_eq(claim_infect(claims[i % 2], do_nothing, NULL, 0), CLAIM_OK);
}

static void take_own_cores(void *arg)
{
    claim_t other;
    CHECK(invade("cores(2) && wait(10s)", &other) == CLAIM_OK);
    CHECK(reinvade(other, "cores(4) && wait(10s)") == CLAIM_OK);
    CHECK(claim_infect(other, count_one, arg, 0) == CLAIM_OK);
    CHECK(claim_retreat(other) == CLAIM_OK);
    CHECK(invade("cores(4) && wait(10s)", &other) == CLAIM_OK);
    CHECK(claim_retreat(other) == CLAIM_OK);
}

Test(elastic, a_background_activity_may_claim_the_cores_that_it_runs_on)
{
    OK(run_in("background", take_own_cores, &turns));
    cr_expect_eq(turns, 1);
}

static void reinvade_while_recalled(void *arg)
{
    (void)arg;
    started = 1;
    await_cores(claim, 1);
    usleep(20000);
    CHECK(reinvade(claim, "cores(1) && wait(10s)") == CLAIM_OK);
}

Test(elastic, a_reinvade_may_wait_for_the_core_that_it_had_to_give_back)
{
    OK(invade("background", &claim));
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_infect_async(claim, reinvade_while_recalled, NULL, 0);
    spin_until(&started, 1);
    claim_t rival;
    if (invade("cores(4) && wait(1s)", &rival) == CLAIM_OK) {
        usleep(20000);
        OK(claim_retreat(rival));
    }
    OK(claim_finish_end(&scope));
    cr_expect_eq(claim_cores(claim), 1);
}

static void lend_and_forget(void *arg)
{
    CHECK(claim_lend());
    CHECK(claim_for(0, 10, count_range, arg) == CLAIM_OK);
    CHECK(claim_lend());
    claim_async(count_one, arg, 0);
    CHECK(claim_lend());
}

Test(elastic, lent_cores_are_taken_back_by_the_next_call)
{
    OK(run_in("cores(2) && elastic", lend_and_forget, &turns));
    cr_expect_eq(turns, 11);
}

static void block_without_yielding(void *arg)
{
    (void)arg;
    started = 1;
    spin_until(&stop, 1);
}

Test(elastic, idle_cores_go_in_place_of_one_that_is_busy_for_long)
{
    OK(invade("elastic", &claim));
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_infect_async(claim, block_without_yielding, NULL, 0);
    spin_until(&started, 1);
    OK(invade("cores(3) && wait(5s)", &(claim_t){0}));
    stop_workers(&scope);
}

Test(elastic, a_background_claim_resumes_on_places_smaller_than_its_minimum,
     .init = two_tiles_of_two, .timeout = 10)
{
    claim_t claims[2];
    for (unsigned i = 0; i < 2; i++)
        cr_assert_eq(invade("cores(4) && background", &claims[i]), CLAIM_OK);
    for (unsigned i = 0; i < 6; i++)
        cr_assert_eq(claim_infect(claims[i % 2], do_nothing, NULL, 0), CLAIM_OK);
}

static _Atomic uint32_t *notices_of(unsigned core)
{
    return &core_slot_of(core)->mailbox->notices;
}

/* The private manager has no commands to take turns with, so this posts what claimsd would. Only
 * giving a core back clears its notices. */
Test(elastic, even_its_minimum_goes_back_when_the_manager_ends_its_turn)
{
    claim_scope scope;
    start_four_workers("cores(4) && elastic", &scope);
    for (unsigned core = 0; core < 4; core++)
        atomic_fetch_or(notices_of(core), NOTICE_RECALLED);
    spin_until(&turns, turns + 100);
    for (unsigned core = 0; core < 4; core++)
        cr_expect(*notices_of(core) & NOTICE_RECALLED);
    for (unsigned core = 0; core < 4; core++)
        atomic_fetch_or(notices_of(core), NOTICE_OUT_OF_TURN);
    for (unsigned core = 0; core < 4; core++)
        while (*notices_of(core) & NOTICE_OUT_OF_TURN)
            usleep(100);
    await_cores(claim, 4);
    stop_workers(&scope);
}

static void one_tile_of_128(void)
{
    simulate_tiles(1, 128);
}

TestSuite(large_tile, .init = one_tile_of_128, .timeout = 20);

Test(large_tile, an_elastic_claim_starts_threads_only_for_cores_that_it_gets)
{
    const unsigned before = thread_count();
    OK(invade("cores(1) && elastic", &claim));
    cr_expect_leq(thread_count() - before, 7);
}

Test(large_tile, an_offer_of_a_core_without_a_thread_is_taken)
{
    /* A second claim in this process would give the cores threads, so the quota holds them back. */
    simulate_quota(1);
    claim_scope scope;
    OK(invade("cores(1,12) && elastic", &claim));
    cr_assert_eq(claim_cores(claim), 1);
    claim_finish_begin(&scope);
    for (int i = 0; i < 3; i++)
        claim_infect_async(claim, keep_four_busy, NULL, 0);
    simulate_quota(12);
    usleep(1100000); /* the quota is read once a second */
    claim_t unused;
    EXPECT_STATUS(invade("cores(128)", &unused), CLAIM_NOT_ENOUGH_RESOURCES); /* which reads it */
    spin_until(&started, 12);
    stop_workers(&scope);
}
