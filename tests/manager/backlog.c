/* Long queues of requests that are alike. */
#include "manager/ledger/holders.h"
#include "tests/manager/stage.h"

enum { CORES = 16, JOBS = 200, ANN = 1001, BOB = 1002 };

static struct actor *blocker, *jobs[JOBS];

static void full_machine(void)
{
    stage_open(1, CORES);
    cr_assert_eq(invade(blocker = actor_of(ANN), "cores(16)"), GRANTED);
}

TestSuite(backlog, .init = full_machine, .fini = stage_close, .timeout = 20);

static void queue_jobs(const char *want)
{
    for (int i = 0; i < JOBS; i++)
        cr_assert_eq(invade(jobs[i] = actor_of(ANN), want), UNANSWERED);
}

static int count_answers(enum answer answer)
{
    int count = 0;
    for (int i = 0; i < JOBS; i++)
        count += jobs[i]->answer == answer;
    return count;
}

Test(backlog, jobs_run_in_order_and_no_decision_grows_with_the_queue)
{
    queue_jobs("cores(1)");
    tell(blocker, WIRE_CLOSE);
    for (int i = 0; i < JOBS; i++) {
        cr_assert_eq(count_answers(GRANTED), (int)smaller(JOBS, i + CORES));
        cr_assert_eq(jobs[i]->answer, GRANTED);
        tell(jobs[i], WIRE_CLOSE);
        manager_hang_up(&stage, &jobs[i]->peer);
        cr_assert_leq(stage.decision.input.claim_count, 2 * CORES);
        cr_assert_leq(stage.decision.input.process_count, 2 * CORES);
    }
}

Test(backlog, each_is_told_once_whom_it_waits_for)
{
    queue_jobs("cores(1)");
    let_pass(5 * SECONDS);
    for (int i = 0; i < JOBS; i++) {
        cr_assert_eq(jobs[i]->times_told, 1);
        expect_text(jobs[i]->text, "holds 16");
    }
}

Test(backlog, each_gives_up_in_time)
{
    queue_jobs("cores(1) && wait(2s)");
    let_pass(1900 * MILLISECONDS);
    cr_expect_eq(count_answers(REFUSED), 0);
    let_pass(200 * MILLISECONDS);
    cr_expect_eq(count_answers(REFUSED), JOBS);
}

Test(backlog, others_are_not_held_up_behind_it)
{
    queue_jobs("cores(2)");
    struct actor *bob = actor_of(BOB);
    invade(bob, "cores(2)");
    cr_expect_eq(invade(actor_of(ANN), "cores(17)"), REFUSED);
    reinvade(blocker, "cores(14)");
    cr_expect(bob->answer == GRANTED && count_answers(GRANTED) == 0);
}

Test(backlog, stopped_and_departed_ones_are_passed_over)
{
    queue_jobs("cores(16)");
    for (int i = 0; i < 2; i++)
        jobs[i]->peer.holder->stopped = true;
    for (int i = 100; i >= 2; i--)
        manager_hang_up(&stage, &jobs[i]->peer);
    tell(blocker, WIRE_CLOSE);
    cr_expect(jobs[101]->answer == GRANTED && count_answers(GRANTED) == 1);
}

Test(backlog, an_elastic_holder_makes_room_for_all_that_fit)
{
    queue_jobs("cores(1)");
    reinvade(blocker, "cores(1,all) && elastic");
    obey(blocker);
    cr_expect_eq(count_answers(GRANTED), CORES - 1);
}
