/* Shared commands beside each other and beside claims, on a manager with a clock of its own. */
#include "manager/ledger/holders.h"
#include "manager/protocol/command_wire.h"
#include "tests/manager/stage.h"

TestSuite(sharing, .fini = stage_close, .timeout = 10);

static struct job {
    struct peer peer;
    unsigned long mask, held, closed; /* CPUs */
    unsigned orders, times_told;
    struct use {
        unsigned team, others;
        unsigned long cpus; /* 0 for its mask */
        uint64_t job;
        bool no_pause, hosts_claims;
    } use;
} jobs[4];
static unsigned job_count;

static unsigned long get_cpus(struct wire_reader *message)
{
    return wire_number(message) > 0 ? wire_number(message) : 0;
}

static void put_cpus(struct wire_buffer *message, unsigned long cpus)
{
    wire_put_number(message, 1);
    wire_put_number(message, cpus);
}

static void hear(struct peer *peer, const struct wire_buffer *messages)
{
    struct job *job = (struct job *)peer;
    struct wire_buffer view = *messages;
    struct wire_reader message;
    cr_assert_eq(wire_take(&view, UINT32_MAX, &message), WIRE_COMPLETE);
    if (message.type == WIRE_WELCOME) {
        job->mask = get_cpus(&message);
    } else {
        job->orders = wire_below(&message, ORDER_END);
        job->held = get_cpus(&message);
        job->closed = get_cpus(&message);
        job->times_told++;
    }
    cr_assert_eq(wire_check(&message), CLAIM_OK);
}

static void deliver(struct job *job, struct wire_buffer *buffer)
{
    struct wire_reader message;
    wire_end(buffer);
    stage.now++;
    cr_assert_eq(wire_take(buffer, UINT32_MAX, &message), WIRE_COMPLETE);
    cr_assert_eq(manager_receive(&stage, &job->peer, &message), CLAIM_OK, "%s", claim_error());
    manager_decide(&stage);
    wire_release(buffer);
}

static struct job *start_within(const char *bound)
{
    struct job *job = &jobs[job_count++];
    job->peer = (struct peer){.pid = 6000000 + (pid_t)job_count, .send = hear};
    struct wire_buffer message = {0};
    wire_begin(&message, WIRE_COMMAND);
    wire_put_text(&message, "job");
    wire_put_number(&message, machine_fingerprint(stage.ledger.machine));
    wire_put_number(&message, 0);
    wire_put_text(&message, bound);
    put_cpus(&message, hwloc_bitmap_to_ulong(stage.ledger.machine->cpus));
    put_cpus(&message, 0);
    deliver(job, &message);
    return job;
}

static void report(struct job *job, struct use use)
{
    job->use = use;
    struct wire_buffer message = {0};
    wire_begin(&message, WIRE_USE);
    wire_put_number(&message, USE_UNKNOWN);
    wire_put_number(&message, use.team);
    put_cpus(&message, use.cpus);
    wire_put_number(&message, use.others);
    put_cpus(&message, use.cpus);
    wire_put_number(&message, use.job);
    wire_put_number(&message, use.no_pause);
    wire_put_number(&message, use.hosts_claims);
    deliver(job, &message);
}

static struct job *start(struct use use)
{
    struct job *job = start_within("");
    for (struct job *each = jobs; each < job; each++)
        if (each->peer.role == PEER_COMMAND)
            report(each, each->use);
    report(job, use);
    return job;
}

static void end(struct job *job)
{
    manager_hang_up(&stage, &job->peer);
    manager_decide(&stage);
}

static bool is_paused(const struct job *job)
{
    return job->orders & ORDER_PAUSE;
}

/* A command that was alone answers when it is asked. */
static enum answer invade_beside(struct actor *actor, const char *want, struct job *job)
{
    invade(actor, want);
    report(job, job->use);
    return actor->answer;
}

Test(sharing, a_command_is_sampled_only_in_company)
{
    stage_open(1, 4);
    struct job *first = start_within("");
    let_pass(10 * SECONDS);
    cr_expect_eq(first->times_told, 0);
    cr_expect_eq(stage.deadline, NEVER);
    struct job *second = start_within("");
    let_pass(10 * SECONDS);
    cr_expect(first->orders == ORDER_SAMPLE && second->orders == ORDER_SAMPLE);
    end(second);
    let_pass(3 * SECONDS);
    cr_expect_eq(first->orders, 0);
}

Test(sharing, teams_alternate_until_one_goes_idle_or_ends)
{
    stage_open(1, 4);
    struct job *first = start((struct use){.team = 4}), *second = start((struct use){.team = 4});
    cr_expect(is_paused(first) && !is_paused(second));
    let_pass(TURN_NS);
    cr_expect(!is_paused(first) && is_paused(second));
    report(first, (struct use){0});
    cr_expect(!is_paused(first) && !is_paused(second));
    report(first, (struct use){.team = 4});
    cr_expect_neq(is_paused(first), is_paused(second));
    struct job *paused = is_paused(first) ? first : second;
    end(paused == first ? second : first);
    cr_expect_not(is_paused(paused));
}

Test(sharing, only_teams_that_may_pause_take_turns)
{
    stage_open(1, 4);
    const struct job *team = start((struct use){.team = 4});
    const struct job *serial = start((struct use){.others = 1});
    const struct job *build = start((struct use){.others = 8});
    const struct job *exempt = start((struct use){.team = 4, .no_pause = true});
    let_pass(5 * TURN_NS);
    cr_expect_eq(team->times_told + serial->times_told + build->times_told + exempt->times_told, 4);
    cr_expect_not(is_paused(team) || is_paused(serial) || is_paused(build) || is_paused(exempt));
}

Test(sharing, the_ranks_of_a_job_share_a_turn)
{
    stage_open(1, 4);
    const struct job *zero = start((struct use){.team = 1, .cpus = 1, .job = 7});
    const struct job *one = start((struct use){.team = 1, .cpus = 2, .job = 7});
    const struct job *rival = start((struct use){.team = 2, .cpus = 3});
    for (int turn = 0; turn < 4; turn++, let_pass(TURN_NS)) {
        cr_expect_eq(is_paused(rival), turn % 2 == 1);
        cr_expect(is_paused(zero) != is_paused(rival) && is_paused(one) != is_paused(rival));
    }
}

Test(sharing, a_command_that_falls_silent_counts_for_nothing)
{
    stage_open(1, 4);
    start((struct use){.team = 4});
    struct job *talking = start((struct use){.team = 4});
    for (int i = 0; i < 4; i++, let_pass(REPEAT_NS))
        report(talking, talking->use);
    const unsigned times_told = talking->times_told;
    let_pass(4 * TURN_NS);
    cr_expect(!is_paused(talking) && talking->times_told == times_told);
}

Test(sharing, a_command_starts_on_the_cores_that_plain_claims_leave)
{
    stage_open(1, 4);
    struct actor *plain = actor_of(0), *elastic = actor_of(0);
    invade(plain, "cores(3)");
    invade(elastic, "elastic");
    struct job *job = start_within("");
    cr_expect(job->mask == elastic->cores && job->held == plain->cores && job->closed == 0);
    tell(plain, WIRE_CLOSE);
    cr_expect_eq(job->held, 0);
    tell(elastic, WIRE_CLOSE);
    invade(plain, "cores(4)");
    struct job *late = start_within("");
    cr_expect(late->mask == 0 && late->peer.command == NULL);
}

Test(sharing, only_exclusive_cores_are_closed_to_a_team)
{
    stage_open(1, 4);
    struct job *job = start_within("");
    struct actor *plain = actor_of(0), *exclusive = actor_of(0);
    invade(plain, "cores(1)");
    invade(exclusive, "cores(2) && exclusive");
    report(job, (struct use){.team = 4});
    cr_expect_eq(job->held, plain->cores | exclusive->cores);
    cr_expect_eq(job->closed, exclusive->cores);
    cr_expect_not(is_paused(job));
}

Test(sharing, bounds_are_spread_over_the_machine)
{
    stage_open(2, 4);
    const struct job *first = start_within("cores(4)"), *second = start_within("cores(4)");
    cr_expect_eq(word_size(first->mask), 4);
    cr_expect_eq(first->mask ^ second->mask, 0xff);
    cr_expect_eq(word_size(start_within("cores(2,6)")->mask), 6);
    cr_expect_eq(start_within("cores(9)")->mask, 0);
}

Test(sharing, a_plain_claim_waits_for_a_team_and_for_no_other_threads)
{
    stage_open(1, 4);
    struct job *job = start((struct use){.team = 2, .others = 2});
    struct actor *small = actor_of(0), *large = actor_of(0);
    cr_assert_eq(invade(small, "cores(1,4)"), UNANSWERED, "the command has yet to report");
    report(job, job->use);
    cr_expect_eq(held(small), 2);
    tell(small, WIRE_CLOSE);
    cr_assert_eq(invade(large, "cores(3)"), UNANSWERED);
    for (int i = 0; i < 4; i++, let_pass(REPEAT_NS))
        report(job, job->use);
    expect_text(large->text, "job (pid 6000001) runs a team of 2");
    report(job, (struct use){.others = 4});
    cr_expect_eq(held(large), 3);
    cr_expect_eq(job->held, large->cores);
}

Test(sharing, a_team_leaves_a_waiter_the_cores_of_its_mask)
{
    stage_open(1, 4);
    struct job *job = start((struct use){.team = 2});
    cr_expect_eq(invade_beside(actor_in_mask("2-3"), "cores(2)", job), GRANTED);
}

Test(sharing, a_command_that_never_answers_holds_nobody_up_for_long)
{
    stage_open(1, 4);
    start_within("");
    struct actor *plain = actor_of(0);
    invade(plain, "cores(4)");
    let_pass(100 * MILLISECONDS);
    cr_expect_eq(plain->answer, GRANTED);
}

Test(sharing, claims_inside_a_command_do_not_wait_for_its_team)
{
    stage_open(1, 4);
    struct job *job = start((struct use){.team = 4, .hosts_claims = true});
    cr_expect_eq(invade_beside(actor_of(0), "cores(4)", job), GRANTED);
}

Test(sharing, later_teams_cannot_starve_a_waiter)
{
    stage_open(1, 4);
    struct job *early = start((struct use){.team = 4});
    struct actor *plain = actor_of(0);
    cr_assert_eq(invade_beside(plain, "cores(4)", early), UNANSWERED);
    start((struct use){.team = 4});
    cr_assert_eq(plain->answer, UNANSWERED);
    end(early);
    cr_expect_eq(plain->answer, GRANTED);
}

static unsigned held_after_obeying(struct actor *actor)
{
    obey(actor);
    obey(actor);
    return word_size(actor->cores);
}

Test(sharing, elastic_claims_make_room_down_to_their_minimums)
{
    stage_open(1, 8);
    struct actor *elastic = actor_of(0);
    invade(elastic, "elastic && cores(2,8)");
    struct job *job = start((struct use){.others = 1});
    cr_expect_eq(held_after_obeying(elastic), 7);
    report(job, (struct use){.team = 4, .others = 1});
    cr_expect_eq(held_after_obeying(elastic), 3);
    report(job, (struct use){.others = 20});
    cr_expect_eq(held_after_obeying(elastic), 2);
    report(job, (struct use){0});
    cr_expect_eq(held_after_obeying(elastic), 8);
    report(job, (struct use){.team = 2, .cpus = 0x6});
    obey(elastic);
    cr_expect_eq(elastic->cores, 0xf9);
}

Test(sharing, background_claims_make_room_altogether)
{
    stage_open(1, 4);
    struct actor *filler = actor_of(0);
    invade(filler, "background");
    struct job *job = start((struct use){.others = 3});
    cr_expect_eq(held_after_obeying(filler), 1);
    report(job, (struct use){.team = 4});
    cr_expect(held_after_obeying(filler) == 0 && !is_paused(job));
    end(job);
    cr_expect_eq(held_after_obeying(filler), 4);
}

Test(sharing, an_elastic_minimum_that_keeps_a_team_from_fitting_takes_turns)
{
    stage_open(2, 2);
    struct actor *elastic = actor_of(0);
    invade(elastic, "elastic");
    struct job *job = start((struct use){.team = 4});
    unsigned turns_of_team = 0;
    for (int turn = 0; turn < 10; turn++, let_pass(TURN_NS)) {
        cr_expect_eq(noticed(elastic, NOTICE_OUT_OF_TURN), is_paused(job) ? 0 : elastic->cores);
        cr_expect_eq(held_after_obeying(elastic), is_paused(job) ? 4 : 0);
        turns_of_team += !is_paused(job);
        report(job, job->use);
    }
    cr_expect_eq(turns_of_team, 5);
    end(job);
    cr_expect_eq(held_after_obeying(elastic), 4);
}

Test(sharing, an_elastic_claim_that_missed_a_recall_keeps_its_cores_for_its_turn)
{
    stage_open(1, 2);
    struct actor *elastic = actor_of(0);
    invade(elastic, "elastic");
    struct job *job = start((struct use){.team = 2});
    let_pass(6 * TURN_NS);
    end(job);
    cr_expect_eq(noticed(elastic, NOTICE_RECALLED), 0);
    cr_expect_eq(held(elastic), 2);
}

Test(sharing, an_idle_elastic_claim_takes_no_turns)
{
    stage_open(1, 2);
    struct actor *elastic = actor_of(0);
    invade(elastic, "elastic");
    struct job *job = start((struct use){.team = 2});
    while (!is_paused(job))
        let_pass(TURN_NS);
    cr_assert_eq(noticed(elastic, NOTICE_WANTED), 3);
    give_back(elastic, 1, true);
    for (int turn = 0; turn < 4; turn++, let_pass(TURN_NS))
        cr_expect_not(is_paused(job));
}

Test(sharing, an_elastic_claim_that_idles_at_its_minimum_stops_taking_turns)
{
    stage_open(1, 2);
    struct actor *elastic = actor_of(0);
    use_cpu(elastic, 0);
    invade(elastic, "elastic && cores(2)");
    struct job *job = start((struct use){.team = 2});
    unsigned pauses[4] = {0};
    for (unsigned turn = 0; turn < 120; turn++, let_pass(TURN_NS)) {
        use_cpu(elastic, turn < 60 ? 0 : 100);
        obey(elastic);
        report(job, job->use);
        pauses[turn / 30] += is_paused(job);
    }
    cr_expect_eq(pauses[1], 0);
    cr_expect_eq(pauses[3], 15, "it has work again");
}

Test(sharing, a_team_keeps_no_more_cores_from_others_than_its_users_cap)
{
    stage_open(1, 8);
    stage.ledger.user_cap = 5;
    struct job *job = start((struct use){.team = 8});
    struct actor *other = actor_of(7);
    cr_expect_eq(invade_beside(other, "cores(1,all)", job), GRANTED);
    cr_expect_eq(held(other), 3);
}

Test(sharing, a_revoked_team_holds_up_nobody)
{
    stage_open(1, 4);
    struct job *job = start((struct use){.team = 4});
    struct actor *waiter = actor_of(7);
    cr_assert_eq(invade_beside(waiter, "cores(2)", job), UNANSWERED);
    expect_text(revoke_as(4242, job->peer.pid), "belongs to user 0");
    cr_expect_eq(waiter->answer, UNANSWERED);
    cr_expect_str_empty(revoke_as(0, job->peer.pid));
    cr_expect_eq(waiter->answer, GRANTED);
}

Test(sharing, the_time_cap_ends_a_wait_behind_a_team)
{
    stage_open(1, 4);
    stage.time_cap_ns = 2 * REPEAT_NS;
    struct job *job = start((struct use){.team = 4});
    struct actor *waiter = actor_of(7);
    invade_beside(waiter, "cores(2)", job);
    let_pass(REPEAT_NS);
    report(job, job->use);
    cr_expect_eq(waiter->answer, UNANSWERED);
    let_pass(REPEAT_NS);
    cr_expect_eq(waiter->answer, GRANTED);
}

Test(sharing, many_threads_leave_another_users_elastic_claim_an_equal_share)
{
    stage_open(1, 8);
    struct actor *elastic = actor_of(7);
    invade(elastic, "elastic");
    struct job *job = start((struct use){.others = 1});
    cr_expect_eq(held_after_obeying(elastic), 7);
    report(job, (struct use){.others = 100});
    cr_expect_eq(held_after_obeying(elastic), 4);
}

Test(sharing, a_repeated_report_causes_no_review)
{
    stage_open(1, 4);
    start((struct use){.team = 2});
    struct job *job = start((struct use){.team = 2});
    const uint64_t decision = job->peer.command->turn.decision;
    report(job, job->use);
    cr_expect_eq(job->peer.command->turn.decision, decision);
}

/* `claims explain` can ask the policy between the two. */
Test(sharing, no_load_points_into_a_command_between_its_end_and_the_next_decision)
{
    stage_open(1, 4);
    invade(actor_of(0), "elastic");
    struct job *job = start((struct use){.others = 1});
    cr_assert_eq(stage.ledger.load_count, 1);
    manager_hang_up(&stage, &job->peer);
    cr_expect_eq(stage.ledger.load_count, 0);
}
