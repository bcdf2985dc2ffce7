/* What a host is asked depends on what the earlier ones have offered. So that they can still be
 * asked at once, their offers are first guessed. Answers are then taken in the order of the hosts,
 * and one to a question that a wrong guess has spoilt is replaced by asking again. */
#include "claims/gather.h"

#include "base/error.h"
#include "base/timing.h"
#include "claims/news.h"
#include "claims/offer_request.h"
#include "net/call.h"
#include "net/job.h"
#include "os-shim/sleep.h"

#include <stdlib.h>

/* The offers of earlier hosts lie idle while we wait in a queue. So a round ends after a few waits
 * that bring nothing. */
enum { MOST_VAIN_WAITS = 2 };

/* What each host said last, to any claim. */
static struct last_answer {
    /* One more than its count of news when it had nothing; for others, and for background claims.
     */
    _Atomic uint64_t full_at[2];
    _Atomic unsigned cores, places; /* that it is expected to give at most; 0 if not known */
} last_answers[MOST_HOSTS];

/* One alternative, as the hosts answer it in turn. */
struct offer_totals {
    const struct change_request *request;
    struct demand demand;
    struct place_list kept;
    unsigned assured_cores;               /* that count toward the minimum */
    unsigned usable_cores, usable_places; /* if nothing else were running */
    unsigned kept_to_come;
    struct waiting_round *queue; /* or NULL */
    bool gives_way, has_given_way;
    char constraint[JOB_CONSTRAINT_CAPACITY];
};

/* The answers to guessed questions. */
struct early_answers {
    unsigned count, taken;
    unsigned *hosts;
    size_t size; /* of a request */
    char *requests;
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
    totals->has_given_way |= query->has_given_way;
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
    query->queue_ns = left < SLOW_POLL_NS ? left : SLOW_POLL_NS;
    query->queue_cores = part_of_minimum(&query->demand, host_count() - host, queue->round);
    const claim_status status =
        host_run(host, offer_request_answer, query, offer_request_size(query));
    if (holds_offers) {
        queue->idle_ns += clock_now_ns() - now;
        queue->vain_waits += query->queued_in_vain;
    }
    return status;
}

/* False if there is no need to ask. */
static bool write_question(const struct claim *claim, unsigned host, struct offer_totals *totals,
                           const struct offer *offer, struct offer_request *query)
{
    const struct change_request *request = totals->request;
    *query = (struct offer_request){.claim_id = claim->coordinator.id,
                                    .sticky = request->sticky,
                                    .gives_way = totals->gives_way,
                                    .has_alternatives = constraint_alternatives(request->want) > 1,
                                    .favorite_core = request_favorite_core(request, host),
                                    .share_capacity = job_most_tiles(),
                                    .news_before = news_count_from(host)};
    memcpy(query->constraint, totals->constraint, sizeof query->constraint);
    for (unsigned i = 0; i < totals->kept.count; i++)
        if (handle_host(totals->kept.shares[i].place.id) == host)
            query->shares[query->kept_count++] = totals->kept.shares[i];
    query->may_leave = request->requester != NULL && !request->sticky && query->kept_count == 0;
    totals->kept_to_come -= query->kept_count;
    fill_in(query, totals, offer);
    /* A background claim that finds no core anywhere is paused at the first host. */
    query->takes_no_cores = host == 0 && totals->demand.elasticity == BACKGROUND &&
                            claim->coordinator.places.count == 0;
    const struct demand *lacking = &query->demand;
    const bool is_skipped =
        lacking->min_cores == 0 && lacking->min_places == 0 &&
        atomic_load(&last_answers[host].full_at[lacking->elasticity == BACKGROUND]) ==
            (uint64_t)query->news_before + 1;
    return (!is_skipped && offer_request_has_room(query)) || has_host_claim(claim, host);
}

static void remember(unsigned host, const struct offer_request *query)
{
    struct last_answer *last = &last_answers[host];
    const struct demand *asked = &query->demand;
    const struct offer *offer = &query->offer;
    const bool was_limited = offer->cores < less(asked->max_cores, query->kept_later);
    atomic_store(&last->cores, was_limited ? offer->cores : query->usable_cores);
    atomic_store(&last->places, was_limited ? offer->places.count : query->usable_places);
    if (offer->places.count == 0 && offer_request_has_room(query) && !query->has_given_way &&
        asked->kind == CLAIM_ANY_KIND && asked->memory_per_core == 0)
        atomic_store(&last->full_at[asked->elasticity == BACKGROUND],
                     (uint64_t)query->news_before + 1);
}

/* A host that has not been heard of is taken to be like host 0. */
static void guess_answer(unsigned host, const struct offer_request *query,
                         struct offer_totals *totals, struct offer *offer)
{
    const struct last_answer *last =
        &last_answers[atomic_load(&last_answers[host].cores) > 0 ? host : 0];
    const struct demand *asked = &query->demand;
    const unsigned most =
        smaller(atomic_load(&last->cores), less(asked->max_cores, query->kept_later));
    const unsigned cores = larger(most, query->kept_count);
    const unsigned places = smaller(atomic_load(&last->places), asked->max_places);
    offer->cores += cores;
    offer->places.count += larger(smaller(places, cores), query->kept_count);
    totals->assured_cores +=
        asked->elasticity == PLAIN ? cores : smaller(cores, larger(asked->min_cores, 1));
}

static struct offer_request *early_request(const struct early_answers *early, unsigned index)
{
    return (struct offer_request *)(early->requests + index * early->size);
}

/* A failure is met again, and reported, when that host's turn comes. */
static claim_status answer_early(void *arg)
{
    struct offer_request *query = arg;
    query->is_answered = offer_request_answer(query) == CLAIM_OK;
    return CLAIM_OK;
}

/* Host 0 has answered. `totals` is a copy. Without memory the hosts are asked one by one. */
static void ask_early(struct claim *claim, struct offer_totals totals, struct early_answers *early)
{
    early->hosts = malloc(host_count() * sizeof *early->hosts);
    early->requests = calloc(host_count(), early->size);
    if (early->hosts == NULL || early->requests == NULL)
        return;
    struct offer offer = claim->coordinator.change.offer;
    for (unsigned host = 1; host < host_count(); host++) {
        struct offer_request *query = early_request(early, early->count);
        if (!write_question(claim, host, &totals, &offer, query))
            continue;
        guess_answer(host, query, &totals, &offer);
        early->hosts[early->count++] = host;
        coordinator_add_host(claim, host);
    }
    (void)host_gather(early->hosts, early->count, answer_early, early->requests, early->size);
}

static claim_status ask_host(struct claim *claim, unsigned host, struct offer_totals *totals,
                             struct early_answers *early, struct offer_request *query)
{
    struct offer *offer = &claim->coordinator.change.offer;
    const bool was_asked = early->taken < early->count && early->hosts[early->taken] == host;
    const struct offer_request *answer = was_asked ? early_request(early, early->taken++) : NULL;
    if (!write_question(claim, host, totals, offer, query) && !was_asked)
        return CLAIM_OK;
    if (answer == NULL || !answer->is_answered || !offer_request_is_alike(answer, query)) {
        const claim_status status = send_request(host, query, totals->queue, offer->new_cores > 0);
        if (status != CLAIM_OK)
            return status;
        answer = query;
    }
    add_answer(offer, totals, answer);
    remember(host, answer);
    if (answer->offer.places.count > 0)
        coordinator_add_host(claim, host);
    if (host == 0 && totals->request->home_here && offer->places.count == 0)
        return FAIL(CLAIM_NOT_ENOUGH_RESOURCES,
                    "rank 0 runs the app, and its host has no free core");
    return CLAIM_OK;
}

static claim_status ask_hosts(struct claim *claim, struct offer_totals *totals)
{
    const size_t align = _Alignof(max_align_t);
    const size_t bytes = offer_request_bytes(job_most_tiles(), totals->demand.curve_count);
    struct early_answers early = {.size = (bytes + align - 1) / align * align};
    struct offer_request *query = malloc(early.size);
    claim_status status = query != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a request");
    for (unsigned host = 0; status == CLAIM_OK && host < host_count(); host++) {
        if (host == 1 && host_count() > 2 && totals->queue == NULL)
            ask_early(claim, *totals, &early);
        status = ask_host(claim, host, totals, &early, query);
    }
    free(query);
    free(early.hosts);
    free(early.requests);
    return status;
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

/* `totals` is a copy, with nothing added yet. */
static claim_status try_round(struct claim *claim, unsigned alternative, struct offer_totals totals,
                              bool *possible, bool *has_given_way)
{
    coordinator_begin(claim);
    claim_status status = ask_hosts(claim, &totals);
    struct offer *offer = &claim->coordinator.change.offer;
    offer->alternative = alternative;
    offer->elasticity = totals.demand.elasticity;
    *has_given_way = totals.has_given_way;
    *possible |= status == CLAIM_NOT_ENOUGH_RESOURCES && totals.usable_cores > 0;
    if (status == CLAIM_OK)
        status = judge(offer, &totals, possible);
    if (status != CLAIM_OK)
        coordinator_send_step(claim, STEP_DECLINE);
    return status;
}

claim_status gather_offers(struct claim *claim, const struct change_request *request,
                           unsigned alternative, struct waiting_round *queue, bool *possible)
{
    struct offer_totals totals = {.request = request,
                                  .demand = constraint_demand(request->want, alternative),
                                  .kept = request_kept_places(claim, request),
                                  .queue = queue,
                                  .gives_way = queue == NULL};
    totals.kept_to_come = totals.kept.count;
    totals.demand.max_cores = useful_cores(&totals.demand, request->most_cores);
    const size_t room = sizeof totals.constraint;
    if (claim_constraint_print(request->want, totals.constraint, room) >= room)
        memcpy(totals.constraint + room - sizeof "...", "...", sizeof "...");
    bool has_given_way = false;
    const claim_status status = try_round(claim, alternative, totals, possible, &has_given_way);
    if (status != CLAIM_NOT_ENOUGH_RESOURCES || !has_given_way)
        return status;
    totals.gives_way = false; /* the claim's own minimum comes before a newcomer */
    return try_round(claim, alternative, totals, possible, &has_given_way);
}
