#include "manager/ledger/backlog.h"

#include <stdlib.h>
#include <string.h>

/* Beyond those that fit: one that saves up cores, and one to take its place when it is granted. */
enum { SPARE_REQUESTS = 2 };

static bool may_group(const struct ledger *ledger, const struct request *request)
{
    const struct holder *holder = request->holder;
    if (!TAILQ_EMPTY(&holder->leases) || request->ask_count > 1 || request->cancelled ||
        holder->profile.ranks > 0)
        return false;
    const struct request *other;
    TAILQ_FOREACH (other, &ledger->queue, link)
        if (other->holder == holder && other != request)
            return false;
    return true;
}

static bool have_same_tiles(const struct ledger *ledger, const struct profile *a,
                            const struct profile *b)
{
    if (a->tiles == NULL || b->tiles == NULL)
        return a->tiles == b->tiles;
    const size_t size = ledger->machine->core_count * sizeof *a->tiles->tile_of;
    return memcmp(a->tiles->tile_of, b->tiles->tile_of, size) == 0;
}

static bool are_alike(const struct ledger *ledger, const struct request *a, const struct request *b)
{
    const struct holder *x = a->holder, *y = b->holder;
    return x->user == y->user && x->profile.starts_command == y->profile.starts_command &&
           x->profile.quota == y->profile.quota &&
           memcmp(x->allowed, y->allowed, ledger->words * sizeof(core_word)) == 0 &&
           have_same_tiles(ledger, &x->profile, &y->profile) &&
           want_equal(a->asks[0].want, b->asks[0].want);
}

/* Without memory for a new group, the request simply stays in line. */
static void join_group(struct ledger *ledger, struct request *request)
{
    struct request_group *group;
    LIST_FOREACH (group, &ledger->groups, link)
        if (are_alike(ledger, request, TAILQ_FIRST(&group->members)))
            break;
    if (group == NULL) {
        if ((group = malloc(sizeof *group)) == NULL)
            return;
        *group = (struct request_group){.window = SPARE_REQUESTS};
        TAILQ_INIT(&group->members);
        LIST_INSERT_HEAD(&ledger->groups, group, link);
    }
    ledger_group(group, request);
}

void backlog_release_shared_page(struct ledger *ledger, uint64_t shared_page_inode)
{
    struct request *request = TAILQ_FIRST(&ledger->backlog);
    while (request != NULL && request->holder->shared_page_inode != shared_page_inode)
        request = TAILQ_NEXT(request, link);
    if (request != NULL)
        ledger_ungroup(ledger, request->holder);
}

static void fill_window(struct ledger *ledger, struct request_group *group, bool sees_processes)
{
    unsigned count = 0;
    for (struct request *request = TAILQ_FIRST(&group->members);
         request != NULL && count < group->window; request = TAILQ_NEXT(request, group_link)) {
        struct holder *holder = request->holder;
        if (request->deferred) {
            ledger_undefer(ledger, request);
            struct process_facts facts;
            holder->stopped =
                sees_processes && process_read(holder->id.pid, &facts) && facts.stopped;
        }
        count += !holder->stopped;
        group->last_in_window = request->queued_at;
    }
    group->asked = group->fitting = 0;
}

void backlog_balance(struct ledger *ledger, bool sees_processes)
{
    struct request *request, *next;
    TAILQ_FOREACH (request, &ledger->queue, link)
        if (request->group == NULL && may_group(ledger, request))
            join_group(ledger, request);
    struct request_group *group;
    LIST_FOREACH (group, &ledger->groups, link)
        fill_window(ledger, group, sees_processes);
    for (request = TAILQ_FIRST(&ledger->queue); request != NULL; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->group != NULL && !request->holder->stopped &&
            request->queued_at > request->group->last_in_window)
            ledger_defer(ledger, request);
    }
}

bool backlog_review(struct ledger *ledger, const struct policy_query *decision)
{
    const struct request *request;
    TAILQ_FOREACH (request, &ledger->queue, link) {
        if (request->group == NULL || request->index == NOT_ASKED)
            continue;
        /* One with a share makes the holders give way, though it cannot be granted yet. */
        const struct policy_outcome *outcome = &decision->outcomes[request->index];
        request->group->asked++;
        request->group->fitting += outcome->verdict == POLICY_GRANTED || outcome->share > 0;
    }
    bool enough = true;
    struct request_group *group;
    LIST_FOREACH (group, &ledger->groups, link)
        if (group->deferred > 0 && group->fitting == group->asked) {
            group->window = 2 * group->asked;
            enough = false;
        }
    if (enough)
        LIST_FOREACH (group, &ledger->groups, link)
            group->window = group->fitting + SPARE_REQUESTS;
    return enough;
}
