#include "claims/change.h"

#include "base/error.h"
#include "claims/announce.h"
#include "runtime/hosts.h"
#include "runtime/observe/observe.h"
#include "runtime/schedule/yield.h"

static void end_change(struct claim *claim)
{
    pthread_mutex_lock(&claim->local.lock);
    claim->coordinator.change.has_offer = false;
    claim->coordinator.change.phase = CHANGE_NONE;
    unlock_claim(claim);
}

/* Returns with the change in CHANGE_AT_WORK, or with `*out` NULL if a sticky one would change
 * nothing. */
static claim_status begin(claim_t handle, const struct change_request *request, struct claim **out)
{
    struct claim *claim = lock_claim(handle);
    if (claim == NULL)
        return CLAIM_INVALID;
    struct change *change = &claim->coordinator.change;
    claim_status status = CLAIM_OK;
    if (ancestry_has_team(&request->requester->ancestry, handle.id)) {
        status = FAIL(CLAIM_INVALID, "a claim cannot be changed from inside one of its teams");
    } else if (change->phase != CHANGE_NONE) {
        status = FAIL(CLAIM_BUSY, "another change of this claim is under way");
    } else {
        change->has_offer = !negotiate_is_settled(claim, request->want, request->sticky);
        if (change->has_offer || !request->sticky) {
            change->phase = CHANGE_AT_WORK;
            change->arriving.count = change->leaving.count = 0;
            *out = claim;
        }
    }
    unlock_claim(claim);
    return status;
}

/* Ends the change of a claim that is new, or paused on some host. Nothing could run there for a
 * listener, and a team that waits for that host may hold the turn. A change that takes nothing away
 * needs neither listeners nor the turn, and happens at once. Any other is left for a later
 * reinvade. */
static void end_without_cores(struct claim *claim)
{
    struct change *change = &claim->coordinator.change;
    const bool harmless = change->leaving.count == 0 && change->offer.lost_cores == 0;
    if (harmless) {
        pthread_mutex_lock(&claim->local.lock);
        adopt_coming_places(claim);
        unlock_claim(claim);
        coordinator_admit_and_keep(claim);
    } else {
        coordinator_send_step(claim, STEP_DECLINE);
        change->arriving.count = change->leaving.count = 0;
    }
    negotiate_record(claim, harmless);
    change->has_offer = false;
}

/* The same cores on the same terms: the host claims only have to end their requests. */
static bool moves_nothing(const struct claim *claim)
{
    const struct offer *offer = &claim->coordinator.change.offer;
    return offer->new_cores == 0 && offer->lost_cores == 0 && !coordinator_places_change(claim);
}

struct request_args {
    struct claim *claim;
    const struct change_request *request;
};

static claim_status ask_and_admit(void *arg)
{
    const struct request_args *args = arg;
    struct claim *claim = args->claim;
    const claim_status status = negotiate(claim, args->request);
    if (status != CLAIM_OK)
        return status;
    coordinator_plan(claim);
    if (claim->coordinator.places.count == 0 || claim->coordinator.change.offer.has_no_cores)
        end_without_cores(claim);
    else if (!moves_nothing(claim))
        coordinator_send_step(claim, STEP_ADMIT);
    return CLAIM_OK;
}

claim_status change_ask(struct claim *claim, const struct change_request *request)
{
    return host_run_unpaused(ask_and_admit, &(struct request_args){claim, request});
}

/* On failure the change has ended. */
static claim_status gather_offer(struct claim *claim, const struct change_request *request)
{
    if (!claim->coordinator.change.has_offer)
        return CLAIM_OK;
    coordinator_lend_to_caller(claim);
    struct worker *self = this_worker;
    const bool aside = negotiate_may_block(request) && worker_step_aside(self);
    const claim_status status = change_ask(claim, request);
    if (status != CLAIM_OK)
        end_change(claim);
    if (aside)
        worker_take_slot(self); /* only now, as the slot may be one of the new ones */
    return status;
}

/* Between two teams. */
static void send_step_between_teams(struct claim *claim, enum change_step_kind kind)
{
    local_claim_take_turn(&claim->local);
    coordinator_send_step(claim, kind);
    local_claim_end_turn(&claim->local);
}

static void close_and_drain(struct claim *claim, const struct id_list *places,
                            enum change_step_kind close)
{
    if (places->count > 0) {
        send_step_between_teams(claim, close);
        coordinator_send_step(claim, STEP_DRAIN);
    }
}

static void cancel(struct claim *claim)
{
    struct change *change = &claim->coordinator.change;
    if (change->has_offer) {
        close_and_drain(claim, &change->arriving, STEP_CLOSE_ARRIVING);
        send_step_between_teams(claim, STEP_KEEP_OLD);
        negotiate_record(claim, false);
        announce_left(claim, &change->arriving);
    }
    end_change(claim);
}

static claim_status move_data(struct claim *claim)
{
    const struct change *change = &claim->coordinator.change;
    close_and_drain(claim, &change->leaving, STEP_CLOSE_LEAVING);
    /* Data must not spread to a place where a team that is still running has no member. */
    if (change->arriving.count > 0) {
        local_claim_take_turn(&claim->local);
        local_claim_end_turn(&claim->local);
    }
    return coordinator_places_change(claim) ? announce_change(claim) : CLAIM_OK;
}

static claim_status confirm(struct claim *claim)
{
    struct change *change = &claim->coordinator.change;
    const claim_status status = change->has_offer ? move_data(claim) : CLAIM_OK;
    if (status != CLAIM_OK) {
        coordinator_send_step(claim, STEP_REOPEN_LEAVING);
        cancel(claim);
        return status;
    }
    if (change->has_offer) {
        if (change->leaving.count > 0 || change->offer.lost_cores > 0 ||
            change->offer.elasticity != claim->coordinator.elasticity)
            send_step_between_teams(claim, STEP_KEEP_NEW);
        else
            coordinator_send_step(claim, STEP_KEEP_NEW);
        negotiate_record(claim, true);
        announce_left(claim, &change->leaving);
    }
    end_change(claim);
    return CLAIM_OK;
}

static claim_status leave_open(struct claim *claim, uint64_t *change_id)
{
    const claim_status status = handle_open(HANDLE_CHANGE, claim, change_id);
    if (status != CLAIM_OK) {
        cancel(claim);
        return status;
    }
    pthread_mutex_lock(&claim->local.lock);
    atomic_store(&claim->coordinator.change.id, *change_id);
    claim->coordinator.change.phase = CHANGE_OPEN;
    unlock_claim(claim);
    return CLAIM_OK;
}

claim_status change_start(claim_t handle, const struct change_request *request, uint64_t *change_id)
{
    struct claim *claim = NULL;
    claim_status status = begin(handle, request, &claim);
    if (claim == NULL)
        return status;
    const struct observed_span span = observe_begin(SPAN_CHANGE, SAME_CORE);
    status = gather_offer(claim, request);
    if (status == CLAIM_OK)
        status = change_id != NULL ? leave_open(claim, change_id) : confirm(claim);
    observe_end(&span);
    return status;
}

struct claim *lock_changing(uint64_t change_id)
{
    struct claim *claim = handle_find(HANDLE_CHANGE, change_id);
    if (claim != NULL) {
        pthread_mutex_lock(&claim->local.lock);
        if (atomic_load(&claim->coordinator.change.id) == change_id)
            return claim;
        unlock_claim(claim);
    }
    error_record("the change has been confirmed or cancelled already, or was never requested");
    return NULL;
}

static bool depends_on_any(const struct requester *requester, const struct id_list *places)
{
    for (unsigned i = 0; i < places->count; i++)
        if (ancestry_has(&requester->ancestry, places->ids[i]))
            return true;
    return false;
}

/* The requester must not come to wait for itself. A confirm that fails becomes a cancel, so it must
 * not depend on the arriving places either. */
claim_status change_end(uint64_t change_id, const struct requester *requester, bool confirming)
{
    struct claim *claim = lock_changing(change_id);
    if (claim == NULL)
        return CLAIM_INVALID;
    struct change *change = &claim->coordinator.change;
    claim_status status = CLAIM_OK;
    if (ancestry_has_team(&requester->ancestry, claim->coordinator.id)) {
        status = FAIL(CLAIM_BUSY, "a change cannot end inside one of the claim's teams");
    } else if (depends_on_any(requester, &change->arriving) ||
               (confirming && depends_on_any(requester, &change->leaving))) {
        status = FAIL(CLAIM_BUSY, "a change cannot end at a place that arrives or leaves in it");
    } else {
        handle_close(atomic_exchange(&change->id, 0));
        change->phase = CHANGE_AT_WORK;
    }
    unlock_claim(claim);
    if (status != CLAIM_OK)
        return status;
    const struct observed_span span = observe_begin(SPAN_CHANGE, SAME_CORE);
    if (confirming)
        status = confirm(claim);
    else
        cancel(claim);
    observe_end(&span);
    return status;
}
