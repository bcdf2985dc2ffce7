/* Managers that are short of descriptors or of room, and programs that close ours. */
#include "tests/manager/puppet.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CORES = 16, FEW_DESCRIPTORS = 32 };

static void no_manager(void)
{
    daemon_prepare(CORES);
}

TestSuite(resources, .init = no_manager, .fini = puppets_finish, .timeout = 30);

static const struct rlimit few = {FEW_DESCRIPTORS, FEW_DESCRIPTORS};

static claim_status open_with_few_descriptors(const char *text)
{
    REQUIRE(setrlimit(RLIMIT_NOFILE, &few) == 0);
    return open_lease(text);
}

Test(resources, a_manager_without_descriptors_says_so_and_recovers)
{
    unsetenv("CLAIMS_MANAGER");
    struct puppet *puppets[7];
    for (int i = 0; i < 7; i++)
        puppets[i] = puppet_new();
    for (int i = 0; i < 6; i++)
        must(puppets[i], open_with_few_descriptors, "cores(1)");
    const struct outcome refused = run(puppets[6], open_with_few_descriptors, "cores(1)");
    cr_expect_eq(refused.status, CLAIM_NOT_ENOUGH_RESOURCES);
    expect_text(refused.error, "out of file descriptors");
    puppet_kill(puppets[0]);
    EVENTUALLY(run(puppets[6], open_lease, "cores(1)").status == CLAIM_OK);
}

Test(resources, a_starter_with_few_descriptors_makes_no_other_fail)
{
    unsetenv("CLAIMS_MANAGER");
    uint64_t all = must(puppet_new(), open_with_few_descriptors, "cores(1)");
    for (int i = 1; i < CORES; i++)
        all |= must(puppet_new(), open_lease, "cores(1)");
    cr_expect_eq(all, (1U << CORES) - 1);
}

Test(resources, nothing_is_granted_until_it_can_be_recorded)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("small", "/dev/shm", "tmpfs", 0, "size=16k") != 0)
        cr_skip_test("needs a mount namespace");
    const int filler = open("/dev/shm/filler", O_WRONLY | O_CREAT, 0600);
    cr_assert_eq(posix_fallocate(filler, 0, 16 << 10), 0);
    daemon_start(NULL);
    struct puppet *holder = puppet_new();
    expect_text(run(holder, open_lease, "cores(1)").error, "/dev/shm: No space left");

    cr_assert_eq(ftruncate(filler, 0), 0);
    must(holder, open_lease, "cores(10)");
    puppet_stop(holder);
    daemon_signal(SIGKILL);
    daemon_start(NULL);
    cr_expect_eq(free_cores(), CORES - 10);
}

enum { FIRST_REUSED = 3, LAST_REUSED = 30 };

static int own_pair[2];

/* Closes all but the puppet's own socket, and gives the numbers to a socket of the program's. */
static claim_status close_and_reuse(const char *text)
{
    (void)text;
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, own_pair) == 0);
    for (int i = 0; i < 2; i++)
        own_pair[i] = fcntl(own_pair[i], F_DUPFD, LAST_REUSED + 1);
    /* Free numbers go first. The library's thread may notice its loss and connect again at once,
     * and no library can bear to have a socket replaced between two of its system calls. */
    for (int number = FIRST_REUSED; number <= LAST_REUSED;)
        REQUIRE((number = fcntl(own_pair[0], F_DUPFD, FIRST_REUSED)) >= 0);
    for (int number = FIRST_REUSED; number <= LAST_REUSED; number++) {
        int type = 0;
        getsockopt(number, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
        if (type != SOCK_SEQPACKET)
            REQUIRE(dup2(own_pair[0], number) == number);
    }
    return CLAIM_OK;
}

static claim_status check_untouched(const char *text)
{
    (void)text;
    struct stat own, reused;
    REQUIRE(fstat(own_pair[0], &own) == 0);
    int count = 0;
    for (int number = FIRST_REUSED; number <= LAST_REUSED; number++) {
        REQUIRE(fstat(number, &reused) == 0);
        count += reused.st_ino == own.st_ino;
    }
    REQUIRE(count >= LAST_REUSED - FIRST_REUSED - 1);
    REQUIRE(recv(own_pair[1], &(char){0}, 1, 0) < 0);
    REQUIRE(send(own_pair[0], "x", 1, MSG_NOSIGNAL) == 1 &&
            recv(own_pair[1], &(char){0}, 1, 0) == 1);
    return CLAIM_OK;
}

Test(resources, a_program_that_closed_our_descriptors_invades_again)
{
    daemon_start(NULL);
    struct puppet *puppet = puppet_new();
    must(puppet, open_lease, "cores(2)");
    must(puppet, close_lease, "");
    must(puppet, close_and_reuse, "");
    must(puppet, open_lease, "cores(3)");
    must(puppet, check_untouched, "");
    cr_expect_eq(free_cores(), CORES - 3);
}

Test(resources, a_holder_that_closed_our_descriptors_keeps_its_claim)
{
    daemon_start(NULL);
    struct puppet *puppet = puppet_new();
    const uint64_t cores = must(puppet, open_lease, "cores(2)");
    must(puppet, close_and_reuse, "");
    cr_expect_eq(must(puppet, change_lease, "cores(3)") & cores, cores);
    cr_expect_eq(free_cores(), CORES - 3);

    /* It finds a successor unasked, and hears what that posts. */
    daemon_signal(SIGKILL);
    daemon_start(NULL);
    must(puppet, change_lease, "cores(1,all)");
    begin(puppet_new(), open_lease, "cores(1) && exclusive");
    EVENTUALLY(run(puppet, check_settled, "cores(1,all)").status == CLAIM_BUSY);
    must(puppet, check_untouched, "");
}
