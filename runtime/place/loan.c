#include "runtime/place/loan.h"

#include "base/lock.h"
#include "runtime/place/external_thread.h"
#include "runtime/schedule/slot_handover.h"

#include <stddef.h>

static void set_server(struct place *place, struct place *server)
{
    if (atomic_load(&place->scheduler.server) == server)
        return;
    struct place_scheduler *old = scheduler_serving(place);
    atomic_store(&place->scheduler.server, server);
    scheduler_requeue(old);
}

/* Where a lender's own chain of loans ends, from worst to best. */
enum lender_quality { LEADS_BACK, LEADS_NOWHERE, MAY_PAUSE, HAS_CORES };

static enum lender_quality quality_of(const struct local_claim *local, struct place *lender)
{
    for (struct place *at = lender, *next;; at = next) {
        const struct local_claim *owner = atomic_load(&at->claim);
        if (owner == local)
            return LEADS_BACK;
        next = atomic_load(&at->scheduler.server);
        if (next == at && atomic_load(&at->scheduler.slot_count) == 0)
            return LEADS_NOWHERE;
        if (next == at)
            return atomic_load(&owner->elasticity) == BACKGROUND ? MAY_PAUSE : HAS_CORES;
    }
}

static struct place *best_lender(const struct local_claim *local)
{
    struct place *best = NULL;
    enum lender_quality best_quality = LEADS_NOWHERE;
    const struct loan *loan = NULL;
    LIST_FOREACH (loan, &local->loans, link) { /* the oldest comes last, and wins a tie */
        const enum lender_quality quality = quality_of(local, loan->lender);
        if (quality >= best_quality) {
            best = loan->lender;
            best_quality = quality;
        }
    }
    struct place *idle_loan = local->idle_loan.lender;
    return idle_loan != NULL && quality_of(local, idle_loan) > best_quality ? idle_loan : best;
}

PROCESS_LOCK(choosing, NULL);

/* Paused claims that infect each other choose one at a time, so their loans never form a ring. */
static void find_lender(struct local_claim *local)
{
    process_lock(&choosing);
    struct place *lender = best_lender(local);
    for (unsigned i = 0; i < atomic_load(&local->place_count); i++) {
        struct place *place = atomic_load(&local->places[i]);
        set_server(place, lender != NULL ? lender : place);
    }
    process_unlock(&choosing);
}

void local_claim_update_servers(struct local_claim *local)
{
    const unsigned count = atomic_load(&local->place_count);
    unsigned cores = 0;
    struct place *substitute = NULL;
    for (unsigned i = count; i-- > 0;) {
        struct place *place = atomic_load(&local->places[i]);
        const unsigned slots = atomic_load(&place->scheduler.slot_count);
        cores += slots;
        if (slots > 0) {
            set_server(place, place);
            substitute = place;
        }
    }
    for (unsigned i = 0; substitute != NULL && i < count; i++) {
        struct place *place = atomic_load(&local->places[i]);
        if (atomic_load(&place->scheduler.slot_count) == 0)
            set_server(place, substitute);
    }
    if (substitute == NULL && count > 0)
        find_lender(local);
    atomic_store(&local->cores, cores);
    atomic_fetch_add(&local->version, 1);
    external_threads_repin(local);
}

void local_claim_borrow(uint64_t claim_id, struct loan *loan, struct place *lender)
{
    struct local_claim *local = local_claim_find(claim_id);
    if (local == NULL)
        return;
    pthread_mutex_lock(&local->lock);
    if (atomic_load(&local->id) == claim_id) {
        loan->lender = lender;
        if (lender != NULL)
            LIST_INSERT_HEAD(&local->loans, loan, link);
        else
            LIST_REMOVE(loan, link);
        if (atomic_load(&local->cores) == 0)
            local_claim_update_servers(local);
    }
    pthread_mutex_unlock(&local->lock);
}
