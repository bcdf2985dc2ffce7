#include "claims/negotiate.h"

#include "base/interrupt.h"
#include "claims/offer_request.h"
#include "claims/timing.h"
#include "net/call.h"
#include "net/job.h"
#include "os-shim/sleep.h"
#include "runtime/place/elastic.h"
#include "runtime/schedule/yield.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The offers of earlier hosts lie idle while we wait in a queue. So a round ends after a few waits
 * that bring nothing, and most of the time passes with no offer held. */
enum { MOST_VAIN_WAITS = 2, REST_PER_IDLE_TIME = 3 };

/* A round in which each host waits for its part of the minimum. */
struct waiting_round {
    unsigned round, vain_waits;
    int64_t deadline_ns, idle_ns;
};

/* With one core at each place, as with a rank for each core, a sticky request has none to give up.
 * So one that asks for no more than the claim has, and for the same kind, need not go to any
 * host. */
static bool cannot_shrink_to(const struct coordinator *coordinator, const claim_constraint *want)
{
    if (coordinator->cores != coordinator->places.count || constraint_alternatives(want) > 1 ||
        coordinator->alternative > 0 || coordinator->elasticity != PLAIN)
        return false;
    const struct demand now = constraint_demand(coordinator->last_request.want, 0);
    const struct demand next = constraint_demand(want, 0);
    return next.max_cores <= coordinator->cores && next.min_places <= coordinator->places.count &&
           next.elasticity == PLAIN && next.kind == now.kind && next.exclusive == now.exclusive &&
           next.memory_per_core == now.memory_per_core;
}

bool negotiate_is_settled(struct claim *claim, const claim_constraint *want, bool sticky)
{
    const struct last_request *last_request = &claim->coordinator.last_request;
    if (host_count() == 1)
        return claim->local.lease != NULL && elastic_is_settled(&claim->local, want, sticky);
    return clock_coarse_ns() < last_request->until_ns &&
           last_request->epoch == coordinator_epoch() && (sticky || !last_request->sticky) &&
           last_request->want != NULL &&
           (constraint_equal(last_request->want, want) ||
            (sticky && cannot_shrink_to(&claim->coordinator, want)));
}

void negotiate_record(struct claim *claim, bool committed)
{
    struct last_request *last_request = &claim->coordinator.last_request;
    if (committed && last_request->want != NULL) {
        last_request->epoch = coordinator_epoch();
        last_request->until_ns = clock_coarse_ns() + OFFER_VALID_NS;
    } else {
        claim_constraint_free(last_request->want);
        *last_request = (struct last_request){0};
    }
}

static bool must_stay(const struct claim *claim, const struct change_request *request,
                      unsigned index)
{
    /* A paused claim has no core on which to drain a place. */
    const bool paused =
        !local_claim_spans_hosts(&claim->local) && atomic_load(&claim->local.cores) == 0;
    const struct ancestry *ancestry = &request->requester->ancestry;
    return request->sticky || paused || index == 0 || ancestry->overflowed ||
           ancestry_has(ancestry, claim->coordinator.places.shares[index].place.id);
}

/* Into the coordinator's scratch. */
static struct place_list list_kept(struct claim *claim, const struct change_request *request)
{
    struct place_list kept = {.shares = claim->coordinator.sorted};
    for (unsigned i = 0; i < claim->coordinator.places.count; i++)
        if (must_stay(claim, request, i))
            kept.shares[kept.count++] = claim->coordinator.places.shares[i];
    return kept;
}

static unsigned favorite_core(const struct change_request *request, unsigned host)
{
    return request->requester != NULL && request->requester->host == host ? request->requester->core
                                                                          : NO_CORE;
}

static claim_status take_own_offer(struct claim *claim, claim_status status)
{
    struct offer *offer = &claim->coordinator.change.offer;
    if (status == CLAIM_OK) {
        host_claim_add_to(claim, offer);
        offer->alternative = claim->host_claim.grant->alternative;
        offer->elasticity = claim->host_claim.demand.elasticity;
    }
    return status;
}

claim_status negotiate_with_lease(struct claim *claim, const claim_constraint *want,
                                  struct lease *lease)
{
    coordinator_begin(claim);
    return take_own_offer(claim, host_claim_open(claim, want, lease));
}

static int64_t stated_wait(const claim_constraint *want)
{
    int64_t longest = WAIT_UNSTATED;
    for (unsigned i = 0; i < constraint_alternatives(want); i++)
        if (constraint_demand(want, i).wait_ns > longest)
            longest = constraint_demand(want, i).wait_ns;
    return longest;
}

bool negotiate_may_block(const struct change_request *request)
{
    return host_count() == 1 &&
           (request->requester->core == NO_CORE || stated_wait(request->want) > 0);
}

static claim_status negotiate_alone(struct claim *claim, const struct change_request *request)
{
    coordinator_begin(claim);
    if (claim->coordinator.places.count != atomic_load(&claim->local.place_count))
        return FAIL(CLAIM_INVALID, "the claim has places on other hosts, and claim_main has ended");
    const struct place_list kept = list_kept(claim, request);
    const struct request_terms terms = {request->sticky, favorite_core(request, 0), kept.count,
                                        kept.shares};
    return take_own_offer(claim, host_claim_request(claim, request->want, &terms));
}

/* One alternative, as the hosts answer it in turn. */
struct offer_totals {
    struct demand demand;
    unsigned assured_cores;               /* that count toward the minimum */
    unsigned usable_cores, usable_places; /* if nothing else were running */
    unsigned kept_to_come;
    struct waiting_round *queue; /* or NULL */
};

static unsigned less(unsigned value, unsigned by)
{
    return value > by ? value - by : 0;
}

/* Cores that add no speed-up are taken only to reach the minimum. */
static unsigned useful_cores(const struct demand *demand, unsigned most)
{
    size_t best = 0;
    for (size_t i = 1; i < demand->curve_count && i < demand->max_cores; i++)
        best = demand->curve[i] > demand->curve[best] ? i : best;
    unsigned useful = demand->curve != NULL ? (unsigned)best + 1 : demand->max_cores;
    useful = useful < most ? useful : most;
    useful = useful > demand->min_cores ? useful : demand->min_cores;
    return useful > demand->min_places ? useful : demand->min_places;
}

static void fill_in(struct offer_request *query, const struct offer_totals *totals,
                    const struct offer *offer)
{
    const struct demand *whole = &totals->demand;
    query->demand = *whole;
    query->demand.min_cores = less(whole->min_cores, totals->assured_cores);
    query->demand.max_cores = less(whole->max_cores, offer->cores);
    query->demand.min_places = less(whole->min_places, offer->places.count);
    query->demand.max_places =
        less(less(whole->max_places, offer->places.count), totals->kept_to_come);
    query->kept_later = totals->kept_to_come;
    query->cores_before = offer->cores;
    if (whole->curve != NULL)
        memcpy(offer_request_curve(query), whole->curve, whole->curve_count * sizeof *whole->curve);
}

static void add_answer(struct offer *offer, struct offer_totals *totals,
                       const struct offer_request *query)
{
    const struct offer *own = &query->offer;
    memcpy(offer->places.shares + offer->places.count, query->shares,
           own->places.count * sizeof *query->shares);
    offer->places.count += own->places.count;
    offer->cores += own->cores;
    offer->new_cores += own->new_cores;
    offer->lost_cores += own->lost_cores;
    offer->has_no_cores |= own->has_no_cores;
    totals->assured_cores += query->assured_cores;
    totals->usable_cores += query->usable_cores;
    totals->usable_places += query->usable_places;
}

static bool has_host_claim(const struct claim *claim, unsigned host)
{
    for (unsigned i = 0; i < claim->coordinator.places.count; i++)
        if (handle_host(claim->coordinator.places.shares[i].place.id) == host)
            return true;
    return false;
}

/* An even part of what is lacking. As some hosts may have nothing to give, other rounds ask for
 * more. */
static unsigned part_of_minimum(const struct demand *lacking, unsigned hosts_left, unsigned round)
{
    const uint64_t cores =
        lacking->min_cores > lacking->min_places ? lacking->min_cores : lacking->min_places;
    const uint64_t part = ((cores << round % 3) + hosts_left - 1) / hosts_left;
    return (unsigned)(part < cores ? part : cores);
}

static claim_status send_request(unsigned host, struct offer_request *query,
                                 struct waiting_round *queue, bool holds_offers)
{
    const int64_t now = queue != NULL ? clock_now_ns() : 0;
    if (queue == NULL || queue->vain_waits == MOST_VAIN_WAITS || now >= queue->deadline_ns)
        return host_call(host, offer_request_answer, query, offer_request_size(query));
    const int64_t left = queue->deadline_ns - now;
    query->queue_ns = left < QUEUE_FOR_NS ? left : QUEUE_FOR_NS;
    query->queue_cores = part_of_minimum(&query->demand, host_count() - host, queue->round);
    const claim_status status =
        host_run(host, offer_request_answer, query, offer_request_size(query));
    if (holds_offers) {
        queue->idle_ns += clock_now_ns() - now;
        queue->vain_waits += query->queued_in_vain;
    }
    return status;
}

static claim_status ask_host(struct claim *claim, const struct change_request *request,
                             unsigned host, struct offer_totals *totals,
                             struct offer_request *query)
{
    struct offer *offer = &claim->coordinator.change.offer;
    const struct place_list kept = list_kept(claim, request);
    *query = (struct offer_request){.claim_id = claim->coordinator.id,
                                    .sticky = request->sticky,
                                    .favorite_core = favorite_core(request, host),
                                    .share_capacity = job_most_tiles()};
    for (unsigned i = 0; i < kept.count; i++)
        if (handle_host(kept.shares[i].place.id) == host)
            query->shares[query->kept_count++] = kept.shares[i];
    totals->kept_to_come -= query->kept_count;
    fill_in(query, totals, offer);
    const struct demand *lacking = &query->demand;
    _Atomic int64_t *full_until = coordinator_full_until(host, lacking->elasticity == BACKGROUND);
    const bool is_skipped = lacking->min_cores == 0 && lacking->min_places == 0 &&
                            clock_coarse_ns() < atomic_load(full_until);
    if ((is_skipped || !offer_request_has_room(query)) && !has_host_claim(claim, host))
        return CLAIM_OK;
    /* A background claim that finds no core anywhere is paused at the first host. */
    query->takes_no_cores = host == 0 && totals->demand.elasticity == BACKGROUND &&
                            claim->coordinator.places.count == 0;
    const claim_status status = send_request(host, query, totals->queue, offer->new_cores > 0);
    if (status != CLAIM_OK)
        return status;
    add_answer(offer, totals, query);
    if (query->offer.places.count > 0)
        coordinator_add_host(claim, host);
    else if (offer_request_has_room(query) && lacking->kind == CLAIM_ANY_KIND &&
             lacking->memory_per_core == 0)
        atomic_store(full_until, clock_coarse_ns() + FULL_FOR_NS);
    if (host == 0 && request->home_here && offer->places.count == 0)
        return FAIL(CLAIM_NOT_ENOUGH_RESOURCES,
                    "rank 0 runs the app, and its host has no free core");
    return CLAIM_OK;
}

static claim_status judge(const struct offer *offer, const struct offer_totals *totals,
                          bool *possible)
{
    const struct demand *demand = &totals->demand;
    const bool fits =
        totals->usable_cores >= demand->min_cores && totals->usable_places >= demand->min_places;
    if ((demand->elasticity == BACKGROUND && offer->places.count > 0 && fits) ||
        (totals->assured_cores >= demand->min_cores && offer->places.count >= demand->min_places))
        return CLAIM_OK;
    *possible |= fits;
    return FAIL(CLAIM_NOT_ENOUGH_RESOURCES,
                "the claim needs %u cores in %u or more places, and the job's %u ranks %s %u in %u",
                demand->min_cores, demand->min_places, host_count(),
                fits ? "can now offer" : "could at most offer",
                fits ? totals->assured_cores : totals->usable_cores,
                fits ? offer->places.count : totals->usable_places);
}

static claim_status try_alternative(struct claim *claim, const struct change_request *request,
                                    unsigned index, struct waiting_round *queue, bool *possible)
{
    coordinator_begin(claim);
    struct offer_totals totals = {.demand = constraint_demand(request->want, index),
                                  .kept_to_come = list_kept(claim, request).count,
                                  .queue = queue};
    totals.demand.max_cores = useful_cores(&totals.demand, request->most_cores);
    struct offer_request *query =
        malloc(offer_request_bytes(job_most_tiles(), totals.demand.curve_count));
    claim_status status = query != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a request");
    for (unsigned host = 0; status == CLAIM_OK && host < host_count(); host++)
        status = ask_host(claim, request, host, &totals, query);
    free(query);

    struct offer *offer = &claim->coordinator.change.offer;
    offer->alternative = index;
    offer->elasticity = totals.demand.elasticity;
    *possible |= status == CLAIM_NOT_ENOUGH_RESOURCES && totals.usable_cores > 0;
    if (status == CLAIM_OK)
        status = judge(offer, &totals, possible);
    if (status != CLAIM_OK)
        coordinator_send_step(claim, STEP_DECLINE);
    return status;
}

static void pause_before_retry(void)
{
    struct worker *self = this_worker;
    const bool aside = worker_step_aside(self);
    usleep((useconds_t)(1000 + (clock_now_ns() ^ getpid()) % (RETRY_WITHIN_NS / 1000)));
    if (aside)
        worker_take_slot(self);
}

/* Sets `hopeful` to the first alternative that waiting could help, if any. */
static claim_status try_alternatives(struct claim *claim, const struct change_request *request,
                                     unsigned *hopeful)
{
    claim_status status = CLAIM_NOT_ENOUGH_RESOURCES;
    for (unsigned i = 0;
         status == CLAIM_NOT_ENOUGH_RESOURCES && i < constraint_alternatives(request->want); i++) {
        bool possible = false;
        status = try_alternative(claim, request, i, NULL, &possible);
        if (possible && i < *hopeful)
            *hopeful = i;
    }
    return status;
}

static int64_t deadline_of(const struct change_request *request, int64_t began)
{
    const int64_t wait = stated_wait(request->want);
    if (wait == WAIT_UNSTATED)
        return request->waits ? INT64_MAX : began;
    return wait < INT64_MAX - began ? began + wait : INT64_MAX;
}

/* Every round ends, and then drops all offers, so two jobs cannot keep what the other waits for. */
static claim_status negotiate_across_hosts(struct claim *claim,
                                           const struct change_request *request)
{
    const int64_t began = clock_now_ns();
    const int64_t deadline = deadline_of(request, began);
    int64_t next_queue = began + QUEUE_AFTER_NS;
    unsigned rounds = 0;
    for (bool has_printed = false;; pause_before_retry()) {
        unsigned hopeful = UINT_MAX;
        claim_status status = try_alternatives(claim, request, &hopeful);
        if (status != CLAIM_NOT_ENOUGH_RESOURCES || hopeful == UINT_MAX ||
            clock_now_ns() >= deadline)
            return status;
        if (is_interrupted())
            return FAIL_INTERRUPTED("the wait for cores");
        if (clock_now_ns() >= next_queue) {
            struct waiting_round queue = {.round = rounds++, .deadline_ns = deadline};
            status = try_alternative(claim, request, hopeful, &queue, &(bool){false});
            if (status != CLAIM_NOT_ENOUGH_RESOURCES)
                return status;
            next_queue = clock_now_ns() + REST_PER_IDLE_TIME * queue.idle_ns;
        }
        if (!has_printed && clock_now_ns() - began > WAIT_MESSAGE_NS && request->waits) {
            (void)fprintf(stderr, "%s: waiting: %s\n", program_invocation_short_name,
                          claim_error());
            has_printed = true;
        }
    }
}

claim_status negotiate(struct claim *claim, const struct change_request *request)
{
    if (host_count() == 1)
        return negotiate_alone(claim, request);
    negotiate_record(claim, false);
    const claim_status status = negotiate_across_hosts(claim, request);
    if (status == CLAIM_OK && request->most_cores == CLAIM_ALL)
        claim->coordinator.last_request = (struct last_request){
            .want = claim_constraint_copy(request->want), .sticky = request->sticky};
    return status;
}
