#include "runtime/deadlock.h"

#include "base/error.h"
#include "net/call.h"
#include "runtime/place/ancestry.h"
#include "runtime/team/members.h"

#include <stdlib.h>
#include <string.h>

/* A collective across hosts is two meetings, and the other hosts may get to the second. */
static void add_meetings(struct graph *graph, const struct group *group, uint64_t thread)
{
    const struct team *team = group->team;
    for (unsigned rank = 0; team != NULL && rank < team->count; rank++) {
        const struct member *member = &team->members[rank];
        for (uint32_t ahead = 1; ahead <= 2 && atomic_load(&member->worker) == this_worker; ahead++)
            graph_add_edge(
                graph, stall_id_of_meeting(atomic_load(&group->id), member->collectives + ahead),
                thread);
    }
}

/* Of the finishes on other hosts only the nearest is needed: its own waiter will stall too. */
void deadlock_add_dependents(struct graph *graph, uint64_t thread)
{
    struct ancestry ancestry;
    ancestry_of_caller(&ancestry);
    for (uint32_t i = 0; i < ancestry.count; i++)
        graph_add_edge(graph, ancestry.ids[i], thread);
    const struct scope *scope = this_worker->scope;
    for (; scope->parent != NULL; scope = scope->parent) {
        if (scope->waiter != NULL)
            graph_add_edge(graph, stall_id_of(scope), thread);
        if (scope->team != NULL)
            add_meetings(graph, scope->team, thread);
    }
    if (scope != &root_scope)
        graph_add_edge(graph, ((const struct outpost *)scope)->ancestry->finish, thread);
    for (const struct hold *hold = holds_of_caller(); hold != NULL; hold = hold->next)
        graph_add_edge(graph, hold->id, thread);
}

/* The graph is that of the asking host, and only handed back. */
struct census {
    struct graph *graph;
    pthread_mutex_t *lock; /* of the graph, as reports may come in at once */
    unsigned host;
    size_t count;
    struct edge edges[];
};

static claim_status take_report(void *arg)
{
    const struct census *report = arg;
    pthread_mutex_lock(report->lock);
    for (size_t i = 0; i < report->count; i++)
        graph_add_edge(report->graph, report->edges[i].waiter, report->edges[i].awaited);
    pthread_mutex_unlock(report->lock);
    return CLAIM_OK;
}

static claim_status report_edges(void *arg)
{
    const struct census *census = arg;
    struct graph own = {0};
    graph_add_listed(&own);
    struct census *report =
        own.incomplete ? NULL : calloc(1, sizeof *report + own.count * sizeof *own.edges);
    if (report != NULL) {
        *report = *census;
        for (; report->count < own.count; report->count++)
            report->edges[report->count] = own.edges[report->count];
    }
    free(own.edges);
    if (report == NULL)
        return FAIL_NO_MEMORY("a list of waits");
    const claim_status status = host_call(census->host, take_report, report,
                                          sizeof *report + report->count * sizeof *report->edges);
    free(report);
    return status;
}

static claim_status gather_edges(struct graph *graph)
{
    unsigned hosts[MOST_HOSTS];
    for (unsigned host = 0; host < host_count(); host++)
        hosts[host] = host;
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct census census = {.graph = graph, .lock = &lock, .host = host_self()};
    return host_run_each(hosts, host_count(), report_edges, &census, sizeof census);
}

static int compare_waiters(const void *left, const void *right)
{
    const uint64_t a = ((const struct edge *)left)->waiter,
                   b = ((const struct edge *)right)->waiter;
    return (a > b) - (a < b);
}

/* In a sorted graph. Each edge that is followed is cut. */
static bool leads_to(const struct graph *graph, uint64_t from, uint64_t goal)
{
    struct edge *edge = bsearch(&(struct edge){.waiter = from}, graph->edges, graph->count,
                                sizeof *edge, compare_waiters);
    while (edge != NULL && edge > graph->edges && edge[-1].waiter == from)
        edge--;
    for (; edge != NULL && edge < graph->edges + graph->count && edge->waiter == from; edge++) {
        const uint64_t next = edge->awaited;
        edge->awaited = 0;
        if (next == goal || (next != 0 && leads_to(graph, next, goal)))
            return true;
    }
    return false;
}

claim_status stall_find_cycle(struct stall *stall, const uint64_t *ids, size_t count, bool *found)
{
    stall_end(stall);
    struct graph graph = {.incomplete = !stall_list(stall, ids, count)};
    claim_status status = gather_edges(&graph);
    if (status == CLAIM_OK && (graph.incomplete || graph.edges == NULL))
        status = FAIL_NO_MEMORY("a list of waits");
    if (status == CLAIM_OK) {
        qsort(graph.edges, graph.count, sizeof *graph.edges, compare_waiters);
        *found = leads_to(&graph, stall_id_of(stall), stall_id_of(stall));
    }
    free(graph.edges);
    return status;
}
