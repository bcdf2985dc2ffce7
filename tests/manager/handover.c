/* A core passes straight from one process to the next, whatever the reason, and the manager learns
 * of it afterwards. */
#include "tests/manager/puppet.h"

#include <signal.h>
#include <sys/wait.h>

static struct puppet *giver, *next;
static unsigned leaving;

static claim_status request_only(const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    const claim_status status =
        lease_request(own_lease, want, &(struct lease_terms){(unsigned[]){0}, 1, true, 0});
    claim_constraint_free(want);
    return status;
}

static claim_status is_arranged(const char *text)
{
    (void)text;
    return handover_read(&lease_mailboxes()[leaving].word).state == HANDOVER_ARRANGED
               ? CLAIM_OK
               : FAIL(CLAIM_BUSY, "the core has no next holder");
}

static claim_status let_go(const char *how)
{
    if (strcmp(how, "commit") == 0)
        lease_commit(own_lease);
    else if (strcmp(how, "abort") == 0)
        lease_abort(own_lease);
    else
        lease_give_back(own_lease, leaving, strcmp(how, "idle") == 0);
    lease_flush();
    return CLAIM_OK;
}

static claim_status commit_and_tell_nobody(const char *text)
{
    (void)text;
    lease_commit(own_lease);
    return CLAIM_OK;
}

/* A ticket that is not the word's is one that a worker read before the core went and came back. */
static claim_status release_early(const char *ticket)
{
    const uint64_t present = handover_read(&lease_mailboxes()[leaving].word).party;
    lease_release_before_commit(leaving, strcmp(ticket, "old") == 0 ? present - 1 : present);
    lease_flush();
    return CLAIM_OK;
}

static claim_status want_more_now(const char *text)
{
    (void)text;
    lease_want_more(own_lease, 0);
    return CLAIM_OK;
}

static claim_status accept_now(const char *text)
{
    (void)text;
    return lease_accept(own_lease, leaving) ? CLAIM_OK : FAIL(CLAIM_BUSY, "it is not on offer");
}

static void start_beside_a_background_claim(const char *want)
{
    leaving = 1;
    daemon_prepare(2);
    daemon_start(NULL);
    must(giver = puppet_new(), open_lease, want);
    must(next = puppet_new(), open_lease, "background");
}

static void begin_a_shrink(void)
{
    start_beside_a_background_claim("cores(2)");
    cr_assert_eq(must(giver, request_only, "cores(1)"), 1);
}

/* The manager makes its arrangements anew whenever it wakes, so it is stopped while one stands. */
static pid_t stop_manager_once_arranged_by(const struct puppet *holder)
{
    const pid_t manager = manager_pid();
    for (;; sched_yield()) {
        REQUIRE(kill(manager, SIGSTOP) == 0 && waitpid(manager, NULL, WUNTRACED) == manager);
        if (run(holder, is_arranged, "").status == CLAIM_OK)
            return manager;
        REQUIRE(kill(manager, SIGCONT) == 0);
        EVENTUALLY(run(holder, is_arranged, "").status == CLAIM_OK);
    }
}

static void replace_manager(void)
{
    daemon_signal(SIGKILL);
    daemon_start(NULL);
}

static void expect_no_free_core(void)
{
    cr_expect_eq(run(puppet_new(), open_lease, "cores(1) && wait(0s)").status,
                 CLAIM_NOT_ENOUGH_RESOURCES);
}

TestSuite(handover, .fini = puppets_finish, .timeout = 60);

Test(handover, a_core_passes_at_the_commit_and_needs_no_manager, .init = begin_a_shrink)
{
    stop_manager_once_arranged_by(giver);
    cr_expect_eq(run(next, accept_now, "").status, CLAIM_BUSY);
    must(giver, let_go, "commit");
    must(next, accept_now, "");
    replace_manager();
    cr_expect_eq(free_cores(), 0);
    must(next, close_lease, "");
    EVENTUALLY(free_cores() == 1);
}

Test(handover, an_evicted_worker_passes_its_core_on_ahead_of_the_commit, .init = begin_a_shrink)
{
    const pid_t manager = stop_manager_once_arranged_by(giver);
    must(giver, release_early, "old");
    cr_expect_eq(run(next, accept_now, "").status, CLAIM_BUSY);
    must(giver, release_early, "present");
    must(next, accept_now, "");
    must(giver, let_go, "commit");
    REQUIRE(kill(manager, SIGCONT) == 0);
    cr_expect_eq(free_cores(), 0);
    must(next, close_lease, "");
    EVENTUALLY(free_cores() == 1);
}

Test(handover, an_idle_core_passes_and_a_recalled_one_comes_back_without_the_manager)
{
    start_beside_a_background_claim("elastic");
    const pid_t manager = stop_manager_once_arranged_by(giver);
    must(giver, let_go, "idle");
    must(next, accept_now, "");
    REQUIRE(kill(manager, SIGCONT) == 0);
    must(giver, want_more_now, "");
    stop_manager_once_arranged_by(next);
    must(next, let_go, "recalled");
    must(giver, accept_now, "");
    REQUIRE(kill(manager, SIGCONT) == 0);
    cr_expect_eq(free_cores(), 0);
}

Test(handover, an_abort_keeps_the_core, .init = begin_a_shrink)
{
    must(giver, let_go, "abort");
    cr_expect_eq(must(giver, change_lease, "cores(2)"), 3);
    cr_expect_eq(run(next, accept_now, "").status, CLAIM_BUSY);
}

Test(handover, a_successor_honours_a_next_holder_that_is_stopped, .init = begin_a_shrink)
{
    stop_manager_once_arranged_by(giver);
    must(giver, let_go, "commit");
    must(next, accept_now, "");
    puppet_stop(next);
    replace_manager();
    must(giver, change_lease, "cores(1)");
    expect_no_free_core();
    replace_manager();
    expect_no_free_core();
    puppet_kill(next);
    EVENTUALLY(free_cores() == 1);
}

Test(handover, a_successor_leaves_the_core_with_a_holder_that_has_kept_it)
{
    start_beside_a_background_claim("elastic");
    stop_manager_once_arranged_by(giver);
    puppet_stop(giver);
    replace_manager();
    replace_manager();
    must(next, close_lease, "");
    cr_expect_eq(free_cores(), 0);
    REQUIRE(kill(giver->pid, SIGCONT) == 0);
    cr_expect_eq(must(giver, change_lease, "cores(2)"), 3);
}

Test(handover, a_next_holder_that_has_died_leaves_the_core_free, .init = begin_a_shrink)
{
    stop_manager_once_arranged_by(giver);
    puppet_kill(next);
    must(giver, let_go, "commit");
    replace_manager();
    EVENTUALLY(free_cores() == 1);
}

Test(handover, a_giver_that_dies_before_it_tells_has_passed_the_core_on, .init = begin_a_shrink)
{
    const pid_t manager = stop_manager_once_arranged_by(giver);
    must(giver, commit_and_tell_nobody, "");
    must(next, accept_now, "");
    puppet_kill(giver);
    REQUIRE(kill(manager, SIGCONT) == 0);
    cr_expect_eq(run(puppet_new(), open_lease, "cores(2) && wait(0s)").status,
                 CLAIM_NOT_ENOUGH_RESOURCES);
}

TestSuite(arrangements, .fini = stage_close, .timeout = 10);

Test(arrangements, users_share_no_word_and_go_through_the_manager)
{
    stage_open(1, 2);
    struct actor *holder = actor_of(1), *other = actor_of(2);
    invade(holder, "cores(2)");
    invade(other, "background");
    request(holder, "cores(1)");
    cr_expect_eq(in_state(holder, HANDOVER_ARRANGED) | in_state(other, HANDOVER_AWAITED), 0);
    const core_word left = 3 & ~holder->cores;
    give_back(holder, word_first(0, left), false);
    cr_expect_eq(in_state(other, HANDOVER_OFFERED), left);
}

Test(arrangements, a_recalled_core_arrives_as_wanted_before_the_manager_hears_of_it)
{
    stage_open(1, 2);
    struct actor *holder = actor_of(0), *filler = actor_of(0);
    invade(holder, "elastic");
    invade(filler, "background");
    give_back(holder, 1, true);
    obey(filler);
    want_more(holder, 0);
    cr_assert_eq(in_state(holder, HANDOVER_AWAITED), 2);
    cr_expect_eq(noticed(holder, NOTICE_WANTED), 3);
    tell(filler, WIRE_CLOSE);
    cr_expect_eq(noticed(holder, NOTICE_WANTED), 0);
}

Test(arrangements, the_manager_passes_a_core_that_its_giver_has_only_released)
{
    stage_open(1, 2);
    struct actor *holder = actor_of(0), *filler = actor_of(0);
    invade(holder, "elastic");
    invade(filler, "background");
    cr_assert_eq(in_state(filler, HANDOVER_AWAITED), 3);
    mark_released(holder, 1, true);
    actor_of(0);
    cr_expect_eq(in_state(filler, HANDOVER_OFFERED), 2);
    cr_expect_gt(filler->shared_page->mailboxes[1].futex_word, 0);
}

Test(arrangements, nobody_gets_a_core_by_saying_that_it_has_come)
{
    stage_open(1, 2);
    struct actor *holder = actor_of(0), *filler = actor_of(0);
    invade(holder, "elastic");
    invade(filler, "background");
    handover_set(&filler->shared_page->mailboxes[1].word,
                 (struct handover){HANDOVER_TAKEN, filler->id});
    give_back(filler, 0, false);
    cr_expect(held(holder) == 2 && held(filler) == 0);
}

Test(arrangements, an_idle_core_is_not_meant_for_a_claim_that_could_not_have_it)
{
    static const char *const wants[] = {"cores(1) && memory(1G) && background",
                                        "kind(performance) && background"};
    stage_open(1, 2);
    stage.ledger.machine->cores[0].kind = CLAIM_PERFORMANCE;
    stage.ledger.machine->cores[1].kind = CLAIM_EFFICIENCY;
    struct actor *holder = actor_of(0);
    invade(holder, "elastic && memory(400M)");
    for (size_t i = 0; i < sizeof wants / sizeof *wants; i++) {
        struct actor *filler = actor_of(0);
        cr_assert_eq(invade(filler, wants[i]), GRANTED, "%s", filler->text);
        cr_expect_eq(in_state(filler, HANDOVER_AWAITED), 0, "%s", wants[i]);
        tell(filler, WIRE_CLOSE);
    }
}

Test(arrangements, an_idle_core_goes_to_a_waiter_before_a_background_claim)
{
    stage_open(1, 2);
    struct actor *holder = actor_of(0), *filler = actor_of(0), *waiter = actor_of(0);
    invade(holder, "elastic");
    invade(filler, "background");
    cr_assert_eq(invade(waiter, "cores(1)"), UNANSWERED);
    cr_expect_eq(in_state(filler, HANDOVER_AWAITED), 0);
    give_back(holder, word_first(0, 3 & ~noticed(holder, NOTICE_RECALLED)), true);
    cr_expect_eq(waiter->answer, GRANTED);
}

Test(arrangements, a_lone_claim_need_not_tell_and_a_newcomer_gets_what_it_has_released)
{
    stage_open(1, 2);
    struct actor *holder = actor_of(0);
    invade(holder, "cores(2)");
    request(holder, "cores(1)");
    cr_assert_eq(holder->shared_page->releases, RELEASES_UNHEARD);
    mark_released(holder, word_first(0, 3 & ~holder->cores), false);
    cr_expect_eq(invade(actor_of(0), "cores(1) && wait(0s)"), GRANTED);
    cr_expect_eq(holder->shared_page->releases, 0);
}

Test(arrangements, an_old_mark_does_not_free_a_core_that_is_granted_later)
{
    stage_open(1, 2);
    struct actor *holder = actor_of(0);
    give_back(holder, 0, false);
    invade(holder, "cores(2)");
    give_back(holder, 1, false);
    cr_expect_eq(held(holder), 1);
}
