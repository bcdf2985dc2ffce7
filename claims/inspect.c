/* What a claim was granted. The counts take no lock, so any activity may ask for them. */
#include "base/error.h"
#include "claims/claim.h"
#include "os-shim/affinity.h"
#include "os-shim/memory.h"

#include <claims/place.h>
#include <stdio.h>
#include <stdlib.h>

claim_t claim_current(void)
{
    const struct place *here = worker_place(this_worker);
    return (claim_t){here != NULL ? atomic_load(&atomic_load(&here->group)->id) : 0};
}

unsigned claim_cores(claim_t handle)
{
    const struct claim *claim = find_claim(handle);
    return claim != NULL ? atomic_load(&claim->group.cores) : 0;
}

unsigned claim_alternative(claim_t handle)
{
    const struct claim *claim = find_claim(handle);
    return claim != NULL ? atomic_load(&claim->alternative) : 0;
}

unsigned claim_places(claim_t handle)
{
    const struct claim *claim = find_claim(handle);
    return claim != NULL ? atomic_load(&claim->group.place_count) : 0;
}

claim_place claim_nth_place(claim_t handle, unsigned index)
{
    const struct claim *claim = find_claim(handle);
    if (claim == NULL)
        return (claim_place){0};
    const unsigned count = atomic_load(&claim->group.place_count);
    if (index < count)
        return place_handle(atomic_load(&claim->group.places[index]));
    error_record("the claim has %u places, so none has index %u", count, index);
    return (claim_place){0};
}

static const struct machine_tile *tile_of(const struct place *place)
{
    return &atomic_load(&place->group)->machine->tiles[place->tile];
}

claim_status claim_place_inspect(claim_place handle, claim_place_info *out)
{
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "claim_place_inspect has nowhere to put its answer");
    const struct place *place = place_find(handle);
    if (place == NULL)
        return CLAIM_NO_SUCH_PLACE;
    const struct group *group = atomic_load(&place->group);
    *out = (claim_place_info){
        .claim = {atomic_load(&group->id)},
        .index = atomic_load(&place->index),
        .cores = atomic_load(&place->crew.seat_count),
        .tile = place->tile,
        .numa_node = group->machine->nodes[tile_of(place)->node].os_index,
    };
    return CLAIM_OK;
}

/* Under the group's lock. NULL if there is no memory. */
static hwloc_cpuset_t cpus_of(const struct place *place)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    for (unsigned i = 0; cpus != NULL && i < atomic_load(&place->crew.seat_count); i++)
        affinity_add_core(atomic_load(&place->crew.seats[i])->core, cpus);
    return cpus;
}

size_t claim_place_cpus(claim_place handle, unsigned *cpus, size_t capacity)
{
    const struct place *place = place_find(handle);
    if (place == NULL)
        return 0;
    struct group *group = atomic_load(&place->group);
    pthread_mutex_lock(&group->lock);
    hwloc_cpuset_t set = cpus_of(place);
    pthread_mutex_unlock(&group->lock);

    size_t count = 0;
    for (int cpu = -1; set != NULL && (cpu = hwloc_bitmap_next(set, cpu)) >= 0; count++)
        if (cpus != NULL && count < capacity)
            cpus[count] = (unsigned)cpu;
    hwloc_bitmap_free(set);
    return count;
}

static void describe(const struct group *group, FILE *stream)
{
    const unsigned cores = atomic_load(&group->cores);
    const unsigned places = atomic_load(&group->place_count);
    (void)fprintf(stream, "%u core%s in %u place%s", cores, cores == 1 ? "" : "s", places,
                  places == 1 ? "" : "s");
    for (unsigned i = 0; cores > 0 && i < places; i++) {
        hwloc_cpuset_t cpus = cpus_of(atomic_load(&group->places[i]));
        char *list = NULL;
        if (cpus != NULL && hwloc_bitmap_list_asprintf(&list, cpus) >= 0)
            (void)fprintf(stream, "%s%s", i == 0 ? ": CPUs " : " | ", *list ? list : "none");
        free(list);
        hwloc_bitmap_free(cpus);
    }
}

size_t claim_describe(claim_t handle, char *text, size_t size)
{
    char *whole = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&whole, &length);
    if (stream != NULL) {
        struct claim *claim = lock_claim(handle);
        if (claim != NULL) {
            describe(&claim->group, stream);
            unlock_claim(claim);
        } else {
            (void)fputs("no claim", stream);
        }
        (void)fclose(stream);
    }
    if (text != NULL)
        (void)snprintf(text, size, "%s", whole != NULL ? whole : "");
    free(whole);
    return length;
}

void *claim_alloc(claim_place handle, size_t size)
{
    const struct place *place = place_find(handle);
    return place != NULL ? memory_alloc(size, tile_of(place)->node) : NULL;
}

void claim_free(void *memory, size_t size)
{
    if (memory != NULL)
        memory_free(memory, size);
}
