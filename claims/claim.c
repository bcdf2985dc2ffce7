/* The records of claims. Each has room for the whole job, so that no change has to allocate. */
#include "claims/claim.h"

#include "base/error.h"
#include "claims/branch.h"
#include "runtime/host.h"
#include "runtime/hosts/job.h"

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

void recycle_claim(struct claim *claim)
{
    pthread_mutex_lock(&free_lock);
    claim->next_free = free_claims;
    free_claims = claim;
    pthread_mutex_unlock(&free_lock);
}

static struct claim *allocate(const struct machine *machine, size_t most)
{
    const size_t tiles = machine->tile_count;
    struct claim *claim = aligned_alloc(CACHE_LINE, sizeof *claim);
    struct place_share *shares = calloc(4 * most, sizeof *shares);
    uint64_t *ids = calloc(2 * most, sizeof *ids);
    struct place **places = calloc(2 * tiles, sizeof *places);
    unsigned *indices = calloc(tiles + machine->core_count + host_count(), sizeof *indices);
    struct bulletin *bulletin = malloc(bulletin_size(most));
    if (claim && shares && ids && places && indices && bulletin) {
        *claim = (struct claim){
            .branch = {.arriving.places = places,
                       .leaving.places = places + tiles,
                       .kept_tiles = indices,
                       .new_cores = indices + tiles},
            .trunk = {.roll.shares = shares,
                      .sorted = shares + most,
                      .bulletin = bulletin,
                      .change = {.offer.roll.shares = shares + 2 * most,
                                 .coming.shares = shares + 3 * most,
                                 .arriving.ids = ids,
                                 .leaving.ids = ids + most,
                                 .hosts.hosts = indices + tiles + machine->core_count}},
            .most_places = (unsigned)most,
            .most_hosts = host_count(),
        };
        if (group_init(&claim->group, machine, (unsigned)most) == CLAIM_OK)
            return claim;
    }
    free(claim);
    free(shares);
    free(ids);
    free(places);
    free(indices);
    free(bulletin);
    error_record("there is no memory for a claim");
    return NULL;
}

struct claim *create_claim(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    const struct machine *machine = NULL;
    if (machine_of_process(&machine) != CLAIM_OK)
        return NULL;

    /* One from before the job began may be too small. */
    const unsigned most = job_tiles(machine);
    pthread_mutex_lock(&free_lock);
    struct claim **link = &free_claims;
    while (*link != NULL && ((*link)->most_places < most || (*link)->most_hosts < host_count()))
        link = &(*link)->next_free;
    struct claim *claim = *link;
    if (claim != NULL)
        *link = claim->next_free;
    pthread_mutex_unlock(&free_lock);
    return claim != NULL ? claim : allocate(machine, most);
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
