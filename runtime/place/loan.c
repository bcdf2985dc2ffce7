#include "runtime/place/loan.h"

#include "runtime/place/external_thread.h"
#include "runtime/schedule/slot_handover.h"

#include <stddef.h>

static void set_server(struct place *place, struct place *server)
{
    if (atomic_load(&place->crew.server) == server)
        return;
    struct crew *old = crew_of(place);
    atomic_store(&place->crew.server, server);
    crew_resort(old);
}

/* Whether the lender's own chain of loans gets to a seat, or at least not back to this group. */
enum prospect { LEADS_BACK, LEADS_NOWHERE, MAY_PAUSE, HAS_SEATS };

static enum prospect prospect_of(const struct group *group, struct place *lender)
{
    for (struct place *at = lender, *next;; at = next) {
        const struct group *owner = atomic_load(&at->group);
        if (owner == group)
            return LEADS_BACK;
        next = atomic_load(&at->crew.server);
        if (next == at && atomic_load(&at->crew.seat_count) == 0)
            return LEADS_NOWHERE;
        if (next == at)
            return atomic_load(&owner->elasticity) == BACKGROUND ? MAY_PAUSE : HAS_SEATS;
    }
}

static struct place *best_lender(const struct group *group)
{
    struct place *best = NULL;
    enum prospect best_prospect = LEADS_NOWHERE;
    const struct loan *loan = NULL;
    LIST_FOREACH (loan, &group->loans, link) { /* the oldest comes last, and wins a tie */
        const enum prospect prospect = prospect_of(group, loan->lender);
        if (prospect >= best_prospect) {
            best = loan->lender;
            best_prospect = prospect;
        }
    }
    struct place *relief = group->relief.lender;
    return relief != NULL && prospect_of(group, relief) > best_prospect ? relief : best;
}

/* Paused claims that infect each other choose one at a time, so their loans never form a ring. */
static void find_lender(struct group *group)
{
    static pthread_mutex_t choosing = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&choosing);
    struct place *lender = best_lender(group);
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++) {
        struct place *place = atomic_load(&group->places[i]);
        set_server(place, lender != NULL ? lender : place);
    }
    pthread_mutex_unlock(&choosing);
}

void group_settle(struct group *group)
{
    const unsigned count = atomic_load(&group->place_count);
    unsigned cores = 0;
    struct place *stand_in = NULL;
    for (unsigned i = count; i-- > 0;) {
        struct place *place = atomic_load(&group->places[i]);
        const unsigned seats = atomic_load(&place->crew.seat_count);
        cores += seats;
        if (seats > 0) {
            set_server(place, place);
            stand_in = place;
        }
    }
    for (unsigned i = 0; stand_in != NULL && i < count; i++) {
        struct place *place = atomic_load(&group->places[i]);
        if (atomic_load(&place->crew.seat_count) == 0)
            set_server(place, stand_in);
    }
    if (stand_in == NULL && count > 0)
        find_lender(group);
    atomic_store(&group->cores, cores);
    atomic_fetch_add(&group->version, 1);
    foreign_herd(group);
}

void group_borrow(uint64_t claim_id, struct loan *loan, struct place *lender)
{
    struct group *group = group_find(claim_id);
    if (group == NULL)
        return;
    pthread_mutex_lock(&group->lock);
    if (atomic_load(&group->id) == claim_id) {
        loan->lender = lender;
        if (lender != NULL)
            LIST_INSERT_HEAD(&group->loans, loan, link);
        else
            LIST_REMOVE(loan, link);
        if (atomic_load(&group->cores) == 0)
            group_settle(group);
    }
    pthread_mutex_unlock(&group->lock);
}
