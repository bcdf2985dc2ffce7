#include "claims/coordinator.h"

#include "claims/announce.h"
#include "claims/news.h"
#include "net/call.h"

#include <stdlib.h>

static _Atomic uint64_t epoch;

uint64_t coordinator_epoch(void)
{
    return atomic_load(&epoch);
}

void coordinator_add_host(struct claim *claim, unsigned host)
{
    struct host_list *list = &claim->coordinator.change.hosts;
    unsigned at = list->count;
    while (at > 0 && list->hosts[at - 1] > host)
        at--;
    if (at > 0 && list->hosts[at - 1] == host)
        return;
    memmove(list->hosts + at + 1, list->hosts + at, (list->count++ - at) * sizeof host);
    list->hosts[at] = host;
}

void coordinator_begin(struct claim *claim)
{
    struct coordinator *coordinator = &claim->coordinator;
    struct change *change = &coordinator->change;
    change->offer = (struct offer){.places.shares = change->offer.places.shares};
    change->arriving.count = change->leaving.count = change->hosts.count = 0;
    coordinator_add_host(claim, 0);
    for (unsigned i = 0; i < coordinator->places.count; i++)
        coordinator_add_host(claim, handle_host(coordinator->places.shares[i].place.id));
}

static int compare_places(const void *left, const void *right)
{
    const uint64_t a = ((const struct place_share *)left)->place.id;
    const uint64_t b = ((const struct place_share *)right)->place.id;
    return (a > b) - (a < b);
}

static struct place_share *find_offered(const struct coordinator *coordinator,
                                        const struct place_share *share)
{
    return bsearch(share, coordinator->sorted, coordinator->change.offer.places.count,
                   sizeof *share, compare_places);
}

/* Arrivals are spread evenly among the places that stay, which puts a single one in the middle:
 * there the fewest elements of a block array change owner. Works from the back, in place. */
static void insert_evenly(struct place_list *coming, const struct place_share *arrivals,
                          unsigned count)
{
    const uint64_t staying = coming->count;
    uint64_t unmoved = staying;
    coming->count += count;
    for (unsigned i = count; i-- > 0;) {
        const uint64_t before = ((i + 1) * staying + count) / (count + 1);
        memmove(coming->shares + before + i + 1, coming->shares + before,
                (unmoved - before) * sizeof *arrivals);
        coming->shares[before + i] = arrivals[i];
        unmoved = before;
    }
}

void coordinator_plan(struct claim *claim)
{
    struct coordinator *coordinator = &claim->coordinator;
    struct change *change = &coordinator->change;
    struct place_list *offered = &change->offer.places;
    memcpy(coordinator->sorted, offered->shares, offered->count * sizeof *offered->shares);
    qsort(coordinator->sorted, offered->count, sizeof *coordinator->sorted, compare_places);

    change->coming.count = 0;
    for (unsigned i = 0; i < coordinator->places.count; i++) {
        struct place_share *share = find_offered(coordinator, &coordinator->places.shares[i]);
        if (share == NULL) {
            change->leaving.ids[change->leaving.count++] = coordinator->places.shares[i].place.id;
            continue;
        }
        change->coming.shares[change->coming.count++] = *share;
        share->cores = 0; /* marks it as no arrival */
    }
    for (unsigned i = 0; i < offered->count; i++) {
        if (find_offered(coordinator, &offered->shares[i])->cores > 0) {
            offered->shares[change->arriving.count] = offered->shares[i];
            change->arriving.ids[change->arriving.count++] = offered->shares[i].place.id;
        }
    }
    insert_evenly(&change->coming, offered->shares, change->arriving.count);
    if (coordinator_places_change(claim))
        announce_order(claim);
}

bool coordinator_places_change(const struct claim *claim)
{
    const struct place_list *now = &claim->coordinator.places;
    const struct place_list *coming = &claim->coordinator.change.coming;
    return coming->count != now->count ||
           memcmp(coming->shares, now->shares, now->count * sizeof *now->shares) != 0;
}

static void append_places(struct change_step *step, const struct place_list *places)
{
    for (unsigned i = 0; i < places->count; i++)
        step->order[step->count++] = places->shares[i].place.id;
}

/* After STEP_ADMIT the hosts have the coming order, but for the places that leave. */
static bool keeps_order(const struct coordinator *coordinator, enum change_step_kind kind)
{
    const struct change *change = &coordinator->change;
    if ((kind != STEP_ADMIT && kind != STEP_KEEP_NEW) || change->leaving.count > 0 ||
        change->coming.count != coordinator->places.count)
        return false;
    for (unsigned i = 0; i < change->coming.count; i++)
        if (change->coming.shares[i].place.id != coordinator->places.shares[i].place.id)
            return false;
    return true;
}

static void send_step(struct claim *claim, enum change_step_kind kind, bool admits_too)
{
    struct coordinator *coordinator = &claim->coordinator;
    const struct change *change = &coordinator->change;
    const struct offer *offer = &change->offer;
    if (kind == STEP_KEEP_NEW) {
        coordinator->cores = offer->cores;
        coordinator->alternative = offer->alternative;
        coordinator->elasticity = offer->elasticity;
    }
    struct change_step *step = coordinator->step;
    *step = (struct change_step){
        kind,
        admits_too,
        !admits_too && keeps_order(coordinator, kind),
        claim,
        coordinator->id,
        coordinator->elasticity != PLAIN,
        coordinator->cores,
        coordinator->alternative,
        0,
    };
    if (kind == STEP_ADMIT)
        step->cores = offer->cores + offer->lost_cores;
    if (kind == STEP_ADMIT && !step->keeps_order) {
        append_places(step, &change->coming);
        for (unsigned i = 0; i < change->leaving.count; i++)
            step->order[step->count++] = change->leaving.ids[i];
    } else if ((kind == STEP_KEEP_NEW || kind == STEP_KEEP_OLD) && !step->keeps_order) {
        append_places(step, &coordinator->places);
    }

    /* A step cannot fail on its host, and a host that cannot be reached ends the job. */
    const struct host_list *hosts = &change->hosts;
    const size_t size = change_step_size(step->count);
    if (hosts->count == 1 || host_count() == 1)
        (void)host_claim_run_step(step);
    else if (kind == STEP_DRAIN)
        (void)host_run_each(hosts->hosts, hosts->count, host_claim_run_step, step, size);
    else
        (void)host_call_each(hosts->hosts, hosts->count, host_claim_run_step, step, size);
    const bool release_cores =
        kind == STEP_RETREAT || (kind == STEP_KEEP_NEW && offer->lost_cores > 0);
    if (release_cores)
        atomic_fetch_add(&epoch, 1);
    if (host_count() > 1 && (release_cores || kind == STEP_DECLINE || kind == STEP_KEEP_OLD))
        for (unsigned i = 0; i < hosts->count; i++)
            news_note_release(hosts->hosts[i]);
}

void coordinator_send_step(struct claim *claim, enum change_step_kind kind)
{
    send_step(claim, kind, false);
}

void coordinator_admit_and_keep(struct claim *claim)
{
    send_step(claim, STEP_KEEP_NEW, true);
}

void coordinator_end_loan(struct claim *claim)
{
    local_claim_borrow(claim->coordinator.borrower, &claim->coordinator.loan, NULL);
    claim->coordinator.borrower = 0;
}

void coordinator_lend_to_caller(struct claim *claim)
{
    const struct place *here = worker_place(this_worker);
    const struct local_claim *borrower = here != NULL ? atomic_load(&here->claim) : NULL;
    const claim_place home = claim->coordinator.places.shares[0].place;
    if (borrower == NULL || borrower == &claim->local ||
        atomic_load(&borrower->elasticity) != BACKGROUND || handle_host(home.id) != host_self())
        return;
    coordinator_end_loan(claim);
    claim->coordinator.borrower = atomic_load(&borrower->id);
    local_claim_borrow(claim->coordinator.borrower, &claim->coordinator.loan, place_find(home));
}
