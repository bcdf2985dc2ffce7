/* Reinvade. Every change is a request, then a confirm or a cancel. */
#include "base/error.h"
#include "claims/announce.h"
#include "claims/claim.h"
#include "claims/resize.h"
#include "runtime/elastic.h"
#include "runtime/message.h"
#include "runtime/schedule.h"

#include <sched.h>

/* A claim_change is a handle in a pointer's clothes, so that a stale one is refused. */
_Static_assert(sizeof(claim_change *) == sizeof(uint64_t), "Claims needs 64-bit pointers");

static claim_change *as_pointer(uint64_t id)
{
    return (claim_change *)(uintptr_t)id; // NOLINT(performance-no-int-to-ptr)
}

static bool may_wait(const claim_constraint *want)
{
    for (unsigned i = 0; i < constraint_alternatives(want); i++)
        if (constraint_demand(want, i).wait_ns > 0)
            return true;
    return false;
}

static claim_status ask_manager(struct claim *claim, const claim_constraint *want, bool sticky)
{
    struct group *group = &claim->group;
    struct worker *self = this_worker;
    const struct place *here = worker_place(self);
    const bool inside = here != NULL && atomic_load(&here->group) == group;
    /* A paused claim has no core on which to drain a place. */
    const bool keep_all = sticky || atomic_load(&group->cores) == 0;

    struct lease_terms terms = {claim->kept_tiles, 0, sticky, inside ? self->seat->core : NO_CORE};
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++) {
        const struct place *place = atomic_load(&group->places[i]);
        if (keep_all || i == 0 || activity_depends_on(self, place))
            claim->kept_tiles[terms.kept_count++] = place->tile;
    }

    const bool aside = (!inside || may_wait(want)) && schedule_step_aside(self);
    const claim_status status = lease_request(group->lease, want, &terms);
    if (aside)
        schedule_take_seat(self);
    return status;
}

static void end_request(struct claim *claim, enum change_phase phase)
{
    pthread_mutex_lock(&claim->group.lock);
    if (claim->change.has_request)
        elastic_thaw(&claim->group);
    claim->change.has_request = false;
    claim->change.phase = phase;
    unlock_claim(claim);
}

static void end_change(struct claim *claim)
{
    end_request(claim, CHANGE_NONE);
    schedule_yield(this_worker); /* our own core may have gone */
}

/* Returns with the change at work, or with `*out` NULL if a sticky one would change nothing. */
static claim_status begin(claim_t handle, const claim_constraint *want, bool sticky,
                          struct claim **out)
{
    *out = NULL;
    if (want == NULL)
        return constraint_check(want);
    struct claim *claim = lock_claim(handle);
    if (claim == NULL)
        return CLAIM_INVALID;
    struct change *change = &claim->change;
    claim_status status = CLAIM_OK;
    if (group_has_in_team(&claim->group, this_worker->scope)) {
        status = FAIL(CLAIM_INVALID, "a claim cannot be changed from inside one of its teams");
    } else if (change->phase != CHANGE_NONE) {
        status = FAIL(CLAIM_BUSY, "another change of this claim is under way");
    } else {
        change->has_request = !elastic_freeze_unless_settled(&claim->group, want, sticky);
        if (change->has_request || !sticky) {
            change->phase = CHANGE_AT_WORK;
            change->arriving.count = change->leaving.count = 0;
            *out = claim;
        }
    }
    unlock_claim(claim);
    return status;
}

/* With no core at all, nothing could run for a listener, and a team that waits for a core may hold
 * the turn. No place leaves and no seat goes, so the change can take effect at once. */
static void commit_paused(struct claim *claim)
{
    pthread_mutex_lock(&claim->group.lock);
    resize_adopt_roll(claim);
    unlock_claim(claim);
    resize_keep_new(claim);
    lease_commit(claim->group.lease);
    end_request(claim, CHANGE_AT_WORK);
}

/* On failure the change has ended. */
static claim_status request(struct claim *claim, const claim_constraint *want, bool sticky)
{
    if (!claim->change.has_request)
        return CLAIM_OK;
    claim_status status = ask_manager(claim, want, sticky);
    if (status == CLAIM_OK) {
        status = resize_admit(claim, want);
        if (status != CLAIM_OK)
            lease_abort(claim->group.lease);
    }
    if (status != CLAIM_OK)
        end_change(claim);
    else if (atomic_load(&claim->group.cores) == 0 && claim->change.leaving.count == 0)
        commit_paused(claim);
    return status;
}

static void set_closed(struct claim *claim, const struct place_list *list, bool closed)
{
    if (list->count == 0)
        return;
    group_take_turn(&claim->group);
    for (unsigned i = 0; i < list->count; i++)
        place_set_closed(list->places[i], closed);
    group_end_turn(&claim->group);
    for (unsigned i = 0; closed && i < list->count; i++)
        place_drain(list->places[i]);
}

static void cancel(struct claim *claim)
{
    if (claim->change.has_request) {
        set_closed(claim, &claim->change.arriving, true);
        group_take_turn(&claim->group);
        resize_keep_old(claim);
        group_end_turn(&claim->group);
        lease_abort(claim->group.lease);
        resize_dismiss(claim, &claim->change.arriving);
    }
    end_change(claim);
}

static bool takes_nothing_away(const struct claim *claim)
{
    return claim->change.leaving.count == 0 &&
           claim->change.grant->core_count == atomic_load(&claim->group.cores) &&
           claim->change.demand.elasticity == atomic_load(&claim->group.elasticity);
}

static claim_status confirm(struct claim *claim)
{
    struct change *change = &claim->change;
    if (change->has_request) {
        set_closed(claim, &change->leaving, true);
        /* Data must not spread to a place where a team that is still running has no member. */
        if (change->arriving.count > 0) {
            group_take_turn(&claim->group);
            group_end_turn(&claim->group);
        }
        const claim_status status = resize_changes_roll(claim) ? announce_change(claim) : CLAIM_OK;
        if (status != CLAIM_OK) {
            set_closed(claim, &change->leaving, false);
            cancel(claim);
            return status;
        }
        const bool needs_turn = !takes_nothing_away(claim);
        if (needs_turn)
            group_take_turn(&claim->group);
        resize_keep_new(claim);
        if (needs_turn)
            group_end_turn(&claim->group);
        lease_commit(claim->group.lease);
        resize_dismiss(claim, &change->leaving);
    }
    end_change(claim);
    return CLAIM_OK;
}

claim_status claim_reinvade(claim_t handle, const claim_constraint *want)
{
    struct claim *claim = NULL;
    claim_status status = begin(handle, want, true, &claim);
    if (claim == NULL)
        return status;
    status = request(claim, want, true);
    return status != CLAIM_OK ? status : confirm(claim);
}

claim_status claim_reinvade_request(claim_t handle, const claim_constraint *want,
                                    claim_change **out)
{
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "claim_reinvade_request has nowhere to put the change");
    *out = NULL;
    struct claim *claim = NULL;
    claim_status status = begin(handle, want, false, &claim);
    if (claim == NULL)
        return status;
    status = request(claim, want, false);
    if (status != CLAIM_OK)
        return status;
    uint64_t id = 0;
    status = handle_open(HANDLE_CHANGE, claim, &id);
    if (status != CLAIM_OK) {
        cancel(claim);
        return status;
    }
    pthread_mutex_lock(&claim->group.lock);
    atomic_store(&claim->change.id, id);
    claim->change.phase = CHANGE_OPEN;
    unlock_claim(claim);
    *out = as_pointer(id);
    return CLAIM_OK;
}

/* NULL, with the cause, if the change has ended. */
static struct claim *lock_changing(const claim_change *change)
{
    struct claim *claim = handle_find(HANDLE_CHANGE, (uintptr_t)change);
    if (claim != NULL) {
        pthread_mutex_lock(&claim->group.lock);
        if (atomic_load(&claim->change.id) == (uintptr_t)change)
            return claim;
        unlock_claim(claim);
    }
    error_record("the change has been confirmed or cancelled already, or was never requested");
    return NULL;
}

static bool caller_depends_on_any(const struct place_list *list)
{
    for (unsigned i = 0; i < list->count; i++)
        if (activity_depends_on(this_worker, list->places[i]))
            return true;
    return false;
}

/* Take an open change over, unless the caller would then wait for itself. A confirm that fails
 * becomes a cancel, so it must not depend on the arriving places either. */
static claim_status take_over(const claim_change *handle, bool confirming, struct claim **out)
{
    struct claim *claim = lock_changing(handle);
    if (claim == NULL)
        return CLAIM_INVALID;
    struct change *change = &claim->change;
    claim_status status = CLAIM_OK;
    if (group_has_in_team(&claim->group, this_worker->scope)) {
        status = FAIL(CLAIM_BUSY, "a change cannot end inside one of the claim's teams");
    } else if (caller_depends_on_any(&change->arriving) ||
               (confirming && caller_depends_on_any(&change->leaving))) {
        status = FAIL(CLAIM_BUSY, "a change cannot end at a place that arrives or leaves in it");
    } else {
        handle_close(atomic_exchange(&change->id, 0));
        change->phase = CHANGE_AT_WORK;
        *out = claim;
    }
    unlock_claim(claim);
    return status;
}

claim_status claim_reinvade_confirm(claim_change *change)
{
    struct claim *claim = NULL;
    const claim_status status = take_over(change, true, &claim);
    return status != CLAIM_OK ? status : confirm(claim);
}

claim_status claim_reinvade_cancel(claim_change *change)
{
    struct claim *claim = NULL;
    const claim_status status = take_over(change, false, &claim);
    if (status == CLAIM_OK)
        cancel(claim);
    return status;
}

claim_status claim_reinvade_with(claim_t claim, const claim_constraint *want, claim_change_fn *fn,
                                 void *arg)
{
    claim_change *change = NULL;
    claim_status status = claim_reinvade_request(claim, want, &change);
    if (status != CLAIM_OK)
        return status;
    if (fn != NULL && claim_change_arriving(change) + claim_change_leaving(change) > 0)
        status = fn(change, arg);
    if (status == CLAIM_OK)
        return claim_reinvade_confirm(change);
    claim_reinvade_cancel(change);
    return FAIL(status, "the callback returned %s, so the change was cancelled",
                claim_status_name(status));
}

/* The list's length, and its entry at `index` if it has one. */
static unsigned look_up(const claim_change *change, bool leaving, unsigned index, claim_place *out)
{
    struct claim *claim = lock_changing(change);
    if (claim == NULL)
        return 0;
    const struct place_list *list = leaving ? &claim->change.leaving : &claim->change.arriving;
    const unsigned count = list->count;
    if (out != NULL && index < count)
        *out = place_handle(list->places[index]);
    unlock_claim(claim);
    return count;
}

unsigned claim_change_arriving(const claim_change *change)
{
    return look_up(change, false, 0, NULL);
}

unsigned claim_change_leaving(const claim_change *change)
{
    return look_up(change, true, 0, NULL);
}

claim_place claim_change_nth_arriving(const claim_change *change, unsigned index)
{
    claim_place place = {0};
    look_up(change, false, index, &place);
    return place;
}

claim_place claim_change_nth_leaving(const claim_change *change, unsigned index)
{
    claim_place place = {0};
    look_up(change, true, index, &place);
    return place;
}

void retreat_when_idle(claim_t handle)
{
    const struct claim *claim = find_claim(handle);
    while (claim != NULL && claim_retreat(handle) == CLAIM_BUSY) {
        claim_reinvade_cancel(as_pointer(atomic_load(&claim->change.id)));
        place_drain(group_home(&claim->group));
        sched_yield(); /* for another thread's change that is still at work */
    }
}
