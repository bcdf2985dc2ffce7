#include "claims/negotiate.h"

#include "base/error.h"
#include "claims/offer_request.h"
#include "net/call.h"
#include "net/job.h"
#include "os-shim/sleep.h"
#include "runtime/place/elastic.h"
#include "runtime/schedule/yield.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Other hosts do not tell us when their managers would decide differently, so we ask this often. */
enum { STANDS_FOR_NS = 100000000 };

/* Each question wakes a host's rank. One that had no core is left alone so long, unless a minimum
 * needs it. */
enum { FULL_FOR_NS = 1000000000 };

/* Retries are spread over this, so that two jobs that want the same hosts fall out of step. */
enum { RETRY_WITHIN_US = 40000, SAY_SO_AFTER_NS = 1000000000 };

/* A request that waits stands in a host's line for this long, in which another job across hosts
 * looks at its managers twice. */
enum { QUEUE_FOR_NS = 250000000, QUEUE_AFTER_NS = 50000000 };

/* The offers of earlier hosts lie idle while we stand in line. So a round ends soon if that is in
 * vain, and most of the time passes with no offer held. */
enum { MOST_VAIN_WAITS = 2, REST_PER_IDLE_TIME = 3 };

/* A round in which each host waits for its part of the minimum. */
struct queue {
    unsigned round, vain_waits;
    int64_t deadline_ns, idle_ns;
};

/* With one core at each place, as with a rank for each core, a sticky request has none to give up.
 * So one that asks for no more, on the standing terms, need not go to any host. */
static bool cannot_shrink_to(const struct trunk *trunk, const claim_constraint *want)
{
    if (trunk->cores != trunk->roll.count || constraint_alternatives(want) > 1 ||
        trunk->alternative > 0 || trunk->elasticity != PLAIN)
        return false;
    const struct demand now = constraint_demand(trunk->standing.want, 0);
    const struct demand next = constraint_demand(want, 0);
    return next.max_cores <= trunk->cores && next.min_places <= trunk->roll.count &&
           next.elasticity == PLAIN && next.kind == now.kind &&
           next.memory_per_core == now.memory_per_core;
}

bool negotiate_is_settled(struct claim *claim, const claim_constraint *want, bool sticky)
{
    const struct standing *standing = &claim->trunk.standing;
    if (host_count() == 1)
        return claim->group.lease != NULL && elastic_is_settled(&claim->group, want, sticky);
    return clock_coarse_ns() < standing->until_ns && standing->epoch == trunk_epoch() &&
           (sticky || !standing->sticky) && standing->want != NULL &&
           (constraint_equal(standing->want, want) ||
            (sticky && cannot_shrink_to(&claim->trunk, want)));
}

void negotiate_record(struct claim *claim, bool stands)
{
    struct standing *standing = &claim->trunk.standing;
    if (stands && standing->want != NULL) {
        standing->epoch = trunk_epoch();
        standing->until_ns = clock_coarse_ns() + STANDS_FOR_NS;
    } else {
        claim_constraint_free(standing->want);
        *standing = (struct standing){0};
    }
}

static bool must_stay(const struct claim *claim, const struct wish *wish, unsigned index)
{
    /* A paused claim has no core on which to drain a place. */
    const bool paused = !group_spans_hosts(&claim->group) && atomic_load(&claim->group.cores) == 0;
    const struct ancestry *ancestry = &wish->requester->ancestry;
    return wish->sticky || paused || index == 0 || ancestry->overflowed ||
           ancestry_has(ancestry, claim->trunk.roll.shares[index].place.id);
}

/* Into the trunk's scratch. */
static struct roll list_kept(struct claim *claim, const struct wish *wish)
{
    struct roll kept = {.shares = claim->trunk.sorted};
    for (unsigned i = 0; i < claim->trunk.roll.count; i++)
        if (must_stay(claim, wish, i))
            kept.shares[kept.count++] = claim->trunk.roll.shares[i];
    return kept;
}

static unsigned favorite_core(const struct wish *wish, unsigned host)
{
    return wish->requester != NULL && wish->requester->host == host ? wish->requester->core
                                                                    : NO_CORE;
}

static claim_status take_own_offer(struct claim *claim, claim_status status)
{
    struct offer *offer = &claim->trunk.change.offer;
    if (status == CLAIM_OK) {
        branch_add_to(claim, offer);
        offer->alternative = claim->branch.grant->alternative;
        offer->elasticity = claim->branch.demand.elasticity;
    }
    return status;
}

claim_status negotiate_with_lease(struct claim *claim, const claim_constraint *want,
                                  struct lease *lease)
{
    trunk_begin(claim);
    return take_own_offer(claim, branch_open(claim, want, lease));
}

static int64_t stated_wait(const claim_constraint *want)
{
    int64_t longest = WAIT_UNSTATED;
    for (unsigned i = 0; i < constraint_alternatives(want); i++)
        if (constraint_demand(want, i).wait_ns > longest)
            longest = constraint_demand(want, i).wait_ns;
    return longest;
}

bool negotiate_may_block(const struct wish *wish)
{
    return host_count() == 1 && (wish->requester->core == NO_CORE || stated_wait(wish->want) > 0);
}

static claim_status negotiate_alone(struct claim *claim, const struct wish *wish)
{
    trunk_begin(claim);
    if (claim->trunk.roll.count != atomic_load(&claim->group.place_count))
        return FAIL(CLAIM_INVALID, "the claim has places on other hosts, and claim_main has ended");
    const struct roll kept = list_kept(claim, wish);
    const struct terms terms = {wish->sticky, favorite_core(wish, 0), kept.count, kept.shares};
    return take_own_offer(claim, branch_request(claim, wish->want, &terms));
}

/* One alternative, as the hosts answer it in turn. */
struct tally {
    struct demand demand;
    unsigned assured_cores;               /* that count toward the minimum */
    unsigned usable_cores, usable_places; /* if nothing else were running */
    unsigned kept_to_come;
    struct queue *queue; /* or NULL */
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

static void fill_in(struct tender *tender, const struct tally *tally, const struct offer *offer)
{
    const struct demand *whole = &tally->demand;
    tender->demand = *whole;
    tender->demand.min_cores = less(whole->min_cores, tally->assured_cores);
    tender->demand.max_cores = less(whole->max_cores, offer->cores);
    tender->demand.min_places = less(whole->min_places, offer->roll.count);
    tender->demand.max_places =
        less(less(whole->max_places, offer->roll.count), tally->kept_to_come);
    tender->kept_later = tally->kept_to_come;
    tender->cores_before = offer->cores;
    if (whole->curve != NULL)
        memcpy(tender_curve(tender), whole->curve, whole->curve_count * sizeof *whole->curve);
}

static void add_answer(struct offer *offer, struct tally *tally, const struct tender *tender)
{
    const struct offer *own = &tender->offer;
    memcpy(offer->roll.shares + offer->roll.count, tender->shares,
           own->roll.count * sizeof *tender->shares);
    offer->roll.count += own->roll.count;
    offer->cores += own->cores;
    offer->new_cores += own->new_cores;
    offer->lost_cores += own->lost_cores;
    offer->stalled |= own->stalled;
    tally->assured_cores += tender->assured_cores;
    tally->usable_cores += tender->usable_cores;
    tally->usable_places += tender->usable_places;
}

static bool has_branch(const struct claim *claim, unsigned host)
{
    for (unsigned i = 0; i < claim->trunk.roll.count; i++)
        if (handle_host(claim->trunk.roll.shares[i].place.id) == host)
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

static claim_status send_tender(unsigned host, struct tender *tender, struct queue *queue,
                                bool holds_offers)
{
    const int64_t now = queue != NULL ? clock_now_ns() : 0;
    if (queue == NULL || queue->vain_waits == MOST_VAIN_WAITS || now >= queue->deadline_ns)
        return host_call(host, tender_answer, tender, tender_size(tender));
    const int64_t left = queue->deadline_ns - now;
    tender->queue_ns = left < QUEUE_FOR_NS ? left : QUEUE_FOR_NS;
    tender->queue_cores = part_of_minimum(&tender->demand, host_count() - host, queue->round);
    const claim_status status = host_run(host, tender_answer, tender, tender_size(tender));
    if (holds_offers) {
        queue->idle_ns += clock_now_ns() - now;
        queue->vain_waits += tender->queued_in_vain;
    }
    return status;
}

static claim_status ask_host(struct claim *claim, const struct wish *wish, unsigned host,
                             struct tally *tally, struct tender *tender)
{
    struct offer *offer = &claim->trunk.change.offer;
    const struct roll kept = list_kept(claim, wish);
    *tender = (struct tender){.claim_id = claim->trunk.id,
                              .sticky = wish->sticky,
                              .favorite_core = favorite_core(wish, host),
                              .share_capacity = job_most_tiles()};
    for (unsigned i = 0; i < kept.count; i++)
        if (handle_host(kept.shares[i].place.id) == host)
            tender->shares[tender->kept_count++] = kept.shares[i];
    tally->kept_to_come -= tender->kept_count;
    fill_in(tender, tally, offer);
    const struct demand *lacking = &tender->demand;
    _Atomic int64_t *full_until = trunk_full_until(host, lacking->elasticity == BACKGROUND);
    const bool is_spared = lacking->min_cores == 0 && lacking->min_places == 0 &&
                           clock_coarse_ns() < atomic_load(full_until);
    if ((is_spared || !tender_has_room(tender)) && !has_branch(claim, host))
        return CLAIM_OK;
    /* A background claim that finds no core anywhere is paused at the first host. */
    tender->takes_no_cores =
        host == 0 && tally->demand.elasticity == BACKGROUND && claim->trunk.roll.count == 0;
    const claim_status status = send_tender(host, tender, tally->queue, offer->new_cores > 0);
    if (status != CLAIM_OK)
        return status;
    add_answer(offer, tally, tender);
    if (tender->offer.roll.count > 0)
        trunk_add_host(claim, host);
    else if (tender_has_room(tender) && lacking->kind == CLAIM_ANY_KIND &&
             lacking->memory_per_core == 0)
        atomic_store(full_until, clock_coarse_ns() + FULL_FOR_NS);
    if (host == 0 && wish->home_here && offer->roll.count == 0)
        return FAIL(CLAIM_NOT_ENOUGH_RESOURCES,
                    "rank 0 runs the app, and its host has no free core");
    return CLAIM_OK;
}

static claim_status judge(const struct offer *offer, const struct tally *tally, bool *possible)
{
    const struct demand *demand = &tally->demand;
    const bool fits =
        tally->usable_cores >= demand->min_cores && tally->usable_places >= demand->min_places;
    if ((demand->elasticity == BACKGROUND && offer->roll.count > 0 && fits) ||
        (tally->assured_cores >= demand->min_cores && offer->roll.count >= demand->min_places))
        return CLAIM_OK;
    *possible |= fits;
    return FAIL(CLAIM_NOT_ENOUGH_RESOURCES,
                "the claim needs %u cores in %u or more places, and the job's %u ranks %s %u in %u",
                demand->min_cores, demand->min_places, host_count(),
                fits ? "can now offer" : "could at most offer",
                fits ? tally->assured_cores : tally->usable_cores,
                fits ? offer->roll.count : tally->usable_places);
}

static claim_status try_alternative(struct claim *claim, const struct wish *wish, unsigned index,
                                    struct queue *queue, bool *possible)
{
    trunk_begin(claim);
    struct tally tally = {.demand = constraint_demand(wish->want, index),
                          .kept_to_come = list_kept(claim, wish).count,
                          .queue = queue};
    tally.demand.max_cores = useful_cores(&tally.demand, wish->most_cores);
    struct tender *tender = malloc(tender_bytes(job_most_tiles(), tally.demand.curve_count));
    claim_status status = tender != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a request");
    for (unsigned host = 0; status == CLAIM_OK && host < host_count(); host++)
        status = ask_host(claim, wish, host, &tally, tender);
    free(tender);

    struct offer *offer = &claim->trunk.change.offer;
    offer->alternative = index;
    offer->elasticity = tally.demand.elasticity;
    *possible |= status == CLAIM_NOT_ENOUGH_RESOURCES && tally.usable_cores > 0;
    if (status == CLAIM_OK)
        status = judge(offer, &tally, possible);
    if (status != CLAIM_OK)
        trunk_tell(claim, STEP_DECLINE);
    return status;
}

static void pause_before_retry(void)
{
    struct worker *self = this_worker;
    const bool aside = schedule_step_aside(self);
    usleep((useconds_t)(1000 + (clock_now_ns() ^ getpid()) % RETRY_WITHIN_US));
    if (aside)
        schedule_take_seat(self);
}

/* Says which is the first that waiting could help, if any. */
static claim_status try_alternatives(struct claim *claim, const struct wish *wish,
                                     unsigned *hopeful)
{
    claim_status status = CLAIM_NOT_ENOUGH_RESOURCES;
    for (unsigned i = 0;
         status == CLAIM_NOT_ENOUGH_RESOURCES && i < constraint_alternatives(wish->want); i++) {
        bool possible = false;
        status = try_alternative(claim, wish, i, NULL, &possible);
        if (possible && i < *hopeful)
            *hopeful = i;
    }
    return status;
}

static int64_t deadline_of(const struct wish *wish, int64_t began)
{
    const int64_t wait = stated_wait(wish->want);
    if (wait == WAIT_UNSTATED)
        return wish->waits_in_line ? INT64_MAX : began;
    return wait < INT64_MAX - began ? began + wait : INT64_MAX;
}

/* Every round ends, and then drops all offers, so two jobs cannot keep what the other waits for. */
static claim_status negotiate_across_hosts(struct claim *claim, const struct wish *wish)
{
    const int64_t began = clock_now_ns();
    const int64_t deadline = deadline_of(wish, began);
    int64_t next_queue = began + QUEUE_AFTER_NS;
    unsigned rounds = 0;
    for (bool said_so = false;; pause_before_retry()) {
        unsigned hopeful = UINT_MAX;
        claim_status status = try_alternatives(claim, wish, &hopeful);
        if (status != CLAIM_NOT_ENOUGH_RESOURCES || hopeful == UINT_MAX ||
            clock_now_ns() >= deadline)
            return status;
        if (clock_now_ns() >= next_queue) {
            struct queue queue = {.round = rounds++, .deadline_ns = deadline};
            status = try_alternative(claim, wish, hopeful, &queue, &(bool){false});
            if (status != CLAIM_NOT_ENOUGH_RESOURCES)
                return status;
            next_queue = clock_now_ns() + REST_PER_IDLE_TIME * queue.idle_ns;
        }
        if (!said_so && clock_now_ns() - began > SAY_SO_AFTER_NS && wish->waits_in_line) {
            (void)fprintf(stderr, "%s: waiting: %s\n", program_invocation_short_name,
                          claim_error());
            said_so = true;
        }
    }
}

claim_status negotiate(struct claim *claim, const struct wish *wish)
{
    if (host_count() == 1)
        return negotiate_alone(claim, wish);
    negotiate_record(claim, false);
    const claim_status status = negotiate_across_hosts(claim, wish);
    if (status == CLAIM_OK && wish->most_cores == CLAIM_ALL)
        claim->trunk.standing =
            (struct standing){.want = claim_constraint_copy(wish->want), .sticky = wish->sticky};
    return status;
}
