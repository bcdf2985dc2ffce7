/* Several processes and one claimsd. */
#include "tests/manager/puppet.h"
#include "tests/support/support.h"

#include <claims/interrupt.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(processes, .fini = puppets_finish, .timeout = 30);

static void start(unsigned cores)
{
    daemon_prepare(cores);
    daemon_start(NULL);
}

Test(processes, a_release_is_never_overtaken_by_a_request)
{
    start(2);
    struct puppet *puppets[] = {puppet_new(), puppet_new()};
    for (int round = 0; round < 300; round++) {
        must(puppets[round % 2], open_lease, "cores(2) && wait(0s)");
        must(puppets[round % 2], close_lease, "");
    }
}

static void on_signal(int number)
{
    (void)number;
    claim_interrupt(); // NOLINT(bugprone-signal-handler,cert-sig30-c): safe by its contract
}

static claim_status open_until_signal(const char *text)
{
    (void)signal(SIGUSR1, on_signal);
    return open_lease(text);
}

Test(processes, an_interrupt_takes_a_request_out_of_the_line)
{
    enum { WAITERS = 8 }; /* so that the last is in the backlog */
    start(1);
    must(puppet_new(), open_lease, "cores(1) && exclusive");
    struct puppet *last = NULL;
    for (int i = 1; i <= WAITERS; i++) {
        begin(last = puppet_new(), open_until_signal, "cores(1)");
        EVENTUALLY(waiters() == i);
    }
    kill(last->pid, SIGUSR1);
    cr_expect_eq(await(last).status, CLAIM_INTERRUPTED);
    cr_expect_eq(waiters(), WAITERS - 1);
    cr_expect_eq(run(last, open_lease, "cores(1)").status, CLAIM_INTERRUPTED);
}

Test(processes, fifty_programs_queue_and_all_finish)
{
    enum { PROGRAMS = 50 };
    start(32);
    struct puppet *puppets[PROGRAMS];
    struct pollfd answers[PROGRAMS];
    for (int i = 0; i < PROGRAMS; i++) {
        begin(puppets[i] = puppet_new(), open_lease, "cores(4) && exclusive");
        answers[i] = (struct pollfd){puppets[i]->socket, POLLIN, 0};
    }
    EVENTUALLY(waiters() == PROGRAMS - 8);
    for (int left = PROGRAMS; left > 0;) {
        cr_assert_gt(poll(answers, PROGRAMS, -1), 0);
        uint64_t taken = 0;
        for (int i = 0; i < PROGRAMS; i++)
            if (answers[i].revents != 0) {
                const struct outcome outcome = await(puppets[i]);
                cr_assert(word_size(outcome.cores) == 4 && (outcome.cores & taken) == 0);
                taken |= outcome.cores;
                puppet_kill(puppets[i]);
                answers[i].fd = -1;
                left--;
            }
    }
}

static claim_status set_cpuset(const char *cpus)
{
    simulate_cpuset(cpus);
    return CLAIM_OK;
}

static claim_status set_quota_of_two(const char *text)
{
    simulate_quota(2);
    return open_lease(text);
}

Test(processes, a_quota_covers_all_of_a_process)
{
    start(64);
    struct puppet *puppet = puppet_new();
    cr_expect_eq(word_size(must(puppet, set_quota_of_two, "cores(1,all)")), 2);
    expect_text(run(puppet, open_lease, "cores(1)").error, "quota");
}

Test(processes, lost_cores_are_dropped_whatever_the_minimum)
{
    start(4);
    struct puppet *puppet = puppet_new();
    must(puppet, open_lease, "cores(4)");
    must(puppet, check_settled, "cores(4)");
    must(puppet, set_cpuset, "1-2");
    usleep(110000);
    cr_assert_eq(run(puppet, check_settled, "cores(4)").status, CLAIM_BUSY);
    cr_expect_eq(must(puppet, change_lease, "cores(4)"), 6);
    cr_expect_eq(must(puppet, change_lease, "cores(4)"), 6);
    must(puppet, check_settled, "cores(4)");
    cr_expect_eq(free_cores(), 2);
}

static claim_status open_with_small_tiles(const char *text)
{
    (void)text;
    setenv("CLAIMS_TILE", "2", 1);
    return FAIL(CLAIM_OK, "%s", take_cores("places(3) && cores(3,all)"));
}

Test(processes, programs_with_other_tiles_share_the_manager)
{
    start(8);
    cr_assert_eq(must(puppet_new(), open_lease, "cores(3)"), 7);
    cr_expect_str_eq(run(puppet_new(), open_with_small_tiles, "").error, "granted 3 4 5 6 7");
}

/* The bare system call runs no fork handler, so the child keeps the connection open. */
static claim_status leave_a_child(const char *text)
{
    (void)text;
    const pid_t test = getppid();
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
        poll(&(struct pollfd){(int)syscall(SYS_pidfd_open, test, 0), POLLIN, 0}, 1, 30000);
        syscall(SYS_exit_group, 0);
    }
    return CLAIM_OK;
}

Test(processes, death_frees_cores_while_a_child_lives)
{
    start(2);
    struct puppet *puppet = puppet_new();
    must(puppet, open_lease, "cores(2)");
    must(puppet, leave_a_child, "");
    puppet_kill(puppet);
    must(puppet_new(), open_lease, "cores(2) && wait(0s)");
}

static claim_status use_lease_in_a_child(const char *text)
{
    const pid_t child = fork_dependant();
    if (child == 0) {
        const bool refused = change_lease(text) == CLAIM_INVALID;
        close_lease("");
        _exit(!refused);
    }
    int status;
    return waitpid(child, &status, 0) == child && status == 0 ? CLAIM_OK : CLAIM_FAILED;
}

Test(processes, a_child_cannot_touch_its_parents_lease)
{
    start(2);
    struct puppet *puppet = puppet_new();
    must(puppet, open_lease, "cores(2)");
    must(puppet, use_lease_in_a_child, "cores(1)");
    cr_expect_eq(free_cores(), 0);
    must(puppet, change_lease, "cores(1)");
}

static claim_status become_sleep(const char *text)
{
    execlp("sleep", "sleep", text, (char *)NULL);
    return CLAIM_SYSTEM;
}

Test(processes, exec_frees_cores)
{
    start(2);
    struct puppet *puppet = puppet_new();
    must(puppet, open_lease, "cores(2)");
    begin(puppet, become_sleep, "60");
    must(puppet_new(), open_lease, "cores(2)");
    cr_expect_eq(waitpid(puppet->pid, NULL, WNOHANG), 0);
}

static claim_status open_without_streams(const char *text)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        close(stream);
    const claim_status status = open_lease(text);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) != -1)
            return FAIL(CLAIM_FAILED, "descriptor %d was taken", stream);
    return status;
}

Test(processes, closed_streams_stay_closed)
{
    start(2);
    must(puppet_new(), open_without_streams, "cores(1)");
}

Test(processes, cores_are_free_as_soon_as_a_shrink_is_committed)
{
    start(4);
    struct puppet *first = puppet_new(), *second = puppet_new();
    must(second, open_lease, "cores(1)");
    must(second, close_lease, "");
    must(first, open_lease, "cores(4)");
    must(first, change_lease, "cores(2)"); /* alone, so it sends nothing */
    must(second, open_lease, "cores(2) && wait(0s)");
    must(first, change_lease, "cores(1)");
    must(second, change_lease, "cores(3)");
}

Test(processes, a_stopped_holder_keeps_its_cores_and_is_named)
{
    start(4);
    struct puppet *stopped = puppet_new(), *waiter = puppet_new();
    const uint64_t kept = must(stopped, open_lease, "cores(1,3) && elastic");
    puppet_stop(stopped);
    cr_expect_eq(must(waiter, open_lease, "cores(1,2)") & kept, 0);
    must(waiter, close_lease, "");

    begin(waiter, open_lease, "cores(2) && exclusive"); /* any other would borrow */
    char said[ERROR_CAPACITY] = "", expected[64];
    cr_assert_gt(read(waiter->errors, said, sizeof said - 1), 0);
    (void)snprintf(expected, sizeof expected, "(pid %d) holds 3 and is stopped\n", stopped->pid);
    expect_text(said, expected);
    puppet_kill(stopped);
    cr_expect_eq(await(waiter).status, CLAIM_OK);
}

Test(processes, reserved_cores_are_never_granted)
{
    daemon_prepare(4);
    daemon_start("--reserve= 0 , 2-3");
    cr_expect_eq(must(puppet_new(), open_lease, "cores(1,all)"), 2);
}

Test(processes, an_observer_sees_explains_and_follows)
{
    start(4);
    struct puppet *puppet = puppet_new();
    const uint64_t cores = must(puppet, open_lease, "cores(3)");
    struct observer *observer;
    cr_assert_eq(observer_open(false, &observer), CLAIM_OK);
    struct explanation explanation;
    claim_constraint *want = claim_constraint_parse("cores(2)");
    cr_assert_eq(observer_explain(observer, want, &explanation), CLAIM_OK);
    claim_constraint_free(want);
    cr_expect_eq(explanation.prospect, PROSPECT_WAITS);
    expect_text(explanation.reason, "holds 3");

    struct snapshot snapshot;
    cr_assert_eq(observer_follow(observer, &snapshot), CLAIM_OK);
    cr_assert(snapshot.claim_count == 1 && snapshot.waiter_count == 0);
    cr_expect(snapshot.claims[0].process.pid == puppet->pid && snapshot.claims[0].core_count == 3);
    cr_expect_str_eq(snapshot.claims[0].constraint, "cores(3)");

    must(puppet, change_lease, "cores(4)");
    const struct core_change *change;
    EVENTUALLY(observer_next(observer, &change) == CLAIM_OK && change != NULL);
    cr_expect(change->held && !set_has(&cores, change->core) && change->process.pid == puppet->pid);
    cr_expect_geq(change->time_ns, snapshot.time_ns);
    observer_close(observer);
}
