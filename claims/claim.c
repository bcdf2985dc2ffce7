/* The life of a claim: invade and retreat. */
#include "claims/claim.h"

#include "base/error.h"
#include "claims/announce.h"
#include "claims/resize.h"
#include "runtime/elastic.h"
#include "runtime/schedule.h"
#include "runtime/team.h"

#include <stdlib.h>

static pthread_mutex_t free_lock = PTHREAD_MUTEX_INITIALIZER;
static struct claim *free_claims;

static void forget_parent(void)
{
    pthread_mutex_init(&free_lock, NULL);
    free_claims = NULL;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parent);
}

static void recycle(struct claim *claim)
{
    pthread_mutex_lock(&free_lock);
    claim->next_free = free_claims;
    free_claims = claim;
    pthread_mutex_unlock(&free_lock);
}

/* With room for the whole machine, so that no change has to allocate. */
static struct claim *allocate(const struct machine *machine)
{
    const size_t tiles = machine->tile_count;
    struct claim *claim = aligned_alloc(CACHE_LINE, sizeof *claim);
    struct place_share *shares = calloc(2 * tiles, sizeof *shares);
    struct place **places = calloc(3 * tiles, sizeof *places);
    unsigned *indices = calloc(tiles + machine->core_count, sizeof *indices);
    if (claim != NULL && shares != NULL && places != NULL && indices != NULL) {
        *claim = (struct claim){
            .roll.shares = shares,
            .scratch.places = places,
            .kept_tiles = indices,
            .change = {.coming.shares = shares + tiles,
                       .arriving.places = places + tiles,
                       .leaving.places = places + 2 * tiles,
                       .new_cores = indices + tiles},
        };
        if (group_init(&claim->group, machine) == CLAIM_OK)
            return claim;
    }
    free(claim);
    free(shares);
    free(places);
    free(indices);
    return NULL;
}

static struct claim *recycled_or_new(const struct machine *machine)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    pthread_mutex_lock(&free_lock);
    struct claim *claim = free_claims;
    if (claim != NULL)
        free_claims = claim->next_free;
    pthread_mutex_unlock(&free_lock);
    return claim != NULL ? claim : allocate(machine);
}

static struct claim *no_such_claim(void)
{
    error_record("the claim has retreated, or the handle never named one in this process");
    return NULL;
}

struct claim *find_claim(claim_t handle)
{
    struct claim *claim = handle_find(HANDLE_CLAIM, handle.id);
    return claim != NULL ? claim : no_such_claim();
}

struct claim *lock_claim(claim_t handle)
{
    struct claim *claim = find_claim(handle);
    if (claim == NULL)
        return NULL;
    pthread_mutex_lock(&claim->group.lock);
    if (atomic_load(&claim->group.id) == handle.id)
        return claim;
    unlock_claim(claim);
    return no_such_claim();
}

/* The claim is frozen and has no handle. */
static void dissolve(struct claim *claim)
{
    struct group *group = &claim->group;
    announce_retreat(claim);
    resize_to_nothing(claim);
    team_free(group->team);
    group->team = NULL;

    pthread_mutex_lock(&group->lock);
    struct lease *lease = group->lease;
    elastic_forget(group);
    unlock_claim(claim);
    lease_close(lease);
    recycle(claim);
}

/* Takes the lease over, also when it fails. */
static claim_status establish(struct lease *lease, const claim_constraint *want, claim_t *out)
{
    const struct machine *machine = NULL;
    struct claim *claim =
        machine_of_process(&machine) == CLAIM_OK ? recycled_or_new(machine) : NULL;
    if (claim == NULL) {
        lease_close(lease);
        return FAIL_NO_MEMORY("a claim");
    }
    struct group *group = &claim->group;
    pthread_mutex_lock(&group->lock);
    elastic_freeze(group);
    group->lease = lease;
    unlock_claim(claim);

    claim_status status = resize_admit(claim, want);
    if (status == CLAIM_OK) {
        resize_adopt_roll(claim);
        resize_keep_new(claim);
        status = handle_open(HANDLE_CLAIM, claim, &out->id);
    }
    if (status != CLAIM_OK) {
        dissolve(claim);
        return status;
    }
    pthread_mutex_lock(&group->lock);
    atomic_store(&group->id, out->id);
    elastic_thaw(group);
    unlock_claim(claim);
    return CLAIM_OK;
}

static claim_status open_leases(size_t count, const claim_constraint *const *wants,
                                struct lease **leases)
{
    /* The manager may keep us waiting, even for the core that we are on. */
    struct worker *self = this_worker;
    const bool aside = schedule_step_aside(self);
    const claim_status status = lease_open(count, wants, leases);
    if (aside)
        schedule_take_seat(self);
    return status;
}

static claim_status invade(size_t count, const claim_constraint *const *wants, claim_t *out)
{
    if (count == 0)
        return CLAIM_OK;
    if (wants == NULL || out == NULL)
        return FAIL(CLAIM_INVALID, "an invade needs constraints, and somewhere to put the claims");
    memset(out, 0, count * sizeof *out);
    for (size_t i = 0; i < count; i++) {
        const claim_status status = constraint_check(wants[i]);
        if (status != CLAIM_OK)
            return status;
    }
    struct lease **leases = calloc(count, sizeof *leases);
    if (leases == NULL)
        return FAIL_NO_MEMORY("a claim");

    claim_status status = open_leases(count, wants, leases);
    const size_t opened = status == CLAIM_OK ? count : 0;
    for (size_t i = 0; i < opened; i++) {
        if (status == CLAIM_OK)
            status = establish(leases[i], wants[i], &out[i]);
        else
            lease_close(leases[i]);
    }
    for (size_t i = 0; status != CLAIM_OK && i < opened && out[i].id != 0; i++) {
        claim_retreat(out[i]);
        out[i].id = 0;
    }
    free(leases);
    return status;
}

claim_status claim_invade(const claim_constraint *want, claim_t *out)
{
    return invade(1, &want, out);
}

claim_status claim_invade_all(size_t count, claim_constraint *const *wants, claim_t *out)
{
    return invade(count, (const claim_constraint *const *)wants, out);
}

claim_status claim_retreat(claim_t handle)
{
    struct claim *claim = lock_claim(handle);
    if (claim == NULL)
        return CLAIM_INVALID;
    struct group *group = &claim->group;
    claim_status status = CLAIM_OK;
    /* Every activity of a claim descends from a visitor of its home. */
    if (claim->change.phase != CHANGE_NONE)
        status = FAIL(CLAIM_BUSY, "the claim cannot retreat while a change of it is under way");
    else if (!place_close_if_empty(group_home(group)))
        status = FAIL(CLAIM_BUSY, "the claim cannot retreat while it has activities");
    if (status == CLAIM_OK) {
        handle_close(atomic_exchange(&group->id, 0));
        elastic_freeze(group);
    }
    unlock_claim(claim);
    if (status == CLAIM_OK)
        dissolve(claim);
    return status;
}
