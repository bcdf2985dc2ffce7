#include "runtime/place/idle_lending.h"

#include "base/lock.h"
#include "net/host.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"
#include "runtime/place/loan.h"

static unsigned borrower_count;

static atomic_bool watched;

static void forget_parent(void)
{
    borrower_count = 0;
    atomic_store(&watched, false);
}

/* Taken before any local claim's lock. A lender is chosen under it while it still has slots, so
 * idle_lending_recall() for that place always comes afterwards. */
PROCESS_LOCK(lock, forget_parent);

static bool is_paused(const struct local_claim *local)
{
    return atomic_load(&local->elasticity) == BACKGROUND && atomic_load(&local->cores) == 0 &&
           atomic_load(&local->place_count) > 0;
}

static bool is_any_paused(void)
{
    const struct local_claim *local = local_claim_newest();
    while (local != NULL && !is_paused(local))
        local = local->older;
    return local != NULL;
}

static bool is_stuck(const struct local_claim *local)
{
    for (unsigned i = 0; is_paused(local) && i < atomic_load(&local->place_count); i++)
        if (atomic_load(&atomic_load(&local->places[i])->scheduler.queued) != 0)
            return true;
    return false;
}

struct claim_activity {
    uint32_t arrivals;
    bool at_work;
};

static struct claim_activity activity_of(const struct local_claim *local)
{
    struct claim_activity activity = {0};
    for (unsigned i = 0; i < atomic_load(&local->place_count); i++) {
        struct place_scheduler *scheduler = &atomic_load(&local->places[i])->scheduler;
        pthread_mutex_lock(&scheduler->lock);
        activity.arrivals += scheduler->own_arrivals;
        activity.at_work |= scheduler->vacant_count < atomic_load(&scheduler->slot_count);
        pthread_mutex_unlock(&scheduler->lock);
    }
    return activity;
}

/* A place with slots, of a claim that has been idle since the last call. */
static struct place *find_idle_place(void)
{
    struct place *found = NULL;
    for (struct local_claim *local = local_claim_newest(); local != NULL; local = local->older) {
        const struct claim_activity activity = activity_of(local);
        const bool idle = !activity.at_work && activity.arrivals == local->idle_loan.arrivals_seen;
        local->idle_loan.arrivals_seen = activity.arrivals;
        for (unsigned i = 0; idle && found == NULL && i < atomic_load(&local->place_count); i++) {
            struct place *place = atomic_load(&local->places[i]);
            found = atomic_load(&place->scheduler.slot_count) > 0 ? place : NULL;
        }
    }
    return found;
}

static void set_lender(struct local_claim *local, struct place *lender)
{
    pthread_mutex_lock(&local->lock);
    borrower_count += (unsigned)(lender != NULL) - (local->idle_loan.lender != NULL);
    local->idle_loan.lender = lender;
    if (lender != NULL)
        local->idle_loan.lenders_arrivals = atomic_load(&lender->claim)->idle_loan.arrivals_seen;
    if (atomic_load(&local->cores) == 0)
        local_claim_update_servers(local);
    pthread_mutex_unlock(&local->lock);
}

static void lend_to_stuck_claims(void)
{
    struct place *lender = find_idle_place();
    for (struct local_claim *local = local_claim_newest(); lender != NULL && local;
         local = local->older)
        if (is_stuck(local))
            set_lender(local, lender);
}

static void end_needless_loans(bool ends_if_idle)
{
    for (struct local_claim *local = local_claim_newest(); local != NULL; local = local->older) {
        if (local->idle_loan.lender == NULL)
            continue;
        const struct claim_activity activity =
            activity_of(atomic_load(&local->idle_loan.lender->claim));
        if (activity.arrivals != local->idle_loan.lenders_arrivals || !is_paused(local) ||
            (ends_if_idle && !activity.at_work))
            set_lender(local, NULL);
    }
}

static bool must_go_on_watching(void)
{
    if (is_any_paused())
        return true;
    atomic_store(&watched, false);
    return is_any_paused() && !atomic_exchange(&watched, true);
}

static void watch(void *arg)
{
    (void)arg;
    int64_t next_round = 0;
    for (bool lending = true; lending || must_go_on_watching();) {
        const int64_t now = clock_now_ns();
        const bool new_round = now >= next_round;
        process_lock(&lock);
        end_needless_loans(new_round);
        if (new_round) {
            next_round = now + OVERDUE_NS;
            lend_to_stuck_claims();
        }
        lending = borrower_count > 0;
        process_unlock(&lock);
        sleep_for(lending ? BUSY_POLL_NS : OVERDUE_NS);
    }
}

void idle_lending_watch(const struct local_claim *local)
{
    if (is_paused(local) && host_count() > 1 && !atomic_exchange(&watched, true) &&
        service_start(watch, NULL) != CLAIM_OK)
        atomic_store(&watched, false);
}

void idle_lending_recall(const struct place *place)
{
    if (host_count() == 1)
        return;
    process_lock(&lock);
    for (struct local_claim *local = local_claim_newest(); borrower_count > 0 && local;
         local = local->older)
        if (local->idle_loan.lender == place)
            set_lender(local, NULL);
    process_unlock(&lock);
}
