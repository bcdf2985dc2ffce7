/* What a claim was granted. The counts take no lock, so any activity may ask for them. */
#include "base/error.h"
#include "base/sized.h"
#include "claims/claim.h"
#include "net/call.h"
#include "os-shim/affinity.h"
#include "os-shim/pages.h"
#include "runtime/place/local_claim.h"

#include <claims/place.h>
#include <stdio.h>
#include <stdlib.h>

enum { PLACE_INFO_SIZE_0_2 = SIZE_THROUGH(claim_place_info, numa_node) };

claim_t claim_current(void)
{
    const struct place *here = worker_place(this_worker);
    return (claim_t){here != NULL ? atomic_load(&atomic_load(&here->claim)->id) : 0};
}

struct claim_counts {
    claim_t claim;
    unsigned index;
    unsigned cores, places, alternative;
    bool cores_drift; /* elastic ones move on other hosts without our knowing */
    claim_place place;
};

static claim_status read_counts(void *arg)
{
    struct claim_counts *counts = arg;
    const struct claim *claim = find_claim(counts->claim);
    if (claim == NULL)
        return CLAIM_INVALID;
    const struct local_claim *local = &claim->local;
    const bool spans = local_claim_spans_hosts(local);
    counts->places = atomic_load(&local->order_count);
    counts->cores = atomic_load(spans ? &claim->host_claim.cores : &local->cores);
    counts->cores_drift = spans && atomic_load(&claim->host_claim.elastic);
    counts->alternative = atomic_load(&claim->host_claim.alternative);
    if (counts->index < counts->places)
        counts->place.id = atomic_load(&local->order[counts->index]);
    /* The record may have gone to another claim while we read it. */
    if (find_claim(counts->claim) != NULL)
        return CLAIM_OK;
    *counts = (struct claim_counts){.claim = counts->claim, .index = counts->index};
    return CLAIM_INVALID;
}

/* All zeroes, with the cause, if the claim has retreated. */
static struct claim_counts counts_of(claim_t claim, unsigned index)
{
    struct claim_counts counts = {.claim = claim, .index = index};
    if ((read_counts(&counts) != CLAIM_OK || counts.places == 0) && host_self() != 0)
        (void)host_call(0, read_counts, &counts, sizeof counts);
    return counts;
}

unsigned claim_cores(claim_t claim)
{
    const struct claim_counts counts = counts_of(claim, 0);
    unsigned cores = counts.cores_drift ? 0 : counts.cores;
    for (unsigned i = 0; counts.cores_drift && i < counts.places; i++) {
        claim_place_info info;
        if (claim_place_inspect(claim_nth_place(claim, i), &info) == CLAIM_OK)
            cores += info.cores;
    }
    return cores;
}

unsigned claim_alternative(claim_t claim)
{
    return counts_of(claim, 0).alternative;
}

unsigned claim_places(claim_t claim)
{
    return counts_of(claim, 0).places;
}

claim_place claim_nth_place(claim_t claim, unsigned index)
{
    const struct claim_counts counts = counts_of(claim, index);
    if (counts.places > 0 && index >= counts.places)
        error_record("the claim has %u places, so none has index %u", counts.places, index);
    return counts.place;
}

static const struct machine_tile *tile_of(const struct place *place)
{
    return &atomic_load(&place->claim)->machine->tiles[place->tile];
}

/* The closure begins with the place's handle. */
static claim_status ask_place(host_fn *fn, claim_place *closure, size_t size)
{
    const unsigned host = handle_host(closure->id);
    return host_call(host < host_count() ? host : host_self(), fn, closure, size);
}

struct inspection {
    claim_place place;
    claim_place_info info;
};

static claim_status answer_inspection(void *arg)
{
    struct inspection *inspection = arg;
    const struct place *place = place_find(inspection->place);
    if (place == NULL)
        return CLAIM_NO_SUCH_PLACE;
    const struct local_claim *local = atomic_load(&place->claim);
    inspection->info = (claim_place_info){
        .claim = {atomic_load(&local->id)},
        .index = atomic_load(&place->index),
        .cores = atomic_load(&place->scheduler.slot_count),
        .host = host_self(),
        .tile = place->tile,
        .numa_node = local->machine->nodes[tile_of(place)->node].os_index,
    };
    return place_find(inspection->place) != NULL
               ? CLAIM_OK
               : CLAIM_NO_SUCH_PLACE; /* it may have left meanwhile */
}

claim_status claim_place_inspect_sized(claim_place place, claim_place_info *out, size_t size)
{
    if (out == NULL || size < PLACE_INFO_SIZE_0_2)
        return FAIL(CLAIM_INVALID, "claim_place_inspect has nowhere to put its answer");
    struct inspection inspection = {.place = place};
    const claim_status status = ask_place(answer_inspection, &inspection.place, sizeof inspection);
    sized_write(out, size, &inspection.info, sizeof inspection.info);
    return status;
}

struct cpu_list {
    claim_place place;
    unsigned long words[MACHINE_MAX_CPUS / MASK_WORD_BITS];
};

static claim_status answer_cpus(void *arg)
{
    struct cpu_list *list = arg;
    const struct place *place = place_find(list->place);
    if (place == NULL)
        return CLAIM_NO_SUCH_PLACE;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    if (cpus == NULL)
        return FAIL_NO_MEMORY("a set of CPUs");
    struct local_claim *local = atomic_load(&place->claim);
    pthread_mutex_lock(&local->lock);
    for (unsigned i = 0; i < atomic_load(&place->scheduler.slot_count); i++)
        affinity_add_core(atomic_load(&place->scheduler.slots[i])->core, cpus);
    pthread_mutex_unlock(&local->lock);
    hwloc_bitmap_to_ulongs(cpus, MACHINE_MAX_CPUS / MASK_WORD_BITS, list->words);
    hwloc_bitmap_free(cpus);
    return place_find(list->place) != NULL ? CLAIM_OK
                                           : CLAIM_NO_SUCH_PLACE; /* it may have left meanwhile */
}

/* NULL on failure. */
static hwloc_cpuset_t cpus_of(claim_place place)
{
    struct cpu_list list = {.place = place};
    hwloc_cpuset_t cpus =
        ask_place(answer_cpus, &list.place, sizeof list) == CLAIM_OK ? hwloc_bitmap_alloc() : NULL;
    if (cpus != NULL)
        hwloc_bitmap_from_ulongs(cpus, MACHINE_MAX_CPUS / MASK_WORD_BITS, list.words);
    return cpus;
}

size_t claim_place_cpus(claim_place place, unsigned *cpus, size_t capacity)
{
    hwloc_cpuset_t set = cpus_of(place);
    size_t count = 0;
    for (int cpu = -1; set != NULL && (cpu = hwloc_bitmap_next(set, cpu)) >= 0; count++)
        if (cpus != NULL && count < capacity)
            cpus[count] = (unsigned)cpu;
    hwloc_bitmap_free(set);
    return count;
}

static void describe(claim_t claim, FILE *stream)
{
    const unsigned cores = claim_cores(claim);
    const unsigned places = claim_places(claim);
    (void)fprintf(stream, "%u core%s in %u place%s", cores, cores == 1 ? "" : "s", places,
                  places == 1 ? "" : "s");
    for (unsigned i = 0; cores > 0 && i < places; i++) {
        const claim_place place = claim_nth_place(claim, i);
        hwloc_cpuset_t cpus = cpus_of(place);
        char *list = NULL;
        if (cpus != NULL && hwloc_bitmap_list_asprintf(&list, cpus) >= 0)
            (void)fprintf(stream, "%s%s", i == 0 ? ": CPUs " : " | ", *list ? list : "none");
        if (handle_host(place.id) != 0)
            (void)fprintf(stream, " of rank %u", handle_host(place.id));
        free(list);
        hwloc_bitmap_free(cpus);
    }
}

size_t claim_describe(claim_t claim, char *text, size_t size)
{
    char *whole = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&whole, &length);
    if (stream != NULL) {
        describe(claim, stream);
        (void)fclose(stream);
    }
    if (text != NULL)
        (void)snprintf(text, size, "%s", whole != NULL ? whole : "");
    free(whole);
    return length;
}

void *claim_alloc(claim_place place, size_t size)
{
    if (handle_kind(place.id) == HANDLE_PLACE && handle_host(place.id) != host_self()) {
        error_record("the place is in another process; call claim_alloc there");
        return NULL;
    }
    const struct place *own = place_find(place);
    return own != NULL ? memory_alloc(size, tile_of(own)->node) : NULL;
}

void claim_free(void *memory, size_t size)
{
    if (memory != NULL)
        memory_free(memory, size);
}

#undef claim_place_inspect
claim_status claim_place_inspect(claim_place place, claim_place_info *out)
{
    return claim_place_inspect_sized(place, out, PLACE_INFO_SIZE_0_2);
}
