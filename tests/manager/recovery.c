#include "tests/manager/puppet.h"

#include "manager/protocol/address.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

static void four_cores(void)
{
    daemon_prepare(4);
    daemon_start(NULL);
}

TestSuite(recovery, .init = four_cores, .fini = puppets_finish, .timeout = 30);

static void restart(int signal)
{
    daemon_signal(signal);
    daemon_start(NULL);
}

Test(recovery, a_stopped_holder_is_honoured_by_each_successor)
{
    struct puppet *stopped = puppet_new();
    const uint64_t kept = must(stopped, open_lease, "cores(3)");
    puppet_stop(stopped);
    restart(SIGKILL);
    restart(SIGTERM);
    cr_expect_eq(must(puppet_new(), open_lease, "cores(1,all)"), 15 & ~kept);
    kill(stopped->pid, SIGCONT);
    cr_expect_eq(must(stopped, change_lease, "cores(3,4)"), kept);
}

Test(recovery, a_holder_that_dies_unseen_loses_its_cores)
{
    struct puppet *early = puppet_new(), *late = puppet_new();
    must(early, open_lease, "cores(2)");
    must(late, open_lease, "cores(2)");
    puppet_stop(late);
    daemon_signal(SIGKILL);
    puppet_kill(early);
    daemon_start(NULL);
    cr_expect_eq(free_cores(), 2);
    puppet_kill(late);
    EVENTUALLY(free_cores() == 4);
}

Test(recovery, a_release_that_died_unread_is_repeated)
{
    struct puppet *puppet = puppet_new();
    must(puppet, open_lease, "cores(4)");
    kill(manager_pid(), SIGSTOP);
    must(puppet, close_lease, "");
    restart(SIGKILL);
    EVENTUALLY(free_cores() == 4);
}

Test(recovery, a_program_goes_on_without_a_manager)
{
    struct puppet *puppet = puppet_new();
    const uint64_t cores = must(puppet, open_lease, "cores(1,2)");
    kill(manager_pid(), SIGSTOP);
    begin(puppet, change_lease, "cores(1,2)");
    usleep(20000);
    daemon_signal(SIGKILL);
    cr_expect_eq(await(puppet).status, CLAIM_OK, "the manager died during the request");
    cr_expect_eq(must(puppet, change_lease, "cores(1,2)"), cores);
    begin(puppet, change_lease, "cores(4)");
    daemon_start(NULL);
    cr_expect_eq(await(puppet).cores, 15);
}

Test(recovery, a_manager_that_does_not_answer_holds_up_no_running_program)
{
    struct puppet *puppet = puppet_new();
    must(puppet, open_lease, "cores(2)");
    puppet_stop(puppet); /* so that the mute socket is the first that it finds */
    daemon_signal(SIGKILL);
    struct address address;
    struct sockaddr_un name;
    cr_assert_eq(address_parse(getenv("CLAIMS_MANAGER"), &address), CLAIM_OK);
    const socklen_t length = address_to_socket(&address, &name);
    const int mute = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(mute >= 0 && unlink(address.text) == 0 &&
            bind(mute, (struct sockaddr *)&name, length) == 0 && listen(mute, 8) == 0);
    kill(puppet->pid, SIGCONT);
    const int knock = accept(mute, NULL, NULL);
    REQUIRE(knock >= 0);

    usleep(110000); /* so that it looks at its cpuset, under the lock */
    must(puppet, check_settled, "cores(2)");
    must(puppet, close_lease, "");
    cr_expect_eq(poll(&(struct pollfd){knock, POLLRDHUP, 0}, 1, 0), 0,
                 "it went on only once it had given up on the manager");
    close(mute);
    close(knock);
    daemon_start(NULL);
    EVENTUALLY(free_cores() == 4);
}

Test(recovery, waiters_keep_their_order)
{
    struct puppet *holder = puppet_new(), *older = puppet_new(), *younger = puppet_new();
    must(holder, open_lease, "cores(4) && exclusive");
    begin(older, open_lease, "cores(4)");
    EVENTUALLY(waiters() == 1);
    usleep(50000);
    begin(younger, open_lease, "cores(4)");
    EVENTUALLY(waiters() == 2);
    puppet_stop(older);
    restart(SIGKILL);
    EVENTUALLY(waiters() == 1);
    kill(older->pid, SIGCONT);
    EVENTUALLY(waiters() == 2);
    must(holder, close_lease, "");
    cr_expect_eq(await(older).status, CLAIM_OK);
}

Test(recovery, each_manager_tells_systemd_that_it_is_ready)
{
    struct address address = {0};
    (void)snprintf(address.text, sizeof address.text, "@claims-test-notify-%d", getpid());
    struct sockaddr_un name;
    const socklen_t length = address_to_socket(&address, &name);
    const int systemd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    REQUIRE(systemd >= 0 && bind(systemd, (struct sockaddr *)&name, length) == 0);
    setenv("NOTIFY_SOCKET", address.text, 1);
    restart(SIGKILL);
    char said[16] = "";
    cr_expect_gt(recv(systemd, said, sizeof said - 1, MSG_DONTWAIT), 0);
    cr_expect_str_eq(said, "READY=1");
    close(systemd);
}

static claim_status await_offer(const char *text)
{
    (void)text;
    EVENTUALLY(lease_accept(own_lease, 0));
    return CLAIM_OK;
}

Test(recovery, a_paused_lease_finds_the_successor_by_itself)
{
    struct puppet *holder = puppet_new(), *paused = puppet_new();
    must(holder, open_lease, "cores(4)");
    cr_assert_eq(must(paused, open_lease, "background"), 0);
    restart(SIGKILL);
    puppet_kill(holder);
    must(paused, await_offer, "");
}
