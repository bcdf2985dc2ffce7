#include "manager/ledger/jobs.h"

#include "manager/ledger/request_rules.h"

/* The oldest request that waits for cores which others hold; NULL if there is none. */
static const struct request *first_waiter(const struct manager *manager,
                                          const struct policy_outcome **outcome)
{
    const struct request *request;
    TAILQ_FOREACH (request, &manager->ledger.queue, link) {
        if (request->index == NOT_ASKED || request_wait_ns(request) == 0)
            continue;
        *outcome = policy_query_obstacle(&manager->decision, request);
        if (*outcome != NULL && (*outcome)->obstacle == OBSTACLE_HOLDERS)
            return request;
    }
    return NULL;
}

/* The cores of use to the waiter that the claim would free by leaving. */
static unsigned count_in_the_way(const struct policy_query *decision, unsigned index,
                                 const struct request *waiter)
{
    const struct lease_record *lease = decision->leases[index];
    const struct policy_outcome *outcome = &decision->outcomes[index];
    if (lease == NULL || !lease->part.may_leave || lease->holder == waiter->holder)
        return 0;
    unsigned count = 0;
    for (unsigned i = 0; i < outcome->core_count; i++)
        count += set_has(waiter->holder->allowed, outcome->cores[i]);
    return count;
}

/* Leaving moves data between hosts, so it is asked for only if shrinking would not do, and leaving
 * would. */
static bool leaving_helps(const struct policy_query *decision, const struct request *waiter,
                          const struct policy_outcome *outcome)
{
    if (waiter == NULL || outcome->share > 0)
        return false;
    unsigned cores = outcome->available;
    for (unsigned i = 0; i < decision->input.claim_count; i++)
        cores += count_in_the_way(decision, i, waiter);
    return cores >= request_least_cores(waiter);
}

static void mark(struct lease_record *lease, bool is_in_the_way)
{
    if (lease == NULL || lease->part.ranks == 0 || lease->holder->shared_page == NULL)
        return;
    lease->is_in_the_way = is_in_the_way;
    atomic_store(&lease->holder->shared_page->in_the_way[shared_page_slot(lease->id)],
                 is_in_the_way);
}

static struct host_room measure_room(const struct manager *manager)
{
    const struct ledger *ledger = &manager->ledger;
    const struct policy_query *decision = &manager->decision;
    unsigned used = set_size(ledger->reserved, ledger->words);
    unsigned kept = used + set_size(ledger->team_cores, ledger->words);
    for (unsigned i = 0; i < decision->input.claim_count; i++) {
        const struct policy_claim *claim = &decision->input.claims[i];
        const struct policy_outcome *outcome = &decision->outcomes[i];
        const struct demand *demand =
            claim->demand_count > 0 ? &claim->demands[outcome->alternative] : NULL;
        used += outcome->core_count;
        if (demand == NULL || demand->elasticity == PLAIN)
            kept += outcome->core_count;
        else if (demand->elasticity == ELASTIC)
            kept += smaller(outcome->core_count, demand->min_cores);
    }
    const unsigned all = ledger->machine->core_count;
    return (struct host_room){.unused = excess(all, used), .attainable = excess(all, kept)};
}

static void tell_of_room(struct manager *manager, struct host_room room)
{
    const bool has_grown =
        room.unused > manager->room.unused || room.attainable > manager->room.attainable;
    manager->room = room;
    if (!has_grown)
        return;
    const struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        if (holder->shared_page != NULL)
            atomic_fetch_add(&holder->shared_page->openings, 1);
}

void jobs_post(struct manager *manager)
{
    const struct policy_query *decision = &manager->decision;
    const struct policy_outcome *outcome = NULL;
    const struct request *waiter = first_waiter(manager, &outcome);
    const bool helps = leaving_helps(decision, waiter, outcome);
    for (unsigned i = 0; i < decision->input.claim_count; i++)
        mark(decision->leases[i], helps && count_in_the_way(decision, i, waiter) > 0);
    /* What is free while someone waits is saved for that one. */
    tell_of_room(manager, waiter == NULL ? measure_room(manager) : (struct host_room){0});
}
