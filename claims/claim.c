/* The records of claims. Each has room for the whole job, so that no change has to allocate. */
#include "claims/claim.h"

#include "base/error.h"
#include "claims/change_step.h"
#include "net/job.h"
#include "runtime/start.h"
#include "runtime/team/delivery.h"

#include <stdlib.h>

static struct recycling records = {.size = sizeof(struct claim)};

void recycle_claim(struct claim *claim)
{
    recycle_give(&records, claim);
}

static bool is_blank(const struct claim *claim)
{
    return claim->most_places == 0;
}

/* One from before the job began may be too small. */
static bool has_room(const void *object, unsigned places)
{
    const struct claim *claim = object;
    return is_blank(claim) || (claim->most_places >= places && claim->most_hosts >= host_count());
}

static bool allocate_lists(struct claim *claim, const struct machine *machine, size_t most)
{
    const size_t tiles = machine->tile_count;
    struct place_share *shares = calloc(4 * most, sizeof *shares);
    uint64_t *ids = calloc(2 * most, sizeof *ids);
    struct place **places = calloc(2 * tiles, sizeof *places);
    unsigned *indices = calloc(tiles + machine->core_count + host_count(), sizeof *indices);
    struct change_step *step = malloc(change_step_size(most));
    struct claim_inbox *inbox = delivery_create_inbox();
    if (shares && ids && places && indices && step && inbox) {
        *claim = (struct claim){
            .host_claim = {.arriving.places = places,
                           .leaving.places = places + tiles,
                           .kept_tiles = indices,
                           .new_cores = indices + tiles},
            .coordinator = {.places.shares = shares,
                            .sorted = shares + most,
                            .step = step,
                            .change = {.offer.places.shares = shares + 2 * most,
                                       .coming.shares = shares + 3 * most,
                                       .arriving.ids = ids,
                                       .leaving.ids = ids + most,
                                       .hosts.hosts = indices + tiles + machine->core_count}},
            .most_places = (unsigned)most,
            .most_hosts = host_count(),
        };
        if (local_claim_init(&claim->local, machine, (unsigned)most) == CLAIM_OK) {
            claim->local.inbox = inbox;
            return true;
        }
    }
    claim->most_places = 0;
    free(shares);
    free(ids);
    free(places);
    free(indices);
    free(step);
    free(inbox);
    return false;
}

struct claim *create_claim(void)
{
    runtime_start();
    const struct machine *machine = NULL;
    if (machine_of_process(&machine) != CLAIM_OK)
        return NULL;
    const unsigned most = job_tiles(machine);
    struct claim *claim = recycle_take_fitting(&records, has_room, most);
    if (claim != NULL && (!is_blank(claim) || allocate_lists(claim, machine, most)))
        return claim;
    if (claim != NULL)
        recycle_claim(claim);
    error_record("there is no memory for a claim");
    return NULL;
}

static struct claim *no_such_claim(claim_t handle)
{
    if (handle.id == 0)
        error_record("the handle names no claim, as that of claim_current() does outside any; use "
                     "claim_main or claim_invade to get one");
    else
        error_record("the claim has retreated, or the handle never named one in this process");
    return NULL;
}

struct claim *find_claim(claim_t handle)
{
    struct claim *claim = handle_find(HANDLE_CLAIM, handle.id);
    return claim != NULL ? claim : no_such_claim(handle);
}

struct claim *lock_claim(claim_t handle)
{
    struct claim *claim = find_claim(handle);
    if (claim == NULL)
        return NULL;
    pthread_mutex_lock(&claim->local.lock);
    if (atomic_load(&claim->local.id) == handle.id)
        return claim;
    unlock_claim(claim);
    return no_such_claim(handle);
}

void adopt_coming_places(struct claim *claim)
{
    const struct place_list *coming = &claim->coordinator.change.coming;
    memcpy(claim->coordinator.places.shares, coming->shares,
           coming->count * sizeof *coming->shares);
    claim->coordinator.places.count = coming->count;
}
