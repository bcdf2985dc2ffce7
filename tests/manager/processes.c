/* Several processes and one claimsd. */
#include "tests/manager/puppet.h"
#include "tests/support/support.h"

#include "os-shim/affinity.h"
#include "os-shim/lineage.h"

#include <claims/interrupt.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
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

static claim_status start_child(const char *want)
{
    return FAIL(CLAIM_OK, "%s", take_cores(want));
}

static void become_worker(void)
{
    affinity_publish();
    lineage_mark();
    REQUIRE(affinity_pin(pthread_self(), lease_grant(own_lease)->cores, 1) == CLAIM_OK);
}

static claim_status pin_as_taskset_does(const char *text)
{
    (void)text;
    return affinity_pin(pthread_self(), lease_grant(own_lease)->cores, 1);
}

static claim_status start_child_on_own_core(const char *want)
{
    become_worker();
    return start_child(want);
}

static struct puppet *one_of_two_real_cores(void)
{
    start(0);
    struct puppet *puppet = puppet_new();
    if (run(puppet, open_lease, "cores(2)").status != CLAIM_OK)
        cr_skip_test("it takes two cores");
    must(puppet, change_lease, "cores(1)");
    return puppet;
}

Test(processes, the_child_of_a_worker_has_its_parents_first_mask)
{
    struct puppet *parent = one_of_two_real_cores();
    expect_text(run(parent, start_child_on_own_core, "cores(1)").error, "granted");
}

static claim_status explain_on_own_core(const char *want)
{
    become_worker();
    char command[PATH_MAX + 64];
    (void)snprintf(command, sizeof command, "'%s' explain '%s' >/dev/null",
                   built("apps/claims/claims"), want);
    /* NOLINTNEXTLINE(cert-env33-c): as an activity would start it. */
    return system(command) == 0 ? CLAIM_OK : CLAIM_FAILED;
}

Test(processes, explain_answers_for_the_child_of_a_worker)
{
    must(one_of_two_real_cores(), explain_on_own_core, "cores(1)");
}

/* The CPUs of the lease's core, or all others, as `taskset -c` takes them. */
static const char *list_cpus(bool of_own_core)
{
    static char list[256];
    hwloc_cpuset_t own = hwloc_bitmap_alloc(), others = hwloc_bitmap_alloc();
    REQUIRE(affinity_allowed(others) == CLAIM_OK);
    affinity_add_core(lease_grant(own_lease)->cores[0], own);
    hwloc_bitmap_andnot(others, others, own);
    hwloc_bitmap_list_snprintf(list, sizeof list, of_own_core ? own : others);
    hwloc_bitmap_free(own);
    hwloc_bitmap_free(others);
    return list;
}

/* "clone" is the bare system call, at which no code of Claims runs. */
static bool shell_succeeds(const char *starter, char *command)
{
    if (strcmp(starter, "system") == 0)
        return system(command) == 0; /* NOLINT(cert-env33-c): it is what is tested. */
    if (strcmp(starter, "popen") == 0)
        return pclose(popen(command, "r")) == 0; /* NOLINT(cert-env33-c): so is this. */
    char *words[] = {(char[]){"sh"}, (char[]){"-c"}, command, NULL};
    pid_t child;
    if (strcmp(starter, "posix_spawn") == 0)
        REQUIRE(posix_spawn(&child, "/bin/sh", NULL, NULL, words, environ) == 0);
    else if (strcmp(starter, "posix_spawnp") == 0)
        REQUIRE(posix_spawnp(&child, "sh", NULL, NULL, words, environ) == 0);
    else if (strcmp(starter, "fork") == 0)
        child = fork_dependant();
    else
        child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        execv("/bin/sh", words);
        _exit(EXIT_FAILURE);
    }
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

/* The program asks for more cores than there are, and its refusal names the mask that it has. */
static claim_status run_under_taskset(const char *starter)
{
    const char *cpus = list_cpus(strcmp(starter, "clone") != 0);
    char command[2 * PATH_MAX];
    (void)snprintf(command, sizeof command,
                   "taskset -c %s '%s' 'cores(100000)' | grep -q 'the mask is CPUs %s'", cpus,
                   built("tests/manager/take-cores"), cpus);
    become_worker();
    return shell_succeeds(starter, command) ? CLAIM_OK : FAIL(CLAIM_FAILED, "after %s", starter);
}

Test(processes, taskset_after_a_bare_clone_may_choose_other_cores_that_the_process_has_held)
{
    must(one_of_two_real_cores(), run_under_taskset, "clone");
}

static const char *const starters[] = {"fork",        "system",       "popen",
                                       "posix_spawn", "posix_spawnp", NULL};

Test(processes, taskset_may_choose_the_workers_own_core)
{
    struct puppet *puppet = one_of_two_real_cores();
    for (const char *const *starter = starters; *starter != NULL; starter++)
        must(puppet, run_under_taskset, *starter);
}

static claim_status count_cpus_of_any_program(const char *text)
{
    (void)text;
    union cpu_mask job;
    REQUIRE(cpu_mask_of_thread(0, &job));
    char command[64];
    (void)snprintf(command, sizeof command, "[ $(env -i nproc) = %d ]",
                   CPU_COUNT_S(sizeof job, &job.set));
    become_worker();
    for (const char *const *starter = starters; *starter != NULL; starter++)
        if (!shell_succeeds(*starter, command) ||
            !affinity_is_pinned(pthread_self(), lease_grant(own_lease)->cores, 1))
            return FAIL(CLAIM_FAILED, "after %s", *starter);
    return CLAIM_OK;
}

Test(processes, any_program_gets_the_jobs_cpus_and_the_worker_stays_pinned)
{
    must(one_of_two_real_cores(), count_cpus_of_any_program, "");
}

static struct {
    int started[2], gate[2];
    unsigned new_core;
} waiter;

static void *wait_in_system(void *is_pinned)
{
    char command[64];
    (void)snprintf(command, sizeof command, "echo >/dev/fd/%d; read -r _ </dev/fd/%d",
                   waiter.started[1], waiter.gate[0]);
    become_worker();
    *(bool *)is_pinned = shell_succeeds("system", command) &&
                         affinity_is_pinned(pthread_self(), &waiter.new_core, 1);
    return NULL;
}

static claim_status pin_during_system(const char *text)
{
    REQUIRE(change_lease(text) == CLAIM_OK && pipe(waiter.started) == 0 && pipe(waiter.gate) == 0);
    waiter.new_core = lease_grant(own_lease)->cores[1];
    pthread_t thread;
    bool is_pinned = false;
    char line;
    REQUIRE(pthread_create(&thread, NULL, wait_in_system, &is_pinned) == 0);
    REQUIRE(read(waiter.started[0], &line, 1) == 1);
    REQUIRE(affinity_pin(thread, &waiter.new_core, 1) == CLAIM_OK);
    REQUIRE(write(waiter.gate[1], &line, 1) == 1 && pthread_join(thread, NULL) == 0);
    return is_pinned ? CLAIM_OK : CLAIM_FAILED;
}

Test(processes, a_pin_during_system_holds_afterwards)
{
    must(one_of_two_real_cores(), pin_during_system, "cores(2)");
}

static claim_status compare_mask_after_fork(const char *whose)
{
    union cpu_mask before, in_child;
    REQUIRE(cpu_mask_of_thread(0, &before));
    become_worker();
    if (strcmp(whose, "chosen") == 0) {
        REQUIRE(cpu_mask_of_thread(0, &in_child));
        CPU_XOR_S(sizeof before, &before.set, &before.set, &in_child.set);
        REQUIRE(sched_setaffinity(0, sizeof before, &before.set) == 0);
    }
    const pid_t child = fork_dependant();
    if (child == 0)
        _exit(!cpu_mask_of_thread(0, &in_child) ||
              !CPU_EQUAL_S(sizeof before, &before.set, &in_child.set));
    int status;
    return waitpid(child, &status, 0) == child && status == 0 ? CLAIM_OK : CLAIM_FAILED;
}

Test(processes, a_workers_fork_has_the_jobs_mask)
{
    must(one_of_two_real_cores(), compare_mask_after_fork, "job");
}

Test(processes, a_workers_fork_keeps_a_mask_that_the_program_chose)
{
    must(one_of_two_real_cores(), compare_mask_after_fork, "chosen");
}

Test(processes, a_narrow_mask_is_kept_and_named)
{
    struct puppet *puppet = one_of_two_real_cores();
    const unsigned core = word_first(0, must(puppet, pin_as_taskset_does, ""));
    must(puppet, close_lease, "");
    char expected[32];
    (void)snprintf(expected, sizeof expected, "granted %u", core);
    cr_expect_str_eq(run(puppet, start_child, "cores(1,all)").error, expected);
    expect_text(run(puppet, start_child, "cores(2)").error, "the mask is CPUs");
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

static claim_status restart_on_own_core(const char *want)
{
    const char *program = built("tests/manager/take-cores");
    become_worker();
    REQUIRE(freopen("/dev/null", "w", stdout) != NULL);
    execl(program, program, want, (char *)NULL);
    return CLAIM_SYSTEM;
}

Test(processes, a_worker_that_execs_has_its_first_mask)
{
    struct puppet *puppet = one_of_two_real_cores();
    begin(puppet, restart_on_own_core, "cores(2)");
    siginfo_t end;
    cr_assert_eq(waitid(P_PID, (id_t)puppet->pid, &end, WEXITED | WNOWAIT), 0);
    cr_expect_eq(end.si_status, 0);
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
