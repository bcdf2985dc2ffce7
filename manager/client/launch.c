#include "manager/client/launch.h"

#include "base/error.h"
#include "manager/client/install_paths.h"
#include "manager/protocol/bounds.h"
#include "manager/protocol/nested_pool.h"
#include "os-shim/daemon.h"
#include "os-shim/path_search.h"
#include "os-shim/sleep.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static bool find_manager(char path[PATH_MAX])
{
    static const char *const names[] = {"claimsd", "apps/claimsd/claimsd", INSTALLED_MANAGER};
    return find_near_library(names, sizeof names / sizeof *names, path) ||
           path_search(PREFIX "/" INSTALLED_MANAGER, path) == 0 ||
           path_search_trusted("claimsd", path) == 0;
}

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Yours to free; NULL without memory. */
static const char **manager_environment(void)
{
    size_t count = 0;
    while (environ != NULL && environ[count] != NULL)
        count++;
    const char **environment = calloc(count + 1, sizeof *environment);
    for (size_t i = 0, kept = 0; environment != NULL && i < count; i++)
        if (!begins_with(environ[i], "LD_PRELOAD=") &&
            (!begins_with(environ[i], "CLAIMS_") ||
             begins_with(environ[i], "CLAIMS_MANAGER=" NESTED_POOL_PREFIX)))
            environment[kept++] = environ[i];
    return environment;
}

claim_status launch_manager(const struct address *address)
{
    char program[PATH_MAX];
    if (!find_manager(program))
        return FAIL(CLAIM_SYSTEM, "no manager runs, and claimsd is neither near the library nor in "
                                  "PATH; CLAIMS_MANAGER=private needs none");
    const char **environment = manager_environment();
    if (environment == NULL)
        return FAIL_NO_MEMORY("starting the manager");
    const char *const arguments[] = {
        program,           "--on-demand",
        address->text,     address->topology != NULL ? "--topology" : NULL,
        address->topology, NULL};
    int wait_status = 0;
    const int error = daemon_launch(arguments, environment, &wait_status);
    free(environment);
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
        sleep_for(LONG_WAIT_NS);
}
