#include "tests/manager/stage.h"

#include <stdlib.h>

static void four_cores(void)
{
    stage_open(1, 4);
}

TestSuite(waiting, .init = four_cores, .fini = stage_close, .timeout = 10);

static struct actor *holder_of(const char *want)
{
    struct actor *actor = actor_of(0);
    cr_assert_eq(invade(actor, want), GRANTED, "%s", actor->text);
    return actor;
}

static struct actor *waiter_for(const char *want)
{
    struct actor *actor = actor_of(0);
    cr_assert_eq(invade(actor, want), UNANSWERED, "%s", actor->text);
    return actor;
}

Test(waiting, a_first_claim_waits_for_ever_and_is_told_once_for_whom)
{
    struct actor *holder = holder_of("cores(4)"), *waiter = waiter_for("cores(1)");
    let_pass(900 * MILLISECONDS);
    cr_expect_eq(waiter->times_told, 0);
    let_pass(200 * MILLISECONDS);
    expect_text(waiter->text, "(pid 5000000) holds 4");
    let_pass(100 * SECONDS);
    cr_expect_eq(waiter->times_told, 1);
    cr_assert_eq(waiter->answer, UNANSWERED);
    tell(holder, WIRE_CLOSE);
    cr_expect_eq(waiter->answer, GRANTED);
}

Test(waiting, a_stopped_waiter_is_not_said_to_be_ahead)
{
    holder_of("cores(4)");
    struct actor *stopped = actor_of(0), *next = actor_of(0);
    invade(stopped, "cores(4)");
    stopped->peer.holder->stopped = true;
    invade(next, "cores(1)");
    let_pass(2 * SECONDS);
    expect_text(next->text, "holds 4");
    cr_expect_null(strstr(next->text, "ahead"), "%s", next->text);
}

Test(waiting, a_later_request_is_refused_at_once)
{
    holder_of("cores(3)");
    struct actor *actor = holder_of("cores(1)");
    cr_expect_eq(reinvade(actor, "cores(2)"), REFUSED);
    expect_text(actor->text, "holds 3");
    cr_expect_eq(invade(actor, "cores(1)"), REFUSED);
    cr_expect_eq(held(actor), 1);
}

Test(waiting, a_stated_wait_holds_for_first_and_later_requests)
{
    struct actor *other = holder_of("cores(3)"), *later = holder_of("cores(1)");
    struct actor *first = waiter_for("cores(4) && wait(2s)");
    cr_assert_eq(request(later, "cores(2) && wait(5s)"), UNANSWERED);
    let_pass(1990 * MILLISECONDS);
    cr_expect_eq(first->answer, UNANSWERED);
    let_pass(20 * MILLISECONDS);
    cr_expect_eq(first->answer, REFUSED);
    tell(other, WIRE_CLOSE);
    cr_expect_eq(later->answer, GRANTED);
    cr_expect_eq(invade(actor_of(0), "cores(3) && wait(0s)"), REFUSED);
}

Test(waiting, a_later_request_waits_briefly_for_a_recall)
{
    struct actor *actor = holder_of("cores(1)"), *filler = holder_of("background");
    cr_assert_eq(request(actor, "cores(2)"), UNANSWERED);
    obey(filler);
    cr_assert_eq(actor->answer, GRANTED);

    cr_assert_eq(request(actor, "cores(3)"), UNANSWERED);
    let_pass(600 * MILLISECONDS);
    cr_expect_eq(actor->answer, REFUSED);
    cr_expect_eq(request(actor, "cores(3)"), REFUSED, "it waited twice for the same cores");
}

Test(waiting, cores_are_saved_up_for_the_oldest)
{
    struct actor *a = holder_of("cores(2)"), *b = holder_of("cores(1)");
    struct actor *large = waiter_for("cores(4)"), *small = waiter_for("cores(1)");
    cr_expect_eq(reinvade(b, "cores(1,2)"), GRANTED);
    cr_expect_eq(held(b), 1, "a holder grew into the savings");
    tell(a, WIRE_CLOSE);
    cr_expect_eq(small->answer, UNANSWERED);
    tell(b, WIRE_CLOSE);
    cr_expect_eq(large->answer, GRANTED);
    tell(large, WIRE_CLOSE);
    cr_expect_eq(small->answer, GRANTED);
}

Test(waiting, savings_do_not_hold_up_a_waiter_for_other_cores)
{
    cr_assert_eq(invade(actor_in_mask("0"), "cores(1)"), GRANTED);
    cr_assert_eq(invade(actor_in_mask("0-1"), "cores(2)"), UNANSWERED);
    cr_expect_eq(invade(actor_of(0), "cores(2)"), GRANTED);
}

Test(waiting, what_can_never_be_met_fails_at_once)
{
    struct actor *actor = actor_of(0), *masked = actor_in_mask("1");
    cr_expect_eq(invade(actor, "cores(5) && wait(1s)"), REFUSED);
    cr_expect_eq(invade(actor, "places(2)"), REFUSED);
    cr_expect_eq(invade(actor, "memory(2GiB)"), REFUSED);
    cr_expect_eq(invade(masked, "cores(2)"), REFUSED);
    expect_text(masked->text, "the mask is CPUs 1");
}

Test(waiting, holders_that_wait_for_a_third_are_no_deadlock)
{
    struct actor *a = holder_of("cores(1)"), *b = holder_of("cores(1)");
    struct actor *third = holder_of("cores(2)");
    waiter_for("cores(4)");
    cr_expect_eq(request(a, "cores(2) && wait(60s)"), UNANSWERED);
    cr_expect_eq(request(b, "cores(2) && wait(60s)"), UNANSWERED);
    let_pass(5 * SECONDS);
    tell(third, WIRE_CLOSE);
    cr_expect(a->answer == GRANTED && b->answer == GRANTED);
}

Test(waiting, a_rank_leaves_room_for_its_siblings_who_pass_the_line)
{
    struct actor *first = rank_among(2), *second = rank_among(2);
    cr_assert_eq(invade(first, "cores(1,all)"), GRANTED);
    waiter_for("cores(4)");
    cr_assert_eq(invade(second, "cores(1,all)"), GRANTED);
    cr_expect_eq(held(first), 2);
}

Test(waiting, ranks_share_what_others_have_left)
{
    holder_of("cores(2)");
    for (int rank = 0; rank < 2; rank++)
        cr_expect_eq(invade(rank_among(2), "cores(1,all)"), GRANTED);
}

Test(waiting, slurm_tells_the_ranks_on_each_node)
{
    setenv("SLURM_STEP_TASKS_PER_NODE", "1(x3),4,2(x2)", 1);
    const unsigned expected[] = {1, 1, 1, 4, 2, 2, 0};
    for (unsigned node = 0; node < sizeof expected / sizeof *expected; node++) {
        setenv("SLURM_NODEID", (char[]){(char)('0' + node), '\0'}, 1);
        cr_expect_eq(actor_of(0)->peer.holder->profile.ranks, expected[node]);
    }
}

Test(waiting, a_rank_waits_at_most_30_seconds)
{
    holder_of("cores(4)");
    struct actor *rank = rank_among(2);
    invade(rank, "cores(1)");
    let_pass(29 * SECONDS);
    cr_expect_eq(rank->answer, UNANSWERED);
    let_pass(2 * SECONDS);
    cr_expect_eq(rank->answer, REFUSED);
}

Test(waiting, a_plain_claim_gives_way_in_its_reinvade_and_only_then)
{
    struct actor *holder = holder_of("cores(1,4)");
    cr_expect_not(is_unsettled(holder));
    struct actor *newcomer = waiter_for("cores(1,4)");
    cr_assert(is_unsettled(holder));
    cr_assert_eq(request(holder, "cores(1,4)"), GRANTED);
    cr_expect_eq(newcomer->answer, UNANSWERED, "cores were granted before they were let go of");
    tell(holder, WIRE_COMMIT);
    cr_expect(held(holder) == 2 && held(newcomer) == 2);
    cr_expect_not(is_unsettled(holder) || is_unsettled(newcomer));
    tell(newcomer, WIRE_CLOSE);
    cr_expect(is_unsettled(holder));
}

Test(waiting, an_aborted_change_keeps_the_old_cores)
{
    struct actor *holder = holder_of("cores(3)");
    cr_assert_eq(request(holder, "cores(1)"), GRANTED);
    struct actor *waiter = waiter_for("cores(2)");
    tell(holder, WIRE_ABORT);
    cr_expect(held(holder) == 3 && waiter->answer == UNANSWERED);
}

Test(waiting, a_share_that_is_not_come_for_goes_to_others)
{
    struct actor *active = holder_of("cores(3)"), *sleeper = holder_of("cores(1,4)");
    reinvade(active, "cores(1,4)");
    cr_assert_eq(held(active), 2);
    let_pass(2 * SECONDS);
    cr_assert(is_unsettled(active));
    reinvade(active, "cores(1,4)");
    cr_expect_eq(held(active), 3);

    /* One that comes late is waited for longer the next time. */
    reinvade(sleeper, "cores(1,4)");
    reinvade(active, "cores(1,4)");
    let_pass(2 * SECONDS);
    cr_expect_not(is_unsettled(active));
    reinvade(sleeper, "cores(1,4)");
    cr_expect_eq(held(sleeper), 2);
}

Test(waiting, an_idle_manager_asks_for_no_wake_up)
{
    struct actor *holder = holder_of("cores(4)");
    waiter_for("cores(1,4)");
    tell(holder, WIRE_CLOSE);
    holder_of("background");
    let_pass(3 * SECONDS);
    cr_expect_eq(stage.deadline, NEVER);
}

Test(waiting, a_refusal_tells_how_many_cores_can_be_had)
{
    holder_of("cores(1)");
    struct actor *actor = actor_of(0);
    cr_assert_eq(invade(actor, "cores(4) && wait(0s)"), REFUSED);
    cr_expect_eq(actor->available, 3);
    cr_assert_eq(invade(actor, "cores(3) && wait(0s)"), GRANTED);
}
