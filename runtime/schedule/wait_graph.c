#include "runtime/schedule/wait_graph.h"

#include "base/handle.h"
#include "net/host.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/hooks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <threads.h>

/* Kinds that no handle has. */
enum { KIND_MEETING = 0xd, KIND_ADDRESS = 0xe, KIND_TEAM = 0xf };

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

void graph_add_edge(struct graph *graph, uint64_t waiter, uint64_t awaited)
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

static void forget_parent(void)
{
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&listings);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parent);
}

bool stall_list(struct stall *stall, const uint64_t *awaited, size_t count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    struct listing *listing = calloc(1, sizeof *listing);
    if (listing == NULL)
        return false;
    schedule_hooks->add_dependents(&listing->graph, stall_id_of(stall));
    for (size_t i = 0; i < count; i++)
        graph_add_edge(&listing->graph, stall_id_of(stall), awaited[i]);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&listings, listing, link);
    pthread_mutex_unlock(&lock);
    stall->listing = listing;
    return !listing->graph.incomplete;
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
            stall_list(stall, &stall->awaited, 1);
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

void graph_add_listed(struct graph *graph)
{
    pthread_mutex_lock(&lock);
    const struct listing *listing = NULL;
    LIST_FOREACH (listing, &listings, link)
        for (size_t i = 0; i < listing->graph.count; i++)
            graph_add_edge(graph, listing->graph.edges[i].waiter, listing->graph.edges[i].awaited);
    pthread_mutex_unlock(&lock);
}
