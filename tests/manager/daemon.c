#include "tests/manager/daemon.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/claims-test-XXXXXX";
static char socket_path[sizeof folder + sizeof "/socket"];
static pid_t daemon_pid;

void give_up(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: false: %s (last error: %s)\n", file, line, condition,
                  claim_error());
    abort();
}

void pause_or_fail(int attempt, const char *condition, const char *file, int line)
{
    if (attempt == 10000)
        give_up(condition, file, line);
    usleep(1000);
}

const char *built(const char *program)
{
    static char path[PATH_MAX];
    char self[PATH_MAX];
    REQUIRE(realpath("/proc/self/exe", self) != NULL);
    (void)snprintf(path, sizeof path, "%s/../../%s", dirname(self), program);
    return path;
}

pid_t fork_dependant(void)
{
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

void daemon_prepare(unsigned cores)
{
    char topology[96];
    (void)snprintf(topology, sizeof topology, "package:1 [numa(memory=%lld)] core:%u pu:1",
                   (1LL << 30) + 4096LL * getpid(), cores);
    REQUIRE(cores > 0 ? setenv("CLAIMS_TOPOLOGY", topology, 1) == 0
                      : unsetenv("CLAIMS_TOPOLOGY") == 0);
    unsetenv("CLAIMS_TILE");
    REQUIRE(mkdtemp(folder) != NULL);
    (void)snprintf(socket_path, sizeof socket_path, "%s/socket", folder);
    setenv("CLAIMS_MANAGER", socket_path, 1);
}

pid_t daemon_start(const char *option)
{
    const char *program = built("apps/claimsd/claimsd");
    if ((daemon_pid = fork_dependant()) == 0) {
        if (getenv("TEST_MANAGER_LOG") == NULL)
            dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        execl(program, "claimsd", "--socket", socket_path, option, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    EVENTUALLY(manager_pid() == daemon_pid);
    return daemon_pid;
}

int daemon_signal(int signal)
{
    int status;
    REQUIRE(kill(daemon_pid, signal) == 0 && waitpid(daemon_pid, &status, 0) == daemon_pid);
    daemon_pid = 0;
    return status;
}

bool look(struct snapshot *out)
{
    static struct observer *observer;
    observer_close(observer);
    return observer_open(false, &observer) == CLAIM_OK && observer != NULL &&
           observer_snapshot(observer, out) == CLAIM_OK;
}

void daemon_finish(void)
{
    struct snapshot snapshot;
    if (daemon_pid != 0) {
        EVENTUALLY(look(&snapshot) && snapshot.claim_count == 0);
        REQUIRE(daemon_signal(SIGTERM) == 0);
    }
    REQUIRE(rmdir(folder) == 0);
}

int free_cores(void)
{
    struct snapshot snapshot;
    if (!look(&snapshot))
        return -1;
    int count = 0;
    for (unsigned core = 0; core < snapshot.core_count; core++)
        count += snapshot.cores[core].claim == SEEN_FREE;
    return count;
}

int waiters(void)
{
    struct snapshot snapshot;
    return look(&snapshot) ? (int)snapshot.waiter_count : -1;
}

pid_t manager_pid(void)
{
    struct snapshot snapshot;
    return look(&snapshot) ? snapshot.manager : -1;
}
