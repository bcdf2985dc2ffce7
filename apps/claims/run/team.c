#include "apps/claims/run/team.h"

#include "os-shim/tree/traits.h"

enum role team_role(const struct tree_process *process)
{
    if (process->traits & TRAIT_CLIENT)
        return ROLE_LEFT_OUT;
    for (const struct tree_process *each = process; each != NULL; each = each->parent)
        if (each->traits & TRAIT_SAME_PROGRAM)
            return ROLE_LEFT_OUT;
    /* The leak checkers trace their own threads at exit, which a pause would make fail. Processes
     * with one thread each, as in a pool of workers, spin for each other only through MPI. */
    const bool may_spin = (process->traits & TRAIT_MPI) ||
                          ((process->traits & TRAIT_THREAD_POOL) && process->thread_count > 1);
    return may_spin && !(process->traits & TRAIT_SANITIZER) ? ROLE_TEAM : ROLE_OTHER;
}

struct team_count team_count(const struct tree *tree, bool is_rank)
{
    struct team_count count = {0};
    const struct tree_process *process;
    TAILQ_FOREACH (process, &tree->processes, link) {
        const enum role role = team_role(process);
        count.has_clients |= role == ROLE_LEFT_OUT;
        if (role == ROLE_LEFT_OUT)
            continue;
        count.spans_hosts |= (process->traits & TRAIT_SPANS_HOSTS) != 0;
        const struct tree_thread *thread;
        TAILQ_FOREACH (thread, &process->threads, link)
            *(role == ROLE_TEAM ? &count.team_threads : &count.other_threads) += thread->active;
    }
    if (count.team_threads == 1 && !is_rank) {
        count.team_threads = 0;
        count.other_threads++;
    }
    return count;
}
