#include "tests/manager/stage.h"

enum { ANN = 1001, BOB = 1002 };

static void eight_cores(void)
{
    stage_open(1, 8);
}

TestSuite(users, .init = eight_cores, .fini = stage_close, .timeout = 10);

Test(users, a_steep_curve_wins_no_more_than_an_equal_share)
{
    struct actor *ann = actor_of(ANN), *bob = actor_of(BOB);
    invade(ann, "elastic && curve(100,1000,2000,3000,4000,5000,6000,7000)");
    invade(bob, "cores(1,all)");
    obey(ann);
    cr_expect(held(ann) == 4 && held(bob) == 4);
}

Test(users, many_claims_win_no_more_than_an_equal_share)
{
    struct actor *anns[4], *bob = actor_of(BOB);
    for (int i = 0; i < 4; i++)
        invade(anns[i] = actor_of(ANN), "cores(1,2) && elastic");
    invade(bob, "cores(1,all)");
    for (int i = 0; i < 4; i++)
        obey(anns[i]);
    cr_expect_eq(held(bob), 4);
}

Test(users, the_one_who_holds_least_goes_first)
{
    struct actor *leaver = actor_of(ANN), *ann = actor_of(ANN), *bob = actor_of(BOB);
    invade(actor_of(ANN), "cores(6)");
    invade(leaver, "cores(2)");
    invade(ann, "cores(2)");
    invade(bob, "cores(2)");
    tell(leaver, WIRE_CLOSE);
    cr_expect(bob->answer == GRANTED && ann->answer == UNANSWERED);
}

/* How many of Bob's jobs, of which the next always waits, run before Ann's does. */
static int jobs_that_pass(const char *ann_holds, const char *ann_wants)
{
    enum { JOBS = 20 };
    struct actor *ann = actor_of(ANN), *bobs[] = {actor_of(BOB), actor_of(BOB)};
    invade(actor_of(ANN), ann_holds);
    invade(bobs[0], "cores(4)");
    cr_assert_eq(invade(ann, ann_wants), UNANSWERED);
    int job = 0;
    for (; job < JOBS && bobs[job % 2]->answer == GRANTED; job++) {
        invade(bobs[(job + 1) % 2], "cores(4)");
        tell(bobs[job % 2], WIRE_CLOSE);
    }
    cr_expect_eq(ann->answer, job < JOBS ? GRANTED : UNANSWERED);
    return job;
}

Test(users, a_large_request_does_not_starve_behind_anothers_small_ones)
{
    cr_expect_eq(jobs_that_pass("cores(1)", "cores(7)"), 9);
}

Test(users, one_that_waits_for_its_own_user_holds_up_no_other)
{
    cr_expect_eq(jobs_that_pass("cores(1)", "cores(8)"), 20);
}

Test(users, one_with_an_equal_share_is_always_passed)
{
    cr_expect_eq(jobs_that_pass("cores(4)", "cores(4)"), 20);
}

Test(users, a_cap_counts_all_of_a_users_processes)
{
    stage.ledger.user_cap = 3;
    struct actor *first = actor_of(ANN), *second = actor_of(ANN);
    invade(first, "cores(2)");
    cr_expect_eq(invade(second, "cores(4)"), REFUSED);
    expect_text(second->text, "cap");
    cr_expect_eq(invade(second, "cores(2)"), UNANSWERED);
    cr_expect_eq(invade(actor_of(BOB), "cores(3)"), GRANTED);
}

Test(users, one_cannot_name_anothers_claim)
{
    struct actor *ann = actor_of(ANN), *bob = actor_of(BOB);
    invade(ann, "cores(2)");
    struct wire_reader close = {WIRE_CLOSE, (char *)&ann->id, (char *)(&ann->id + 1), false};
    cr_expect_eq(manager_receive(&stage, &bob->peer, &close), CLAIM_INVALID);
    cr_expect_eq(held(ann), 2);
}

Test(users, claims_past_the_limit_are_refused)
{
    struct actor *ann = actor_of(ANN);
    stage.ledger.claim_count += LIMIT_CLAIMS;
    ann->peer.holder->user->claims += LIMIT_CLAIMS;
    struct wire_buffer open = {0};
    struct wire_reader message;
    wire_begin(&open, WIRE_OPEN);
    wire_put(&open, (uint64_t[]){1, 0, 1, 1}, 4 * sizeof(uint64_t));
    wire_put_text(&open, "cores(1)");
    wire_end(&open);
    wire_take(&open, UINT32_MAX, &message);
    cr_expect_eq(manager_receive(&stage, &ann->peer, &message), CLAIM_OK);
    expect_text(ann->text, "at most 4096 claims");
    cr_expect_neq(ledger_check(&stage.ledger), CLAIM_OK, "the checker missed a wrong count");
    wire_release(&open);
}

Test(users, a_name_cannot_drive_anothers_terminal)
{
    struct actor *ann = actor_of(ANN), *bob = actor_of(BOB);
    strcpy(ann->peer.holder->profile.name, "a\033[2J\n\302\233é");
    invade(ann, "cores(8)");
    invade(bob, "wait(0s)");
    expect_text(bob->text, "a?[2J???é (pid");
}

Test(users, a_greeting_cannot_take_the_cores_saved_for_anothers_request)
{
    struct actor *small = actor_of(ANN), *large = actor_of(ANN);
    invade(small, "cores(1)");
    let_pass(TAKEOVER_NS);
    cr_assert_eq(invade(large, "cores(8)"), UNANSWERED);
    cr_expect_eq(held(actor_saying_it_holds(BOB, 0xff & ~small->cores)), 0);
    tell(small, WIRE_CLOSE);
    cr_expect_eq(held(large), 8);
}

Test(users, a_greeting_keeps_free_cores_that_nobody_waits_for)
{
    let_pass(TAKEOVER_NS);
    cr_expect_eq(held(actor_saying_it_holds(BOB, 0x3)), 2);
}
