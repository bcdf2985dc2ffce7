/* A core that a change lets go of passes straight to an elastic claim of another process. */
#include "tests/manager/puppet.h"

#include <signal.h>
#include <sys/wait.h>

static struct puppet *giver, *heir;
static unsigned leaving;

static claim_status request_only(const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    const claim_status status =
        lease_request(own_lease, want, &(struct lease_terms){(unsigned[]){0}, 1, true, 0});
    claim_constraint_free(want);
    return status;
}

static claim_status await_promise(const char *text)
{
    (void)text;
    EVENTUALLY(lease_mailboxes()[leaving].promise.token != 0);
    return CLAIM_OK;
}

static claim_status end_change(const char *how)
{
    (strcmp(how, "commit") == 0 ? lease_commit : lease_abort)(own_lease);
    lease_flush();
    return CLAIM_OK;
}

static claim_status accept_now(const char *text)
{
    (void)text;
    return lease_accept(own_lease, leaving) ? CLAIM_OK : FAIL(CLAIM_BUSY, "it is not on offer");
}

static void promise_the_second_core(void)
{
    leaving = 1;
    daemon_prepare(2);
    daemon_start(NULL);
    must(giver = puppet_new(), open_lease, "cores(2)");
    must(heir = puppet_new(), open_lease, "background");
    cr_assert_eq(must(giver, request_only, "cores(1)"), 1);
    must(giver, await_promise, "");
}

TestSuite(promises, .init = promise_the_second_core, .fini = puppets_finish, .timeout = 30);

static void stop_manager(void)
{
    const pid_t manager = manager_pid();
    /* That question took the promise back. */
    must(giver, await_promise, "");
    REQUIRE(kill(manager, SIGSTOP) == 0 && waitpid(manager, NULL, WUNTRACED) == manager);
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

Test(promises, the_core_passes_at_the_commit_and_needs_no_manager)
{
    stop_manager();
    cr_expect_eq(run(heir, accept_now, "").status, CLAIM_BUSY);
    must(giver, end_change, "commit");
    must(heir, accept_now, "");
    replace_manager();
    cr_expect_eq(free_cores(), 0);
    must(heir, close_lease, "");
    EVENTUALLY(free_cores() == 1);
}

Test(promises, an_abort_keeps_the_core)
{
    must(giver, end_change, "abort");
    cr_expect_eq(must(giver, change_lease, "cores(2)"), 3);
    cr_expect_eq(run(heir, accept_now, "").status, CLAIM_BUSY);
}

Test(promises, a_successor_honours_a_stopped_heir)
{
    stop_manager();
    must(giver, end_change, "commit");
    must(heir, accept_now, "");
    puppet_stop(heir);
    replace_manager();
    must(giver, change_lease, "cores(1)");
    expect_no_free_core();
    replace_manager();
    expect_no_free_core();
    puppet_kill(heir);
    EVENTUALLY(free_cores() == 1);
}

Test(promises, a_dead_heir_leaves_the_core_free)
{
    stop_manager();
    puppet_kill(heir);
    must(giver, end_change, "commit");
    replace_manager();
    EVENTUALLY(free_cores() == 1);
}
