/* The user's own manager, for a simulated machine that only this test has. */
#include "tests/manager/puppet.h"

#include "manager/protocol/address.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void no_manager(void)
{
    daemon_prepare(4);
    unsetenv("CLAIMS_MANAGER");
}

TestSuite(on_demand, .init = no_manager, .fini = puppets_finish, .timeout = 30);

Test(on_demand, looking_starts_nothing)
{
    cr_expect_eq(manager_pid(), -1);
    expect_text(claim_error(), "no manager listens");
    cr_expect_eq(manager_pid(), -1);
}

Test(on_demand, programs_that_start_at_once_get_different_cores)
{
    struct puppet *puppets[4];
    for (int i = 0; i < 4; i++)
        begin(puppets[i] = puppet_new(), open_lease, "cores(1)");
    uint64_t all = 0;
    for (int i = 0; i < 4; i++)
        all |= await(puppets[i]).cores;
    cr_expect_eq(all, 15);
}

Test(on_demand, a_killed_manager_is_replaced_unasked)
{
    must(puppet_new(), open_lease, "cores(3)");
    const pid_t first = manager_pid();
    cr_assert_gt(first, 0);
    kill(first, SIGKILL);
    pid_t second;
    EVENTUALLY((second = manager_pid()) > 0 && second != first);
    cr_expect_eq(free_cores(), 1);
}

static claim_status open_and_look_for_children(const char *text)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    setpgid(0, 0);
    (void)signal(SIGINT, SIG_DFL);
    const claim_status status = open_lease(text);
    sigpending(&signals);
    REQUIRE(!sigismember(&signals, SIGCHLD));
    REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
    return status;
}

Test(on_demand, the_manager_outlives_its_starter_holds_no_pipe_and_then_exits)
{
    struct puppet *starter = puppet_new();
    must(starter, open_and_look_for_children, "cores(4)");
    const pid_t manager = manager_pid();
    kill(-starter->pid, SIGINT);
    cr_expect_eq(read(starter->errors, &(char){0}, 1), 0);
    EVENTUALLY(free_cores() == 4);
    cr_assert_eq(manager_pid(), manager);

    struct pollfd exit = {(int)syscall(SYS_pidfd_open, manager, 0), POLLIN, 0};
    setenv("CLAIMS_MANAGER", "private", 1);
    cr_assert_eq(manager_pid(), -1); /* closes the observer, which counts as use */
    cr_expect_eq(poll(&exit, 1, 20000), 1);
}

/* `text` is the address, after an L if the socket is to listen. */
static claim_status bind_as_nobody(const char *text)
{
    struct address address;
    struct sockaddr_un name;
    REQUIRE(address_parse(text + (text[0] == 'L'), &address) == CLAIM_OK);
    const socklen_t length = address_to_socket(&address, &name);
    if (seteuid(65534) != 0)
        return CLAIM_SYSTEM;
    const int taken = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(bind(taken, (struct sockaddr *)&name, length) == 0);
    REQUIRE(text[0] != 'L' || listen(taken, 0) == 0);
    return CLAIM_OK;
}

static struct puppet *take_as_nobody(const char *how, const char *address)
{
    char text[128];
    (void)snprintf(text, sizeof text, "%s%s", how, address);
    struct puppet *other = puppet_new();
    if (run(other, bind_as_nobody, text).status != CLAIM_OK)
        cr_skip_test("only root can be another user");
    return other;
}

static void share_beside_a_taken_name(const char *how)
{
    const struct machine *machine;
    cr_assert_eq(machine_of_process(&machine), CLAIM_OK);
    struct puppet *other = take_as_nobody(how, address_of_own(machine).text), *puppets[3];
    for (int i = 0; i < 3; i++)
        begin(puppets[i] = puppet_new(), open_lease, "cores(1)");
    uint64_t all = 0;
    for (int i = 0; i < 3; i++)
        all |= await(puppets[i]).cores;
    puppet_kill(other); /* the name comes free, and must not get a second manager */
    cr_expect_eq(all | must(puppet_new(), open_lease, "cores(1)"), 15);
}

Test(on_demand, another_user_listens_at_the_name_and_never_accepts)
{
    share_beside_a_taken_name("L");
}

Test(on_demand, another_user_has_only_bound_the_name)
{
    share_beside_a_taken_name("");
}

Test(on_demand, another_users_socket_is_not_trusted)
{
    char name[32];
    (void)snprintf(name, sizeof name, "@named-%d", getpid());
    take_as_nobody("L", name);
    setenv("CLAIMS_MANAGER", name, 1);
    expect_text(run(puppet_new(), open_lease, "cores(1)").error, "not trusted");
}
