/* Background claims that lose their tiles to the program's other claims. With a process for each
 * tile, a caller on one has no core to lend on the other. */
#include "tests/runtime/expect.h"

#include <unistd.h>

static claim_t paused, holders[2];
static SHARED atomic_uint turns, stop;

static void two_tiles(void)
{
    simulate_tiles(2, 1);
}

TestSuite(paused, .init = two_tiles, .timeout = 10);

static void pause_between_two_holders(void)
{
    OK(invade("places(2) && background", &paused));
    for (unsigned i = 0; i < 2; i++)
        OK(invade("cores(1) && wait(5s)", &holders[i]));
    cr_assert(claim_cores(paused) == 0 && claim_places(paused) == 2);
}

static void count_turn(void *arg)
{
    (void)arg;
    turns++;
}

static void visit_both_places(void *arg)
{
    CHECK(claim_team(count_turn, arg, 0) == CLAIM_OK);
    for (unsigned i = 0; i < 2; i++)
        CHECK(claim_at(claim_nth_place(claim_current(), i), count_turn, NULL, 0) == CLAIM_OK);
}

static void call_paused(void *claim)
{
    CHECK(claim_infect(*(const claim_t *)claim, visit_both_places, NULL, 0) == CLAIM_OK);
}

Test(paused, a_caller_gets_through_a_tile_that_an_idle_claim_holds)
{
    pause_between_two_holders();
    for (unsigned i = 0; i < 2; i++)
        OK(claim_infect(holders[i], call_paused, &paused, sizeof paused));
    cr_expect_eq(turns, 8);
}

Test(paused, callers_that_hold_each_others_tiles_both_get_through)
{
    pause_between_two_holders();
    claim_scope scope;
    claim_finish_begin(&scope);
    for (unsigned i = 0; i < 2; i++)
        claim_infect_async(holders[i], call_paused, &paused, sizeof paused);
    OK(claim_finish_end(&scope));
    cr_expect_eq(turns, 8);
}

static void work_until_stopped(void *arg)
{
    for (; !stop; usleep(100)) {
        count_turn(arg);
        claim_yield();
    }
}

static void work_far_away(void *arg)
{
    CHECK(claim_at(claim_nth_place(claim_current(), 1), work_until_stopped, arg, 0) == CLAIM_OK);
}

static void call_worker(void *claim)
{
    CHECK(claim_infect(*(const claim_t *)claim, work_far_away, NULL, 0) == CLAIM_OK);
}

Test(paused, an_idle_claim_can_work_and_retreat_while_its_core_is_in_use)
{
    pause_between_two_holders();
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_infect_async(holders[0], call_worker, &paused, sizeof paused);
    spin_until(&turns, 1);
    OK(claim_infect(holders[1], do_nothing, NULL, 0));
    spin_until(&turns, turns + 2);
    OK(claim_retreat(holders[1]));
    spin_until(&turns, turns + 10);
    stop = 1;
    OK(claim_finish_end(&scope));
}

static void claim_own_cores(void *arg)
{
    claim_t other;
    CHECK(invade("cores(2) && wait(5s)", &other) == CLAIM_OK);
    CHECK(claim_infect(other, count_turn, arg, 0) == CLAIM_OK);
    CHECK(claim_retreat(other) == CLAIM_OK);
}

static void claim_from_each_place(void *arg)
{
    for (unsigned i = 0; i < 2; i++)
        CHECK(claim_at(claim_nth_place(claim_current(), i), claim_own_cores, arg, 0) == CLAIM_OK);
}

Test(paused, an_activity_on_any_tile_may_claim_the_cores_that_it_runs_on)
{
    OK(run_in("places(2) && background", claim_from_each_place, NULL));
    cr_expect_eq(turns, 2);
}
