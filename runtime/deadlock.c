#include "runtime/deadlock.h"

#include "base/error.h"
#include "net/call.h"
#include "runtime/place/ancestry.h"
#include "runtime/team/members.h"

#include <stdlib.h>
#include <string.h>

/* Other members may be waiting for this one in its next collective call. And each of its holds may
 * be a call that it has only begun, such as an exchange, so its latest calls wait for earlier ones.
 */
static void add_meetings(struct wait_graph *graph, const struct local_claim *local, uint64_t thread)
{
    const struct team *team = local->team;
    const uint64_t id = atomic_load(&local->id);
    for (unsigned rank = 0; team != NULL && rank < team->count; rank++) {
        const struct team_member *member = &team->members[rank];
        if (atomic_load(&member->worker) != this_worker)
            continue;
        uint32_t call = (uint32_t)atomic_load(&member->mailbox.calls);
        wait_graph_add_edge(graph, wait_id_of_meeting(id, call + 1), thread);
        for (const struct wait_hold *hold = wait_holds_of_caller(); hold != NULL && call > 1;
             hold = hold->next, call--)
            wait_graph_add_edge(graph, wait_id_of_meeting(id, call),
                                wait_id_of_meeting(id, call - 1));
    }
}

/* Of the enclosing finishes on other hosts only the nearest is needed: its waiter blocks too, and
 * adds the others. */
void deadlock_add_dependents(struct wait_graph *graph, uint64_t thread)
{
    struct ancestry ancestry;
    ancestry_of_caller(&ancestry);
    for (uint32_t i = 0; i < ancestry.count; i++)
        wait_graph_add_edge(graph, ancestry.ids[i], thread);
    const struct scope *scope = this_worker->scope;
    for (; scope->parent != NULL; scope = scope->parent) {
        if (scope->waiter != NULL)
            wait_graph_add_edge(graph, wait_id_of(scope), thread);
        if (scope->waiter != NULL && scope->call != NULL)
            wait_graph_add_edge(graph, wait_id_of(scope->call), thread);
        if (scope->team != NULL)
            add_meetings(graph, scope->team, thread);
    }
    if (scope != &root_scope)
        wait_graph_add_edge(graph, ((const struct proxy_scope *)scope)->ancestry->finish, thread);
    for (const struct wait_hold *hold = wait_holds_of_caller(); hold != NULL; hold = hold->next)
        wait_graph_add_edge(graph, hold->id, thread);
}

/* `graph` and `lock` are addresses on the asking host, which the others only send back. */
struct edge_report {
    struct wait_graph *graph;
    pthread_mutex_t *lock; /* of the graph, as reports may come in at once */
    unsigned host;
    size_t count;
    struct wait_edge edges[];
};

static claim_status take_report(void *arg)
{
    const struct edge_report *report = arg;
    pthread_mutex_lock(report->lock);
    for (size_t i = 0; i < report->count; i++)
        wait_graph_add_edge(report->graph, report->edges[i].waiter, report->edges[i].awaited);
    pthread_mutex_unlock(report->lock);
    return CLAIM_OK;
}

static claim_status report_edges(void *arg)
{
    const struct edge_report *request = arg;
    struct wait_graph own = {0};
    wait_graph_add_listed(&own);
    struct edge_report *report =
        own.incomplete ? NULL : calloc(1, sizeof *report + own.count * sizeof *own.edges);
    if (report != NULL) {
        *report = *request;
        for (; report->count < own.count; report->count++)
            report->edges[report->count] = own.edges[report->count];
    }
    free(own.edges);
    if (report == NULL)
        return FAIL_NO_MEMORY("a list of waits");
    const claim_status status = host_call(request->host, take_report, report,
                                          sizeof *report + report->count * sizeof *report->edges);
    free(report);
    return status;
}

static claim_status gather_edges(struct wait_graph *graph)
{
    unsigned hosts[MOST_HOSTS];
    for (unsigned host = 0; host < host_count(); host++)
        hosts[host] = host;
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct edge_report request = {.graph = graph, .lock = &lock, .host = host_self()};
    return host_run_each(hosts, host_count(), report_edges, &request, sizeof request);
}

static int compare_waiters(const void *left, const void *right)
{
    const uint64_t a = ((const struct wait_edge *)left)->waiter,
                   b = ((const struct wait_edge *)right)->waiter;
    return (a > b) - (a < b);
}

/* Depth-first search in a sorted graph. It clears each edge that it follows. */
static bool leads_to(const struct wait_graph *graph, uint64_t from, uint64_t goal)
{
    struct wait_edge *edge = bsearch(&(struct wait_edge){.waiter = from}, graph->edges,
                                     graph->count, sizeof *edge, compare_waiters);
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

claim_status deadlock_find_cycle(struct wait_record *wait, const uint64_t *ids, size_t count,
                                 bool *found)
{
    wait_record_end(wait);
    struct wait_graph graph = {.incomplete = !wait_record_list(wait, ids, count)};
    claim_status status = gather_edges(&graph);
    if (status == CLAIM_OK && (graph.incomplete || graph.edges == NULL))
        status = FAIL_NO_MEMORY("a list of waits");
    if (status == CLAIM_OK) {
        qsort(graph.edges, graph.count, sizeof *graph.edges, compare_waiters);
        *found = leads_to(&graph, wait_id_of(wait), wait_id_of(wait));
    }
    free(graph.edges);
    return status;
}
