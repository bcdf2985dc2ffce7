#include "claims/coordinator.h"

#include "claims/announce.h"
#include "net/call.h"

#include <stdlib.h>

static _Atomic uint64_t epoch;
static _Atomic int64_t full_until[MOST_HOSTS][2];

uint64_t trunk_epoch(void)
{
    return atomic_load(&epoch);
}

_Atomic int64_t *trunk_full_until(unsigned host, bool background)
{
    return &full_until[host][background];
}

static void forget_fullness(const struct host_list *hosts)
{
    for (unsigned i = 0; i < hosts->count; i++) {
        atomic_store(trunk_full_until(hosts->hosts[i], false), 0);
        atomic_store(trunk_full_until(hosts->hosts[i], true), 0);
    }
}

void trunk_add_host(struct claim *claim, unsigned host)
{
    struct host_list *list = &claim->trunk.change.hosts;
    unsigned at = list->count;
    while (at > 0 && list->hosts[at - 1] > host)
        at--;
    if (at > 0 && list->hosts[at - 1] == host)
        return;
    memmove(list->hosts + at + 1, list->hosts + at, (list->count++ - at) * sizeof host);
    list->hosts[at] = host;
}

void trunk_begin(struct claim *claim)
{
    struct trunk *trunk = &claim->trunk;
    struct change *change = &trunk->change;
    change->offer = (struct offer){.roll.shares = change->offer.roll.shares};
    change->arriving.count = change->leaving.count = change->hosts.count = 0;
    trunk_add_host(claim, 0);
    for (unsigned i = 0; i < trunk->roll.count; i++)
        trunk_add_host(claim, handle_host(trunk->roll.shares[i].place.id));
}

static int compare_places(const void *left, const void *right)
{
    const uint64_t a = ((const struct place_share *)left)->place.id;
    const uint64_t b = ((const struct place_share *)right)->place.id;
    return (a > b) - (a < b);
}

static struct place_share *find_offered(const struct trunk *trunk, const struct place_share *share)
{
    return bsearch(share, trunk->sorted, trunk->change.offer.roll.count, sizeof *share,
                   compare_places);
}

/* Arrivals are spread evenly among the places that stay, which puts a single one in the middle:
 * there the fewest elements of a block array change owner. Works from the back, in place. */
static void weave_in(struct roll *coming, const struct place_share *arrivals, unsigned count)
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

void trunk_plan(struct claim *claim)
{
    struct trunk *trunk = &claim->trunk;
    struct change *change = &trunk->change;
    struct roll *offered = &change->offer.roll;
    memcpy(trunk->sorted, offered->shares, offered->count * sizeof *offered->shares);
    qsort(trunk->sorted, offered->count, sizeof *trunk->sorted, compare_places);

    change->coming.count = 0;
    for (unsigned i = 0; i < trunk->roll.count; i++) {
        struct place_share *share = find_offered(trunk, &trunk->roll.shares[i]);
        if (share == NULL) {
            change->leaving.ids[change->leaving.count++] = trunk->roll.shares[i].place.id;
            continue;
        }
        change->coming.shares[change->coming.count++] = *share;
        share->cores = 0; /* marks it as no arrival */
    }
    for (unsigned i = 0; i < offered->count; i++) {
        if (find_offered(trunk, &offered->shares[i])->cores > 0) {
            offered->shares[change->arriving.count] = offered->shares[i];
            change->arriving.ids[change->arriving.count++] = offered->shares[i].place.id;
        }
    }
    weave_in(&change->coming, offered->shares, change->arriving.count);
    if (trunk_roll_changes(claim))
        announce_order(claim);
}

bool trunk_roll_changes(const struct claim *claim)
{
    const struct roll *now = &claim->trunk.roll;
    const struct roll *coming = &claim->trunk.change.coming;
    return coming->count != now->count ||
           memcmp(coming->shares, now->shares, now->count * sizeof *now->shares) != 0;
}

static void list_roll(struct bulletin *bulletin, const struct roll *roll)
{
    for (unsigned i = 0; i < roll->count; i++)
        bulletin->order[bulletin->count++] = roll->shares[i].place.id;
}

static void tell(struct claim *claim, enum step step, bool admits_too)
{
    struct trunk *trunk = &claim->trunk;
    const struct change *change = &trunk->change;
    const struct offer *offer = &change->offer;
    if (step == STEP_KEEP_NEW) {
        trunk->cores = offer->cores;
        trunk->alternative = offer->alternative;
        trunk->elasticity = offer->elasticity;
    }
    struct bulletin *bulletin = trunk->bulletin;
    *bulletin = (struct bulletin){
        step,         admits_too,         claim, trunk->id, trunk->elasticity != PLAIN,
        trunk->cores, trunk->alternative, 0,
    };
    if (step == STEP_ADMIT) {
        bulletin->cores = offer->cores + offer->lost_cores;
        list_roll(bulletin, &change->coming);
        for (unsigned i = 0; i < change->leaving.count; i++)
            bulletin->order[bulletin->count++] = change->leaving.ids[i];
    } else if (step == STEP_KEEP_NEW || step == STEP_KEEP_OLD) {
        list_roll(bulletin, &trunk->roll);
    }

    /* A step cannot fail on its host, and a host that cannot be reached ends the job. */
    const struct host_list *hosts = &change->hosts;
    const size_t size = bulletin_size(bulletin->count);
    if (hosts->count == 1 || host_count() == 1)
        (void)branch_follow(bulletin);
    else if (step == STEP_DRAIN)
        (void)host_run_each(hosts->hosts, hosts->count, branch_follow, bulletin, size);
    else
        (void)host_call_each(hosts->hosts, hosts->count, branch_follow, bulletin, size);
    const bool let_go = step == STEP_DISSOLVE || (step == STEP_KEEP_NEW && offer->lost_cores > 0);
    if (let_go)
        atomic_fetch_add(&epoch, 1);
    if (host_count() > 1 && (let_go || step == STEP_DECLINE || step == STEP_KEEP_OLD))
        forget_fullness(hosts);
}

void trunk_tell(struct claim *claim, enum step step)
{
    tell(claim, step, false);
}

void trunk_admit_and_keep(struct claim *claim)
{
    tell(claim, STEP_KEEP_NEW, true);
}

void trunk_end_loan(struct claim *claim)
{
    group_borrow(claim->trunk.borrower, &claim->trunk.loan, NULL);
    claim->trunk.borrower = 0;
}

void trunk_lend_to_caller(struct claim *claim)
{
    const struct place *here = worker_place(this_worker);
    const struct group *borrower = here != NULL ? atomic_load(&here->group) : NULL;
    const claim_place home = claim->trunk.roll.shares[0].place;
    if (borrower == NULL || borrower == &claim->group ||
        atomic_load(&borrower->elasticity) != BACKGROUND || handle_host(home.id) != host_self())
        return;
    trunk_end_loan(claim);
    claim->trunk.borrower = atomic_load(&borrower->id);
    group_borrow(claim->trunk.borrower, &claim->trunk.loan, place_find(home));
}
