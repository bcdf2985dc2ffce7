#include "tests/runtime/expect.h"

#include "claims/listener.h"
#include "os-shim/affinity.h"

#include <unistd.h>

TestSuite(change, .init = four_tiles_of_two, .timeout = 20);

static SHARED claim_t claim;
static SHARED atomic_uint stage, done;

static void count_done(void *arg)
{
    (void)arg;
    count_one(&done);
}

Test(change, a_refusal_changes_nothing)
{
    claim_t other;
    OK(invade("cores(3)", &claim));
    OK(invade("cores(4)", &other));
    EXPECT_STATUS(reinvade(claim, "cores(5)"), CLAIM_NOT_ENOUGH_RESOURCES);
    EXPECT_STATUS(invade("cores(2)", &other), CLAIM_NOT_ENOUGH_RESOURCES);
    cr_expect_eq(claim_cores(claim), 3);
    cr_expect_eq(free_cores(), 1);
}

Test(change, claims_are_made_together_or_not_at_all)
{
    claim_constraint *any = claim_constraint_parse("cores(1,all)");
    claim_constraint *five = claim_constraint_parse("cores(5)");
    claim_t pair[2];
    EXPECT_STATUS(claim_invade_all(2, (claim_constraint *[]){five, five}, pair),
                  CLAIM_NOT_ENOUGH_RESOURCES);
    OK(claim_invade_all(2, (claim_constraint *[]){any, any}, pair));
    cr_expect(claim_cores(pair[0]) == 4 && claim_cores(pair[1]) == 4);
    claim_constraint_free(any);
    claim_constraint_free(five);
}

Test(change, sticky_places_keep_a_core_above_the_maximum)
{
    OK(invade("cores(8)", &claim));
    const claim_place last = claim_nth_place(claim, 3);
    OK(reinvade(claim, "cores(1)"));
    cr_expect(claim_cores(claim) == 4 && claim_nth_place(claim, 3).id == last.id);
    cr_expect_eq(free_cores(), 4);
}

Test(change, a_new_place_goes_in_the_middle)
{
    OK(invade("cores(4) && places(2)", &claim));
    const claim_place home = claim_nth_place(claim, 0);
    const claim_place second = claim_nth_place(claim, 1);
    OK(reinvade(claim, "cores(6) && places(3)"));
    cr_expect(claim_nth_place(claim, 0).id == home.id && claim_nth_place(claim, 2).id == second.id);
}

static void fill_the_queue(void *arg)
{
    (void)arg;
    for (int i = 0; i < 5000; i++)
        claim_async(count_done, NULL, 0);
    count_one(&stage);
    spin_until(&stage, 9);
}

static void release_the_spinners(void *arg)
{
    (void)arg;
    spin_until(&stage, 8);
    CHECK(reinvade(claim, "cores(4)") == CLAIM_OK);
    CHECK(free_cores() == 4);
    stage = 9;
}

static void fill_every_queue(void *arg)
{
    for (unsigned i = 1; i < 8; i++)
        claim_at_async(claim_nth_place(claim, i / 2), fill_the_queue, arg, 0);
    fill_the_queue(arg);
}

Test(change, shrinking_with_full_queues_runs_every_activity_once)
{
    OK(invade("cores(8)", &claim));
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_infect_async(claim, fill_every_queue, NULL, 0);
    release_the_spinners(NULL);
    OK(claim_finish_end(&scope));
    cr_expect_eq(done, 8 * 5000);
}

static void stay_long(void *arg)
{
    (void)arg;
    count_one(&stage);
    const claim_place here = claim_here();
    while (claim_at(here, do_nothing, NULL, 0) == CLAIM_OK)
        usleep(100);
    CHECK(error_mentions("leaving"));
    claim_async(count_done, NULL, 0);
}

static void remove_a_busy_place(void *arg)
{
    const claim_place far = claim_nth_place(claim, 1);
    claim_at_async(far, stay_long, arg, 0);
    spin_until(&stage, 1);
    claim_change *change = NULL;
    CHECK(request(claim, "cores(1)", &change) == CLAIM_OK);
    CHECK(claim_change_leaving(change) == 1 && claim_change_nth_leaving(change, 0).id == far.id);
    CHECK(claim_places(claim) == 2 && claim_at(far, do_nothing, NULL, 0) == CLAIM_OK);
    CHECK(claim_reinvade_confirm(change) == CLAIM_OK);
    CHECK(done == 1 && claim_places(claim) == 1 && free_cores() == 7);
    CHECK(claim_at(far, do_nothing, NULL, 0) == CLAIM_NO_SUCH_PLACE);
    CHECK(claim_reinvade_confirm(change) == CLAIM_INVALID);
}

Test(change, a_confirm_drains_the_places_that_leave)
{
    OK(invade("cores(4) && places(2)", &claim));
    OK(claim_infect(claim, remove_a_busy_place, NULL, 0));
}

static void shrink_from_afar(void *arg)
{
    claim_place_info here;
    CHECK(claim_place_inspect(claim_here(), &here) == CLAIM_OK);
    if (here.index < 2) {
        const claim_place next = claim_nth_place(claim, here.index + 1);
        CHECK(claim_at(next, shrink_from_afar, arg, 0) == CLAIM_OK);
    } else {
        CHECK(reinvade_with(claim, "cores(1)", NULL, NULL) == CLAIM_OK);
    }
}

Test(change, the_requester_and_those_waiting_for_it_keep_their_places)
{
    OK(invade("cores(8)", &claim));
    const claim_place last = claim_nth_place(claim, 3);
    OK(claim_infect(claim, shrink_from_afar, NULL, 0));
    cr_expect_eq(claim_places(claim), 3);
    EXPECT_STATUS(claim_place_inspect(last, &(claim_place_info){0}), CLAIM_NO_SUCH_PLACE);
}

static void try_to_confirm(void *change)
{
    CHECK(claim_reinvade_confirm(*(claim_change **)change) == CLAIM_BUSY);
}

static void confirm_at_a_leaving_place(void *change)
{
    CHECK(claim_at(claim_change_nth_leaving(change, 0), try_to_confirm, &change, sizeof change) ==
          CLAIM_OK);
}

Test(change, an_open_change_keeps_others_out)
{
    claim_change *change = NULL;
    OK(invade("cores(8)", &claim));
    OK(request(claim, "cores(1)", &change));
    EXPECT_STATUS(reinvade(claim, "cores(8)"), CLAIM_BUSY);
    EXPECT_STATUS(claim_retreat(claim), CLAIM_BUSY);
    OK(claim_infect(claim, confirm_at_a_leaving_place, change, 0));
    OK(claim_reinvade_cancel(change));
    cr_expect(claim_cores(claim) == 8 && claim_places(claim) == 4);
    EXPECT_STATUS(claim_reinvade_cancel(change), CLAIM_INVALID);
}

static claim_status refuse(const claim_change *change, void *arrived)
{
    *(claim_place *)arrived = claim_change_nth_arriving(change, 2);
    return claim_cores(claim) == 8 ? CLAIM_FAILED : CLAIM_OK;
}

Test(change, a_callback_runs_when_places_change_and_can_cancel)
{
    claim_place arrived = {0};
    OK(invade("cores(1)", &claim));
    OK(reinvade_with(claim, "cores(2) && places(1)", refuse, NULL));
    EXPECT_STATUS(reinvade_with(claim, "cores(8)", refuse, &arrived), CLAIM_FAILED);
    cr_expect(arrived.id != 0 && claim_places(claim) == 1 && claim_cores(claim) == 2);
    EXPECT_STATUS(claim_place_inspect(arrived, &(claim_place_info){0}), CLAIM_NO_SUCH_PLACE);
    cr_expect_eq(free_cores(), 6);
}

static claim_status agree(const claim_change *change, void *arg)
{
    (void)change;
    count_one(arg);
    return CLAIM_OK;
}

Test(change, a_callback_that_succeeds_leaves_the_last_error_alone)
{
    atomic_uint calls = 0;
    OK(invade("cores(1)", &claim));
    EXPECT_STATUS(claim_infect(claim, NULL, NULL, 0), CLAIM_INVALID);
    OK(reinvade_with(claim, "cores(8)", agree, &calls));
    cr_expect_eq(calls, 1);
    cr_expect(error_mentions("claim_infect was given no function"), "%s", claim_error());
}

static void keep_eight_cores(void *arg)
{
    (void)arg;
    count_one(&stage);
    usleep(20000);
    claim_barrier();
    CHECK(claim_cores(claim) == 8);
}

static void run_long_team(void *arg)
{
    CHECK(claim_team(keep_eight_cores, arg, 0) == CLAIM_OK);
}

Test(change, a_running_team_keeps_its_cores)
{
    OK(invade("cores(8)", &claim));
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_infect_async(claim, run_long_team, NULL, 0);
    spin_until(&stage, 8);
    OK(reinvade(claim, "cores(4)"));
    OK(claim_finish_end(&scope));
    cr_expect_eq(claim_cores(claim), 4);
}

static void note_place(void *mask)
{
    claim_place_info here;
    CHECK(claim_place_inspect(claim_here(), &here) == CLAIM_OK);
    atomic_fetch_or((atomic_uint *)mask, 1U << here.tile);
    claim_barrier();
}

static void reach_every_place(void *mask)
{
    CHECK(claim_team(note_place, mask, 0) == CLAIM_OK);
    for (unsigned i = 0; i < claim_places(claim); i++)
        CHECK(claim_at(claim_nth_place(claim, i), count_done, NULL, 0) == CLAIM_OK);
}

Test(change, a_place_that_the_cpuset_empties_runs_on_the_other_cores,
     ONE_PROCESS("it shrinks the cpuset of its own process"))
{
    OK(invade("cores(8)", &claim));
    simulate_cpuset("3-5");
    usleep(120000);
    OK(reinvade(claim, "cores(8)"));
    cr_expect(claim_cores(claim) == 3 && claim_places(claim) == 4);
    atomic_uint tiles = 0;
    OK(claim_infect(claim, reach_every_place, &tiles, 0));
    cr_expect(tiles == 15 && done == 4);
}

static void grow_and_shrink(void *arg)
{
    for (int round = 0; round < 300; round++) {
        CHECK(reinvade(claim, "cores(8)") == CLAIM_OK);
        CHECK(claim_team(count_done, arg, 0) == CLAIM_OK);
        CHECK(reinvade_with(claim, "cores(1)", NULL, NULL) == CLAIM_OK);
    }
}

/* Between ranks whose cores are all busy, each of its messages waits for a time slice. */
Test(change, many_rounds_keep_the_threads_few, .timeout = 120)
{
    OK(invade("cores(1)", &claim));
    OK(claim_infect(claim, grow_and_shrink, NULL, 0));
    cr_expect_eq(done, 300 * 8);
    cr_expect_lt(thread_count(), 40);
}

static void linger(void *arg)
{
    (void)arg;
    const unsigned round = ++stage;
    spin_until(&done, round);
    claim_yield();
}

static void shrink_under_an_activity(void *arg)
{
    for (unsigned round = 1; round <= 200; round++) {
        CHECK(reinvade(claim, "cores(2) && places(1)") == CLAIM_OK);
        claim_scope scope;
        claim_finish_begin(&scope);
        claim_async(linger, arg, 0);
        spin_until(&stage, round);
        CHECK(reinvade(claim, "cores(1)") == CLAIM_OK);
        done = round;
        CHECK(claim_finish_end(&scope) == CLAIM_OK);
    }
}

Test(change, threads_that_move_with_their_activities_do_not_pile_up)
{
    OK(invade("cores(1)", &claim));
    OK(claim_infect(claim, shrink_under_an_activity, NULL, 0));
    cr_expect_lt(thread_count(), 20);
}

static const char core_on_each_tile[] = "cores(4) && places(4)";
static claim_t newcomer;

static void invade_meanwhile(struct change_listener *listener)
{
    (void)listener;
    OK(invade(core_on_each_tile, &newcomer));
}

static struct change_listener *the_listener(claim_t of)
{
    (void)of;
    static struct change_listener listener;
    return &listener;
}

/* A listener hears of a retreat after the handle has ended, and before the other hosts do. */
Test(change, a_retreat_frees_every_core_though_another_claim_begins_during_it)
{
    static const struct listener_calls calls = {.retreat = invade_meanwhile};
    struct change_listener *listener;
    OK(invade(core_on_each_tile, &claim));
    OK(listener_attach(claim, &calls, the_listener, &listener));
    OK(claim_retreat(claim));
    OK(claim_retreat(newcomer));
    cr_expect_eq(free_cores(), 8);
}
