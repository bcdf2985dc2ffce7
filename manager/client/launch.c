#include "manager/client/launch.h"

#include "base/error.h"
#include "manager/client/install_paths.h"
#include "manager/protocol/bounds.h"
#include "manager/protocol/nested_pool.h"
#include "os-shim/nearby.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static bool is_program(char path[PATH_MAX], const char *folder, size_t length, const char *name)
{
    struct stat file;
    return snprintf(path, PATH_MAX, "%.*s/%s", (int)length, folder, name) < PATH_MAX &&
           stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

static bool find_manager(char path[PATH_MAX])
{
    static const char *const names[] = {"claimsd", "apps/claimsd/claimsd", INSTALLED_MANAGER};
    if (find_near_library(names, sizeof names / sizeof *names, path) ||
        is_program(path, PREFIX, strlen(PREFIX), INSTALLED_MANAGER))
        return true;
    for (const char *folders = secure_getenv("PATH"); folders != NULL && *folders != '\0';) {
        const size_t length = strcspn(folders, ":");
        if (folders[0] == '/' && is_program(path, folders, length, "claimsd"))
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

/* A child that execs always sends SIGCHLD, and any wait() of the host program can reap it. So a
 * go-between that never execs, and has no exit signal, starts claimsd and waits for it to detach.
 * Both share this process's memory, as in vfork(), and so make nothing but bare system calls. */
enum { STACK_BYTES = 16 << 10 };

struct launch {
    _Alignas(max_align_t) char stacks[2][STACK_BYTES];
    const char *arguments[6];
    int error, wait_status;
    const char *environment[];
};

/* glibc's clone() under its other name, which sanitizers do not take for a fork. */
int clone_directly(int (*run)(void *), void *stack, int flags, void *argument,
                   ...) __asm__("__clone");

#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

UNINSTRUMENTED static int become_manager(void *argument)
{
    struct launch *launch = argument;
    syscall(SYS_setsid);
    syscall(SYS_execve, launch->arguments[0], launch->arguments, launch->environment);
    launch->error = errno;
    return EXIT_FAILURE;
}

UNINSTRUMENTED static int go_between(void *argument)
{
    struct launch *launch = argument;
    const int child = clone_directly(become_manager, launch->stacks[1] + STACK_BYTES,
                                     CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
    if (child < 0)
        launch->error = errno;
    else
        syscall(SYS_wait4, child, &launch->wait_status, 0, NULL);
    return EXIT_SUCCESS;
}

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static struct launch *prepare(const char *program, const struct address *address)
{
    size_t count = 0;
    while (environ != NULL && environ[count] != NULL)
        count++;
    struct launch *launch = calloc(1, sizeof *launch + (count + 1) * sizeof *launch->environment);
    if (launch == NULL)
        return NULL;
    launch->arguments[0] = program;
    launch->arguments[1] = "--on-demand";
    launch->arguments[2] = address->text;
    launch->arguments[3] = address->topology != NULL ? "--topology" : NULL;
    launch->arguments[4] = address->topology;
    for (size_t i = 0, kept = 0; i < count; i++)
        if (!begins_with(environ[i], "LD_PRELOAD=") &&
            (!begins_with(environ[i], "CLAIMS_") ||
             begins_with(environ[i], "CLAIMS_MANAGER=" NESTED_POOL_PREFIX)))
            launch->environment[kept++] = environ[i];
    return launch;
}

claim_status launch_manager(const struct address *address)
{
    char program[PATH_MAX];
    if (!find_manager(program))
        return FAIL(CLAIM_SYSTEM, "no manager runs, and claimsd is neither near the library nor in "
                                  "PATH; CLAIMS_MANAGER=private needs none");
    struct launch *launch = prepare(program, address);
    if (launch == NULL)
        return FAIL_NO_MEMORY("starting the manager");

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int child =
        clone_directly(go_between, launch->stacks[0] + STACK_BYTES, CLONE_VM | CLONE_VFORK, launch);
    if (child < 0)
        launch->error = errno;
    else
        waitpid(child, NULL, (int)__WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    const int error = launch->error, wait_status = launch->wait_status;
    free(launch);
    if (error != 0)
        return FAIL(CLAIM_SYSTEM, "%s cannot be started: %s", program, strerror(error));
    if (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) != 0)
        return FAIL(CLAIM_SYSTEM, "%s failed to start, with status %d; run it to see why", program,
                    WEXITSTATUS(wait_status));
    return CLAIM_OK;
}

/* A limit that lets a manager serve a full queue. */
enum { AMPLE_DESCRIPTORS = 4 * LIMIT_CONNECTIONS };

void launch_let_others_go_first(const struct address *address)
{
    struct rlimit limit;
    if (address->on_demand && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        limit.rlim_max < AMPLE_DESCRIPTORS)
        nanosleep(&(struct timespec){.tv_nsec = MANAGER_START_NS}, NULL);
}
