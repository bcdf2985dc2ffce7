#include "runtime/schedule/wait_graph.h"

#include "base/handle.h"
#include "base/lock.h"
#include "net/host.h"
#include "os-shim/linux.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/hooks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <threads.h>
#include <unistd.h>

/* The edges to and from one waiting thread. */
struct listed_wait {
    struct wait_graph graph;
    struct long_wait wait;
    LIST_ENTRY(listed_wait) link;
};

static LIST_HEAD(, listed_wait) listings;

static thread_local struct wait_hold *holds;

static void forget_parent(void)
{
    LIST_INIT(&listings);
}

PROCESS_LOCK(lock, forget_parent);

uint64_t wait_id_on(unsigned host, const void *address)
{
    return (uint64_t)host << HANDLE_HOST_SHIFT | (uint64_t)WAIT_FOR_ADDRESS << HANDLE_KIND_SHIFT |
           (uintptr_t)address;
}

uint64_t wait_id_of(const void *address)
{
    return wait_id_on(host_self(), address);
}

uint64_t wait_id_of_team(uint64_t claim_id)
{
    return claim_id | (uint64_t)WAIT_FOR_TEAM << HANDLE_KIND_SHIFT;
}

/* The number takes the place of the claim's generation. */
uint64_t wait_id_of_meeting(uint64_t claim_id, uint32_t number)
{
    const uint64_t slot = claim_id % (UINT64_C(1) << HANDLE_SLOT_BITS);
    const uint64_t high =
        ((uint64_t)number << HANDLE_SLOT_BITS) % (UINT64_C(1) << HANDLE_KIND_SHIFT);
    return (uint64_t)WAIT_FOR_MEETING << HANDLE_KIND_SHIFT | high | slot;
}

void wait_hold_add(struct wait_hold *hold, uint64_t id, unsigned reason)
{
    *hold = (struct wait_hold){id, reason, holds};
    holds = hold;
}

struct wait_hold *wait_hold_remove(uint64_t id, unsigned reason)
{
    for (struct wait_hold **link = &holds; *link != NULL; link = &(*link)->next) {
        struct wait_hold *hold = *link;
        if (hold->id == id && hold->reason == reason) {
            *link = hold->next;
            return hold;
        }
    }
    return NULL;
}

const struct wait_hold *wait_holds_of_caller(void)
{
    return holds;
}

void wait_graph_add_edge(struct wait_graph *graph, uint64_t waiter, uint64_t awaited)
{
    if (graph->count == graph->capacity) {
        struct wait_edge *edges = realloc(graph->edges, (2 * graph->capacity + 16) * sizeof *edges);
        graph->incomplete |= edges == NULL;
        if (edges == NULL)
            return;
        graph->edges = edges;
        graph->capacity = 2 * graph->capacity + 16;
    }
    graph->edges[graph->count++] = (struct wait_edge){waiter, awaited};
}

bool wait_record_list(struct wait_record *wait, const uint64_t *awaited, size_t count)
{
    struct listed_wait *listing = calloc(1, sizeof *listing);
    if (listing == NULL)
        return false;
    wait->began = wait->began != 0 ? wait->began : clock_now_ns();
    listing->wait =
        (struct long_wait){linux_gettid(), count > 0 ? awaited[0] : 0, wait->began, .holds = 0};
    for (const struct wait_hold *hold = holds;
         hold != NULL && listing->wait.holds < MOST_SHOWN_HOLDS; hold = hold->next)
        listing->wait.held[listing->wait.holds++] = hold->id;
    schedule_hooks->add_dependents(&listing->graph, wait_id_of(wait));
    for (size_t i = 0; i < count; i++)
        wait_graph_add_edge(&listing->graph, wait_id_of(wait), awaited[i]);
    process_lock(&lock);
    LIST_INSERT_HEAD(&listings, listing, link);
    process_unlock(&lock);
    wait->listing = listing;
    return !listing->graph.incomplete;
}

void wait_record_sleep(struct wait_record *wait, _Atomic uint32_t *word, uint32_t seen)
{
    while (wait->awaited != 0 && wait->listing == NULL && atomic_load(word) == seen) {
        const int64_t now = clock_now_ns();
        if (wait->deadline != 0 && now >= wait->deadline)
            wait_record_list(wait, &wait->awaited, 1);
        if (now >= wait->deadline)
            wait->deadline = now + LONG_WAIT_NS;
        if (wait->began == 0)
            wait->began = now;
        if (wait->listing == NULL)
            sleep_on(word, seen, wait->deadline - now, WORD_PRIVATE);
    }
    while (wait->listing != NULL && atomic_load(word) == seen)
        if (!sleep_on(word, seen, REVIEW_NS, WORD_PRIVATE))
            schedule_hooks->offer_dump();
}

void wait_record_end(struct wait_record *wait)
{
    if (wait->listing == NULL)
        return;
    process_lock(&lock);
    LIST_REMOVE(wait->listing, link);
    process_unlock(&lock);
    free(wait->listing->graph.edges);
    free(wait->listing);
    wait->listing = NULL;
}

void wait_graph_add_listed(struct wait_graph *graph)
{
    process_lock(&lock);
    const struct listed_wait *listing = NULL;
    LIST_FOREACH (listing, &listings, link)
        for (size_t i = 0; i < listing->graph.count; i++)
            wait_graph_add_edge(graph, listing->graph.edges[i].waiter,
                                listing->graph.edges[i].awaited);
    process_unlock(&lock);
}

void wait_graph_visit(void (*visit)(const struct long_wait *wait, void *arg), void *arg)
{
    process_lock(&lock);
    const struct listed_wait *listing = NULL;
    LIST_FOREACH (listing, &listings, link)
        visit(&listing->wait, arg);
    process_unlock(&lock);
}
