/* Managers that cannot see their clients: in another pid namespace, or under hidepid=2. */
#include "tests/manager/puppet.h"

#include "os-shim/process.h"
#include "os-shim/sleep.h"

#include <fcntl.h>
#include <libgen.h>
#include <sched.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MANAGER_USER = 65534, CLIENT_USER = 65533 };

static pid_t hidden_manager;

static void no_manager(void)
{
    daemon_prepare(4);
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("own", "/dev/shm", "tmpfs", 0, NULL) != 0)
        cr_skip_test("needs a mount namespace");
}

TestSuite(namespaces, .init = no_manager, .timeout = 30);

/* Runs claimsd in a child, after `enter` has returned there. */
static void start_manager(void (*enter)(void))
{
    const int program = open(built("apps/claimsd/claimsd"), O_PATH | O_CLOEXEC);
    if ((hidden_manager = fork_dependant()) == 0) {
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        enter();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        fexecve(program, (char *[]){"claimsd", "--socket", getenv("CLAIMS_MANAGER"), NULL},
                environ);
        _exit(EXIT_FAILURE);
    }
    close(program);
    EVENTUALLY(manager_pid() > 0);
}

static void kill_manager(void)
{
    REQUIRE(kill(hidden_manager, SIGKILL) == 0 && waitpid(hidden_manager, NULL, 0) > 0);
    /* In a pid namespace it is a grandchild, which lets go of its socket and lock a little later.
     */
    EVENTUALLY(manager_pid() < 0);
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s.lock", getenv("CLAIMS_MANAGER"));
    const int lock = open(path, O_RDONLY);
    REQUIRE(flock(lock, LOCK_EX) == 0 && close(lock) == 0);
}

static void finish(void)
{
    kill_manager();
    daemon_start(NULL); /* it removes the socket when it ends */
    puppets_finish();
}

static void enter_pid_namespace(void)
{
    REQUIRE(unshare(CLONE_NEWPID | CLONE_NEWNS) == 0);
    if (fork_dependant() != 0)
        _exit(wait(NULL) < 0);
    REQUIRE(mount("proc", "/proc", "proc", 0, NULL) == 0);
}

static void stay(void)
{
}

Test(namespaces, a_holder_is_honoured_by_successors_in_any_pid_namespace)
{
    start_manager(enter_pid_namespace);
    struct puppet *holder = puppet_new(), *other = puppet_new();
    const uint64_t kept = must(holder, open_lease, "cores(3)");
    void (*const places[])(void) = {enter_pid_namespace, stay, enter_pid_namespace};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        puppet_stop(holder);
        kill_manager();
        start_manager(places[i]);
        cr_expect_eq(free_cores(), 1);
        kill(holder->pid, SIGCONT);
        cr_expect_eq(must(holder, change_lease, i % 2 ? "cores(3)" : "cores(2,3)"), kept);
    }
    puppet_kill(holder);
    cr_expect_eq(must(other, open_lease, "cores(4)"), 15);
    puppet_kill(other);
    EVENTUALLY(free_cores() == 4);
    finish();
}

Test(namespaces, a_proc_of_another_pid_namespace_is_not_believed)
{
    const pid_t child = fork_dependant();
    if (child == 0) {
        REQUIRE(unshare(CLONE_NEWPID) == 0);
        int status;
        if (fork_dependant() != 0)
            _exit(wait(&status) < 0 || status != 0);
        /* This is pid 1, and /proc/1 is some other process. */
        _exit(process_read(getpid(), &(struct process_facts){0}) ||
              process_has_ended((struct process_id){getpid(), 1}));
    }
    int status;
    cr_expect(waitpid(child, &status, 0) == child && status == 0);
    daemon_finish();
}

static void hide_other_users(void)
{
    REQUIRE(unshare(CLONE_NEWNS) == 0 && mount("proc", "/proc", "proc", 0, "hidepid=2") == 0);
    REQUIRE(setgid(MANAGER_USER) == 0 && setuid(MANAGER_USER) == 0);
}

static claim_status open_as_another_user(const char *text)
{
    REQUIRE(setgid(CLIENT_USER) == 0 && setuid(CLIENT_USER) == 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return open_lease(text);
}

static void start_manager_under_hidepid(void)
{
    char path[PATH_MAX];
    const char *socket_path = getenv("CLAIMS_MANAGER");
    REQUIRE(socket_path != NULL);
    (void)snprintf(path, sizeof path, "%s", socket_path);
    const char *folder = dirname(path);
    REQUIRE(chown(folder, MANAGER_USER, MANAGER_USER) == 0 && chmod(folder, 0755) == 0);
    start_manager(hide_other_users);
}

Test(namespaces, ordinary_users_are_served_under_hidepid)
{
    start_manager_under_hidepid();
    struct puppet *holder = puppet_new(), *waiter = puppet_new();
    must(holder, open_as_another_user, "cores(3)");
    puppet_stop(holder);
    kill_manager();
    start_manager(hide_other_users);
    cr_expect_eq(free_cores(), 1);
    begin(waiter, open_as_another_user, "cores(4) && exclusive"); /* any other would borrow */
    EVENTUALLY(waiters() == 1);
    puppet_kill(holder);
    cr_expect_eq(await(waiter).cores, 15);
    puppet_kill(waiter);
    finish();
}

static claim_status spin(const char *text)
{
    while (text != NULL)
        spin_pause();
    return CLAIM_OK;
}

static void expect_a_loan_from_the_idle_one_only(act *open)
{
    struct puppet *spinner = puppet_new(), *sleeper = puppet_new(), *waiter = puppet_new();
    must(spinner, open, "cores(2)");
    begin(spinner, spin, "");
    const uint64_t idle = must(sleeper, open, "cores(2)");
    cr_expect_eq(must(waiter, open, "cores(1,all)"), idle);
    finish();
}

Test(namespaces, a_client_that_the_manager_cannot_see_reports_its_idleness)
{
    start_manager(enter_pid_namespace);
    expect_a_loan_from_the_idle_one_only(open_lease);
}

Test(namespaces, a_holder_that_only_the_successor_cannot_see_lends)
{
    start_manager(stay);
    struct puppet *sleeper = puppet_new(), *waiter = puppet_new();
    must(sleeper, open_lease, "cores(4)");
    kill_manager();
    start_manager(enter_pid_namespace);
    cr_expect_eq(must(waiter, open_lease, "cores(4) && wait(20s)"), 15);
    finish();
}

Test(namespaces, idleness_is_seen_under_hidepid)
{
    start_manager_under_hidepid();
    expect_a_loan_from_the_idle_one_only(open_as_another_user);
}
