#include "apps/claims/run/time_limit.h"

#include "os-shim/sleep.h"

/* For a program to save its state. */
#define GRACE_NS INT64_C(10000000000)

static void signal_all(const struct child *child, const struct tree *tree, int signal)
{
    kill(child->pid, signal); /* even if /proc shows nothing */
    const struct tree_process *process;
    TAILQ_FOREACH (process, &tree->processes, link)
        if (process->pid != child->pid)
            kill(process->pid, signal);
}

bool time_limit_serve(struct time_limit *limit, bool is_revoked, const struct child *child,
                      struct tree *tree)
{
    const int64_t now = clock_now_ns();
    if (now < limit->deadline_ns && (limit->has_expired || !is_revoked))
        return false;
    tree_sample(tree);
    if (limit->has_expired) {
        signal_all(child, tree, SIGKILL);
        limit->deadline_ns = INT64_MAX;
        return true;
    }
    child_tell(child, is_revoked ? "the claim has been revoked" : "the time is up");
    signal_all(child, tree, SIGTERM);
    signal_all(child, tree, SIGCONT);
    *limit = (struct time_limit){now + GRACE_NS, true};
    return true;
}
