#include "claims/negotiate.h"

#include "base/interrupt.h"
#include "claims/gather.h"
#include "claims/news.h"
#include "net/host.h"
#include "os-shim/sleep.h"
#include "runtime/place/elastic.h"
#include "runtime/schedule/yield.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The offers of earlier hosts lie idle while we wait in a queue. So most of the time passes with no
 * offer held. */
enum { REST_PER_IDLE_TIME = 3 };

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
    return last_request->is_committed && last_request->news == news_count() &&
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
        last_request->is_committed = true;
    } else {
        claim_constraint_free(last_request->want);
        *last_request = (struct last_request){0};
    }
}

bool negotiate_may_block(const struct change_request *request)
{
    return host_count() == 1 &&
           (request->requester->core == NO_CORE || constraint_wait_ns(request->want) > 0);
}

static claim_status negotiate_alone(struct claim *claim, const struct change_request *request)
{
    coordinator_begin(claim);
    if (claim->coordinator.places.count != atomic_load(&claim->local.place_count))
        return FAIL(CLAIM_INVALID, "the claim has places on other hosts, and claim_main has ended");
    const struct place_list kept = request_kept_places(claim, request);
    const struct request_terms terms = {request->sticky, request_favorite_core(request, 0),
                                        kept.count, kept.shares};
    const claim_status status = request->lease != NULL
                                    ? host_claim_open(claim, request->want, request->lease)
                                    : host_claim_request(claim, request->want, &terms);
    if (status != CLAIM_OK)
        return status;
    struct offer *offer = &claim->coordinator.change.offer;
    host_claim_add_to(claim, offer);
    offer->alternative = claim->host_claim.grant->alternative;
    offer->elasticity = claim->host_claim.demand.elasticity;
    return CLAIM_OK;
}

/* For a random time, so that two jobs that want the same hosts fall out of step. */
static void pause_before_retry(void)
{
    struct worker *self = this_worker;
    const bool aside = worker_step_aside(self);
    sleep_for((clock_now_ns() ^ getpid()) % OVERDUE_NS);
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
        status = gather_offers(claim, request, i, NULL, &possible);
        if (possible && i < *hopeful)
            *hopeful = i;
    }
    return status;
}

static int64_t deadline_of(const struct change_request *request, int64_t began)
{
    const int64_t wait = constraint_wait_ns(request->want);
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
    /* Queueing makes other claims shrink, which a brief shortage should not. */
    int64_t next_queue = began + OVERDUE_NS;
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
            status = gather_offers(claim, request, hopeful, &queue, &(bool){false});
            if (status != CLAIM_NOT_ENOUGH_RESOURCES)
                return status;
            next_queue = clock_now_ns() + REST_PER_IDLE_TIME * queue.idle_ns;
        }
        if (!has_printed && clock_now_ns() - began > REVIEW_NS && request->waits) {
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
    const uint64_t news = news_count(); /* what comes from here on may be missing from the offer */
    const claim_status status = negotiate_across_hosts(claim, request);
    if (status == CLAIM_OK && request->most_cores == CLAIM_ALL)
        claim->coordinator.last_request = (struct last_request){
            .want = claim_constraint_copy(request->want), .sticky = request->sticky, .news = news};
    return status;
}
