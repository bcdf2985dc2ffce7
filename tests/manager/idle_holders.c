/* Loans among real processes, as their users and the claims command see them. */
#include "tests/manager/puppet.h"

#include <limits.h>
#include <signal.h>

static void four_cores(void)
{
    daemon_prepare(4);
    daemon_start(NULL);
}

TestSuite(idle_holders, .init = four_cores, .fini = puppets_finish, .timeout = 30);

/* What the script prints. In it, `take` is take-cores. */
static const char *output_of(const char *script)
{
    static char text[8192];
    char whole[3 * PATH_MAX];
    int length = snprintf(whole, sizeof whole, "exec 2>&1; take() { '%s' \"$@\"; }; ",
                          built("tests/manager/take-cores"));
    (void)snprintf(whole + length, sizeof whole - (size_t)length, "claims() { '%s' \"$@\"; }; %s",
                   built("apps/claims/claims"), script);
    FILE *output = popen(whole, "r"); /* NOLINT(cert-env33-c): the shell is under test too. */
    REQUIRE(output != NULL);
    text[fread(text, 1, sizeof text - 1, output)] = '\0';
    pclose(output);
    return text;
}

Test(idle_holders, a_pipeline_goes_on_and_the_recording_shows_the_loan)
{
    const char *text =
        output_of("export T=\"$(dirname \"$CLAIMS_MANAGER\")\"; "
                  "{ until [ -e \"$T/go\" ]; do sleep 0.01; done; "
                  "  take 'cores(4)' flood | { head -c1 >/dev/null; take 'cores(4)'; }; "
                  "  touch \"$T/done\"; } & "
                  "claims record -o /dev/null -- sh -c "
                  "  'touch \"$T/go\"; until [ -e \"$T/done\" ]; do sleep 0.01; done'; "
                  "rm \"$T/go\" \"$T/done\"");
    expect_text(text, "granted 0 1 2 3");
    expect_text(text, "and 4 loans");
    expect_text(text, "4 gained (4 on loan)");
}

static claim_status wait_for_child(const char *want)
{
    return FAIL(CLAIM_OK, "%s", take_cores(want));
}

Test(idle_holders, a_child_borrows_from_the_parent_that_waits_for_it)
{
    struct puppet *parent = puppet_new();
    must(parent, open_lease, "cores(4)");
    cr_expect_str_eq(run(parent, wait_for_child, "cores(4)").error, "granted 0 1 2 3");
}

Test(idle_holders, a_stopped_job_lends_and_the_loan_outlives_the_manager)
{
    struct puppet *lender = puppet_new(), *borrower = puppet_new(), *exclusive = puppet_new();
    must(exclusive, open_lease, "cores(1) && exclusive");
    const uint64_t kept = must(lender, open_lease, "cores(3)");
    puppet_stop(exclusive);
    puppet_stop(lender);
    cr_assert_eq(must(borrower, open_lease, "cores(1,all)"), kept);
    puppet_stop(borrower);
    daemon_signal(SIGKILL);
    daemon_start(NULL);
    const char *text = output_of("claims status");
    expect_text(text, "4 held, 0.0 used, 0 free, 3 on loan");
    expect_text(text, "[lends 3]");
    expect_text(text, "[borrows 3]");

    kill(borrower->pid, SIGCONT);
    kill(lender->pid, SIGCONT);
    cr_expect_eq(must(lender, change_lease, "cores(2,3)"), kept);
    cr_expect_eq(must(borrower, change_lease, "cores(3)"), kept);
    char expected[64];
    (void)snprintf(expected, sizeof expected, "\"holder\":%d,\"borrowers\":[%d]", lender->pid,
                   borrower->pid);
    expect_text(output_of("claims status --json | tr -d ' \\n'"), expected);

    puppet_kill(lender);
    cr_expect_eq(run(puppet_new(), open_lease, "wait(0s)").status, CLAIM_NOT_ENOUGH_RESOURCES);
    puppet_kill(borrower);
    cr_expect_eq(must(puppet_new(), open_lease, "cores(1,all)"), kept);
}

Test(idle_holders, a_revocation_outlives_the_manager)
{
    struct puppet *holder = puppet_new();
    must(holder, open_lease, "cores(4) && exclusive");
    char script[64];
    (void)snprintf(script, sizeof script, "claims revoke ' %d'", holder->pid);
    expect_text(output_of(script), "Revoked 4 cores");
    daemon_signal(SIGKILL);
    daemon_start(NULL);
    expect_text(output_of("claims status"), "[revoked]");
    must(puppet_new(), open_lease, "cores(4) && wait(0s)");
    expect_text(output_of("claims revoke 1; echo $?"), "no process with pid 1 holds a claim\n1");
    expect_text(output_of("claims revoke 12x; echo $?"), "'12x' is not a pid");
}

Test(idle_holders, the_time_cap_ends_a_wait_behind_an_exclusive_holder)
{
    daemon_signal(SIGTERM);
    daemon_start("--time-cap=200 ms");
    must(puppet_new(), open_lease, "cores(4) && exclusive");
    must(puppet_new(), open_lease, "cores(4)");
}
