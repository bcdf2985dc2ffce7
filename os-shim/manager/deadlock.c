/* Finds the requests that waiting cannot help. */
#include "os-shim/manager/manager_parts.h"

#include "base/error.h"
#include "os-shim/manager/pipes.h"

/* In one review. The next begins with the holders that this one did not reach. */
enum { MOST_PIPE_SCANS = 16 };

static void stick_ancestors(const struct holder *holder)
{
    for (struct holder *elder = holder->elder; elder != NULL; elder = elder->elder)
        elder->stuck = true;
}

static void unstick_all(struct ledger *ledger)
{
    struct holder *holder;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        holder->stuck = false;
}

static bool ancestors_hold_cores(const struct holder *holder)
{
    for (const struct holder *elder = holder->elder; elder != NULL; elder = elder->elder)
        if (elder->held > 0)
            return true;
    return false;
}

bool deadlock_with_ancestors(struct manager *manager, const struct request *request)
{
    if (!ancestors_hold_cores(request->holder))
        return false;
    unstick_all(&manager->ledger);
    stick_ancestors(request->holder);
    if (question_could_meet(&manager->probe, &manager->ledger, manager->now, request, false))
        return false;
    error_record("the claim can be met only with cores of the processes that started this one");
    return true;
}

static bool descends_from(const struct holder *holder, pid_t pid)
{
    for (unsigned i = 0; i < holder->ancestor_count; i++)
        if (holder->ancestors[i].pid == pid)
            return true;
    return false;
}

/* One that has cores may be serving its pipes from another thread. */
static pid_t waiter_behind(const void *context, pid_t pid, bool waits_for_child)
{
    const struct ledger *ledger = context;
    const struct request *request;
    TAILQ_FOREACH (request, &ledger->line, link) {
        const struct holder *waiter = request->holder;
        if (request->waits && waiter->held == 0 &&
            (waiter->id.pid == pid || (waits_for_child && descends_from(waiter, pid))))
            return waiter->id.pid;
    }
    return 0;
}

void deadlock_look_at_pipes(struct manager *manager)
{
    struct pipe_search search = {waiter_behind, &manager->ledger, MOST_PIPE_SCANS};
    unsigned place = 0;
    const unsigned first = manager->first_unscanned;
    manager->first_unscanned = 0;
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link) {
        if (place++ < first || holder->held == 0 || search.scans_left == 0)
            continue;
        holder->piped_to = pipes_find_waiter(&search, holder->id.pid);
        if (search.scans_left == 0)
            manager->first_unscanned = place - 1 > first ? place - 1 : place;
    }
}

bool deadlock_over_pipes(struct manager *manager, const struct request *request)
{
    struct holder *holder, *blocked = NULL;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link) {
        holder->stuck = holder->piped_to != 0 && holder->held > 0;
        if (holder->stuck && holder->piped_to == request->holder->id.pid)
            blocked = holder;
    }
    stick_ancestors(request->holder);
    if (blocked == NULL ||
        question_could_meet(&manager->probe, &manager->ledger, manager->now, request, false))
        return false;
    error_record("waiting would deadlock, as %s has the cores and is blocked on a pipe to this "
                 "process: give it a maximum, or make it elastic",
                 holder_label(blocked).text);
    return true;
}

bool needs_own_users_cores(struct manager *manager, const struct request *request)
{
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        holder->stuck = holder->user == request->holder->user;
    return !question_could_meet(&manager->probe, &manager->ledger, manager->now, request, false);
}

/* Could it be met while every unresolved request waits, and their ancestors wait for them? Its own
 * process lets go of nothing either, unless the request can only be waiting for just that. */
static bool can_resolve(struct manager *manager, struct request *request)
{
    struct ledger *ledger = &manager->ledger;
    struct holder *own = request->holder;
    bool waits_for_own = false;
    if (own->held > 0) {
        unstick_all(ledger);
        own->stuck = true;
        waits_for_own = !question_could_meet(&manager->probe, ledger, manager->now, request, false);
    }
    unstick_all(ledger);
    struct request *other;
    TAILQ_FOREACH (other, &ledger->line, link)
        if (other->unresolved) {
            other->holder->stuck = true;
            stick_ancestors(other->holder);
        }
    own->stuck = !waits_for_own;
    return question_could_meet(&manager->probe, ledger, manager->now, request, true);
}

static bool resolve_some(struct manager *manager)
{
    bool any = false;
    struct request *request;
    TAILQ_FOREACH (request, &manager->ledger.line, link)
        if (request->unresolved && can_resolve(manager, request)) {
            request->unresolved = false;
            any = true;
        }
    return any;
}

struct request *deadlock_find(struct manager *manager, struct request *suspect)
{
    unsigned count = 0;
    struct request *request, *youngest = NULL;
    TAILQ_FOREACH (request, &manager->ledger.line, link) {
        request->unresolved = request->waits && request_patience(request) > 0 &&
                              (request->holder->held > 0 || ancestors_hold_cores(request->holder));
        count += request->unresolved;
    }
    const bool possible =
        count > 1 && (suspect == NULL || (suspect->unresolved && !can_resolve(manager, suspect)));
    while (possible && resolve_some(manager))
        continue;
    TAILQ_FOREACH (request, &manager->ledger.line, link) {
        youngest = possible && request->unresolved ? request : youngest;
        request->unresolved = false;
    }
    if (youngest != NULL)
        error_record(
            "waiting would deadlock, as this and an older request need each other's cores");
    return youngest;
}
