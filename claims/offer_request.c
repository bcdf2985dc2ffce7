#include "claims/offer_request.h"

#include "base/error.h"
#include "claims/news.h"
#include "net/job.h"
#include "os-shim/affinity.h"
#include "runtime/schedule/yield.h"

#include <stdio.h>

static unsigned at_least_one(unsigned value)
{
    return value > 0 ? value : 1;
}

/* What the host could give if nothing else were running, which tells whether waiting can help. */
static void count_usable(const struct machine *machine, struct offer_request *query)
{
    const struct demand *demand = &query->demand;
    for (const struct machine_tile *tile = machine->tiles;
         tile < machine->tiles + machine->tile_count; tile++) {
        uint64_t cores = 0;
        for (unsigned i = 0; i < tile->core_count; i++) {
            const claim_kind kind = machine->cores[tile->cores[i]].kind;
            cores += affinity_allows_core(tile->cores[i]) &&
                     (kind == demand->kind || !kind || !demand->kind);
        }
        const uint64_t memory = machine->nodes[tile->node].memory;
        if (demand->memory_per_core > 0 && memory / demand->memory_per_core < cores)
            cores = memory / demand->memory_per_core;
        query->usable_cores += (unsigned)cores;
        query->usable_places += cores > 0;
    }
}

/* What more cores here would add to those on earlier hosts. */
static void shift_curve(struct offer_request *query)
{
    unsigned *curve = offer_request_curve(query);
    const size_t count = query->demand.curve_count;
    if (count == 0 || query->cores_before == 0)
        return;
    const size_t skipped = query->cores_before < count ? query->cores_before : count;
    const unsigned base = curve[skipped - 1];
    const unsigned last = curve[count - 1];
    for (size_t i = 0; i < count; i++) {
        const unsigned speedup = i + skipped < count ? curve[i + skipped] : last;
        curve[i] = speedup > base ? speedup - base : 1;
    }
}

static claim_constraint *constrain(struct offer_request *query, unsigned cores, unsigned most_cores,
                                   unsigned places, int64_t wait_ns)
{
    const struct demand *demand = &query->demand;
    claim_constraint *want =
        claim_and(claim_pe_quantity(cores, most_cores),
                  claim_place_quantity(places, at_least_one(demand->max_places)));
    want = claim_and(want, claim_wait((double)wait_ns / 1e9));
    if (demand->curve_count > 0)
        want = claim_and(want,
                         claim_scalability_curve(offer_request_curve(query), demand->curve_count));
    if (demand->memory_per_core > 0)
        want = claim_and(want, claim_local_memory(demand->memory_per_core));
    if (demand->kind != CLAIM_ANY_KIND)
        want = claim_and(want, claim_core_kind(demand->kind));
    if (demand->exclusive)
        want = claim_and(want, claim_exclusive());
    if (demand->elasticity != PLAIN)
        want =
            claim_and(want, demand->elasticity == ELASTIC ? claim_elastic() : claim_background());
    return want;
}

/* Each place that later hosts must keep or supply needs a core too. */
static unsigned most_cores_with(const struct offer_request *query, unsigned places)
{
    const struct demand *demand = &query->demand;
    const unsigned lacking = demand->min_places > places ? demand->min_places - places : 0;
    const unsigned later = lacking > query->kept_later ? lacking : query->kept_later;
    const unsigned most = demand->max_cores > later ? demand->max_cores - later : 0;
    return smaller(most, query->usable_cores) > places ? smaller(most, query->usable_cores)
                                                       : places;
}

static claim_status ask_manager(struct claim *claim, struct offer_request *query, unsigned cores,
                                unsigned places, int64_t wait_ns)
{
    const unsigned most = most_cores_with(query, places);
    cores = smaller(cores > places ? cores : places, most);
    claim_constraint *want = constrain(query, cores, most, places, wait_ns);
    const struct request_terms terms = {query->sticky, query->favorite_core, query->kept_count,
                                        query->shares};
    const claim_status status =
        want != NULL ? host_claim_request(claim, want, &terms) : constraint_check(want);
    claim_constraint_free(want);
    return status;
}

static unsigned least_places(const struct offer_request *query)
{
    const struct demand *demand = &query->demand;
    return at_least_one(
        smaller(smaller(demand->min_places, demand->max_places), query->usable_places));
}

static unsigned least_cores(const struct offer_request *query)
{
    return larger(smaller(query->demand.min_cores, query->usable_cores), least_places(query));
}

bool offer_request_is_alike(const struct offer_request *answer, const struct offer_request *query)
{
    struct offer_request other = *query;
    other.usable_cores = answer->usable_cores;
    other.usable_places = answer->usable_places;
    const unsigned places = least_places(answer);
    return offer_request_has_room(answer) == offer_request_has_room(&other) &&
           places == least_places(&other) && least_cores(answer) == least_cores(&other) &&
           most_cores_with(answer, 1) == most_cores_with(&other, 1) &&
           most_cores_with(answer, places) == most_cores_with(&other, places) &&
           smaller(answer->demand.max_places, answer->usable_places) ==
               smaller(other.demand.max_places, answer->usable_places) &&
           (answer->demand.curve_count == 0 || answer->cores_before == other.cores_before);
}

/* The manager meets a minimum before it shares out the rest, so this host should carry as much of
 * the minimum as it can: first the most places, then the most cores. */
static claim_status request_most(struct claim *claim, struct offer_request *query)
{
    unsigned places = least_places(query);
    unsigned cores = least_cores(query);
    claim_status status;
    while ((status = ask_manager(claim, query, cores, places, 0)) == CLAIM_NOT_ENOUGH_RESOURCES &&
           cores > 1) {
        const unsigned available = at_least_one(lease_last_available());
        if (available < places)
            places = available;
        else
            cores = smaller(available, cores - 1);
        places = smaller(places, cores);
    }
    return status;
}

/* Other claims shrink in their reinvades only for requests that wait in the manager's queue. */
static claim_status request_or_queue(struct claim *claim, struct offer_request *query)
{
    const unsigned cores = smaller(query->queue_cores, query->usable_cores);
    claim_status status = request_most(claim, query);
    const bool falls_short = status == CLAIM_OK ? claim->host_claim.grant->core_count < cores
                                                : status == CLAIM_NOT_ENOUGH_RESOURCES && cores > 0;
    if (!falls_short)
        return status;
    host_claim_decline(claim);
    struct worker *self = this_worker;
    const bool aside = worker_step_aside(self);
    status = ask_manager(claim, query, cores, 1, query->queue_ns);
    if (aside)
        worker_take_slot(self);
    query->queued_in_vain = status == CLAIM_NOT_ENOUGH_RESOURCES;
    return query->queued_in_vain ? request_most(claim, query) : status;
}

static struct claim *find_or_start_host_claim(uint64_t claim_id)
{
    struct claim *claim = handle_find(HANDLE_CLAIM, claim_id);
    if (claim == NULL && (claim = create_claim()) != NULL) {
        atomic_store(&claim->local.id, claim_id);
        handle_adopt(claim_id, claim);
    }
    return claim;
}

static claim_status answer(struct claim *claim, struct offer_request *query)
{
    const bool holds = claim->local.lease != NULL;
    count_usable(claim->local.machine, query);
    shift_curve(query);
    query->has_given_way =
        holds && query->may_leave && query->gives_way && lease_is_in_the_way(claim->local.lease);
    const bool has_room = offer_request_has_room(query);
    /* A lease hears only of what concerns its own terms. */
    news_expect(has_room && (!holds || query->has_alternatives));
    const claim_status status = (has_room && !query->has_given_way) || query->kept_count > 0
                                    ? request_or_queue(claim, query)
                                    : CLAIM_NOT_ENOUGH_RESOURCES;
    if (status == CLAIM_OK && !holds && claim->host_claim.grant->core_count == 0 &&
        !query->takes_no_cores) {
        host_claim_decline(claim);
        return CLAIM_OK;
    }
    if (status == CLAIM_NOT_ENOUGH_RESOURCES && query->kept_count == 0) {
        if (!holds)
            return CLAIM_OK;
        news_expect(has_room);
        host_claim_withdraw(claim);
    } else if (status != CLAIM_OK) {
        return status;
    }
    query->offer.places.shares = query->shares;
    host_claim_add_to(claim, &query->offer);
    query->assured_cores = query->offer.cores;
    if (query->demand.elasticity != PLAIN && query->offer.cores > 0)
        query->assured_cores = smaller(claim->host_claim.demand.min_cores, query->offer.cores);
    return CLAIM_OK;
}

/* Sticky reinvades between two-phase ones must not hide from the manager that the claim can leave.
 */
static void describe_part(struct job_part *part, const struct offer_request *query)
{
    const bool may_leave =
        query->sticky && part->claim == query->claim_id ? part->may_leave : query->may_leave;
    *part = (struct job_part){.claim = query->claim_id,
                              .rank = host_self(),
                              .ranks = host_count(),
                              .may_leave = may_leave};
    (void)snprintf(part->job, sizeof part->job, "%s", job_name());
    memcpy(part->constraint, query->constraint, sizeof part->constraint);
}

claim_status offer_request_answer(void *arg)
{
    struct offer_request *query = arg;
    struct claim *claim = find_or_start_host_claim(query->claim_id);
    if (claim == NULL)
        return CLAIM_NO_MEMORY;
    host_claim_decline(claim);
    describe_part(&claim->host_claim.part, query);
    const claim_status status = answer(claim, query);
    host_claim_prune(claim);
    return status;
}
