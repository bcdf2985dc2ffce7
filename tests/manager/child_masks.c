/* The CPUs that a program gets when a pinned worker starts it. */
#include "tests/manager/puppet.h"
#include "tests/support/support.h"

#include "os-shim/affinity.h"
#include "os-shim/lineage.h"

#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(child_masks, .fini = puppets_finish, .timeout = 30);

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
    daemon_prepare(0);
    daemon_start(NULL);
    struct puppet *puppet = puppet_new();
    if (run(puppet, open_lease, "cores(2)").status != CLAIM_OK)
        cr_skip_test("it takes two cores");
    must(puppet, change_lease, "cores(1)");
    return puppet;
}

Test(child_masks, the_child_of_a_worker_has_its_parents_first_mask)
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

Test(child_masks, explain_answers_for_the_child_of_a_worker)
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

Test(child_masks, taskset_after_a_bare_clone_may_choose_other_cores_that_the_process_has_held)
{
    must(one_of_two_real_cores(), run_under_taskset, "clone");
}

static const char *const starters[] = {"fork",        "system",       "popen",
                                       "posix_spawn", "posix_spawnp", NULL};

Test(child_masks, taskset_may_choose_the_workers_own_core)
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

Test(child_masks, any_program_gets_the_jobs_cpus_and_the_worker_stays_pinned)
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

Test(child_masks, a_pin_during_system_holds_afterwards)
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

Test(child_masks, a_workers_fork_has_the_jobs_mask)
{
    must(one_of_two_real_cores(), compare_mask_after_fork, "job");
}

Test(child_masks, a_workers_fork_keeps_a_mask_that_the_program_chose)
{
    must(one_of_two_real_cores(), compare_mask_after_fork, "chosen");
}

Test(child_masks, a_narrow_mask_is_kept_and_named)
{
    struct puppet *puppet = one_of_two_real_cores();
    const unsigned core = word_first(0, must(puppet, pin_as_taskset_does, ""));
    must(puppet, close_lease, "");
    char expected[32];
    (void)snprintf(expected, sizeof expected, "granted %u", core);
    cr_expect_str_eq(run(puppet, start_child, "cores(1,all)").error, expected);
    expect_text(run(puppet, start_child, "cores(2)").error, "the mask is CPUs");
}

static claim_status restart_on_own_core(const char *want)
{
    const char *program = built("tests/manager/take-cores");
    become_worker();
    REQUIRE(freopen("/dev/null", "w", stdout) != NULL);
    execl(program, program, want, (char *)NULL);
    return CLAIM_SYSTEM;
}

Test(child_masks, a_worker_that_execs_has_its_first_mask)
{
    struct puppet *puppet = one_of_two_real_cores();
    begin(puppet, restart_on_own_core, "cores(2)");
    siginfo_t end;
    cr_assert_eq(waitid(P_PID, (id_t)puppet->pid, &end, WEXITED | WNOWAIT), 0);
    cr_expect_eq(end.si_status, 0);
}
