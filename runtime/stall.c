#include "runtime/stall.h"

#include "base/error.h"
#include "os-shim/sleep.h"
#include "runtime/host.h"
#include "runtime/hosts/ancestry.h"
#include "runtime/team.h"

#include <stdlib.h>
#include <string.h>

/* Kinds that no handle has. */
enum { KIND_MEETING = 0xd, KIND_ADDRESS = 0xe, KIND_TEAM = 0xf };

/* `waiter` cannot end before `awaited` does. */
struct edge {
    uint64_t waiter, awaited;
};

struct graph {
    struct edge *edges;
    size_t count, capacity;
    bool incomplete; /* for lack of memory */
};

/* The edges to and from one stalled thread. */
struct listing {
    struct graph graph;
    LIST_ENTRY(listing) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, listing) listings;

static thread_local uint64_t expected;
static thread_local struct hold *holds;

uint64_t stall_id_on(unsigned host, const void *address)
{
    return (uint64_t)host << HANDLE_HOST_SHIFT | (uint64_t)KIND_ADDRESS << HANDLE_KIND_SHIFT |
           (uintptr_t)address;
}

uint64_t stall_id_of(const void *address)
{
    return stall_id_on(host_self(), address);
}

uint64_t stall_id_of_team(uint64_t claim_id)
{
    return claim_id | (uint64_t)KIND_TEAM << HANDLE_KIND_SHIFT;
}

/* The number takes the place of the claim's generation. */
uint64_t stall_id_of_meeting(uint64_t claim_id, uint32_t number)
{
    const uint64_t slot = claim_id % (UINT64_C(1) << HANDLE_SLOT_BITS);
    const uint64_t high =
        ((uint64_t)number << HANDLE_SLOT_BITS) % (UINT64_C(1) << HANDLE_KIND_SHIFT);
    return (uint64_t)KIND_MEETING << HANDLE_KIND_SHIFT | high | slot;
}

void stall_expect(uint64_t id)
{
    expected = id;
}

void hold_add(struct hold *hold, uint64_t id, unsigned reason)
{
    *hold = (struct hold){id, reason, holds};
    holds = hold;
}

struct hold *hold_remove(uint64_t id, unsigned reason)
{
    for (struct hold **link = &holds; *link != NULL; link = &(*link)->next) {
        struct hold *hold = *link;
        if (hold->id == id && hold->reason == reason) {
            *link = hold->next;
            return hold;
        }
    }
    return NULL;
}

const struct hold *holds_of_caller(void)
{
    return holds;
}

static void add_edge(struct graph *graph, uint64_t waiter, uint64_t awaited)
{
    if (graph->count == graph->capacity) {
        struct edge *edges = realloc(graph->edges, (2 * graph->capacity + 16) * sizeof *edges);
        graph->incomplete |= edges == NULL;
        if (edges == NULL)
            return;
        graph->edges = edges;
        graph->capacity = 2 * graph->capacity + 16;
    }
    graph->edges[graph->count++] = (struct edge){waiter, awaited};
}

static void add_edges(struct graph *graph, const struct edge *edges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_edge(graph, edges[i].waiter, edges[i].awaited);
}

/* A collective across hosts is two meetings, and the other hosts may get to the second. */
static void add_meetings(struct graph *graph, const struct group *group, uint64_t thread)
{
    const struct team *team = group->team;
    for (unsigned rank = 0; team != NULL && rank < team->count; rank++) {
        const struct member *member = &team->members[rank];
        for (uint32_t ahead = 1; ahead <= 2 && atomic_load(&member->worker) == this_worker; ahead++)
            add_edge(graph,
                     stall_id_of_meeting(atomic_load(&group->id), member->collectives + ahead),
                     thread);
    }
}

/* Of the finishes on other hosts only the nearest is needed: its own waiter will stall too. */
static void add_dependents(struct graph *graph, uint64_t thread)
{
    struct ancestry ancestry;
    ancestry_of_caller(&ancestry);
    for (uint32_t i = 0; i < ancestry.count; i++)
        add_edge(graph, ancestry.ids[i], thread);
    const struct scope *scope = this_worker->scope;
    for (; scope->parent != NULL; scope = scope->parent) {
        if (scope->waiter != NULL)
            add_edge(graph, stall_id_of(scope), thread);
        if (scope->team != NULL)
            add_meetings(graph, scope->team, thread);
    }
    if (scope != &root_scope)
        add_edge(graph, ((const struct outpost *)scope)->ancestry->finish, thread);
    for (const struct hold *hold = holds; hold != NULL; hold = hold->next)
        add_edge(graph, hold->id, thread);
}

static void forget_parent(void)
{
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&listings);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parent);
}

static void list_caller(struct stall *stall, const uint64_t *awaited, size_t count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    struct listing *listing = calloc(1, sizeof *listing);
    if (listing == NULL)
        return;
    add_dependents(&listing->graph, stall_id_of(stall));
    for (size_t i = 0; i < count; i++)
        add_edge(&listing->graph, stall_id_of(stall), awaited[i]);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&listings, listing, link);
    pthread_mutex_unlock(&lock);
    stall->listing = listing;
}

struct stall stall_begin(const void *finish)
{
    return (struct stall){.awaited = finish != NULL ? stall_id_of(finish) : expected};
}

void stall_sleep(struct stall *stall, _Atomic uint32_t *word, uint32_t seen)
{
    while (stall->awaited != 0 && stall->listing == NULL && atomic_load(word) == seen) {
        const int64_t now = clock_now_ns();
        if (stall->deadline != 0 && now >= stall->deadline)
            list_caller(stall, &stall->awaited, 1);
        if (now >= stall->deadline)
            stall->deadline = now + STALL_NS;
        if (stall->listing == NULL)
            sleep_on(word, seen, stall->deadline - now, WORD_PRIVATE);
    }
}

void stall_end(struct stall *stall)
{
    if (stall->listing == NULL)
        return;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(stall->listing, link);
    pthread_mutex_unlock(&lock);
    free(stall->listing->graph.edges);
    free(stall->listing);
    stall->listing = NULL;
}

/* The graph is that of the asking host, and only handed back. */
struct census {
    struct graph *graph;
    unsigned host;
    size_t count;
    struct edge edges[];
};

static claim_status take_report(void *arg)
{
    const struct census *report = arg;
    pthread_mutex_lock(&lock);
    add_edges(report->graph, report->edges, report->count);
    pthread_mutex_unlock(&lock);
    return CLAIM_OK;
}

/* Under the lock. */
static struct census *write_report(struct graph *graph)
{
    const struct listing *listing = NULL;
    size_t count = 0;
    LIST_FOREACH (listing, &listings, link)
        count += listing->graph.count;
    struct census *report = calloc(1, sizeof *report + count * sizeof *report->edges);
    if (report == NULL)
        return NULL;
    report->graph = graph;
    LIST_FOREACH (listing, &listings, link)
        for (size_t i = 0; i < listing->graph.count; i++)
            report->edges[report->count++] = listing->graph.edges[i];
    return report;
}

static claim_status report_edges(void *arg)
{
    const struct census *census = arg;
    pthread_mutex_lock(&lock);
    struct census *report = write_report(census->graph);
    pthread_mutex_unlock(&lock);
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
    const struct census census = {.graph = graph, .host = host_self()};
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
    list_caller(stall, ids, count);
    struct graph graph = {.incomplete = stall->listing == NULL || stall->listing->graph.incomplete};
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
