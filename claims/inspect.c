/* What a claim was granted. The counts take no lock, so any activity may ask for them. */
#include "base/error.h"
#include "claims/claim.h"
#include "net/call.h"
#include "os-shim/affinity.h"
#include "os-shim/memory.h"
#include "runtime/place/local_claim.h"

#include <claims/place.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_CPUS = 16384, WORD_BITS = sizeof(unsigned long) * CHAR_BIT };

claim_t claim_current(void)
{
    const struct place *here = worker_place(this_worker);
    return (claim_t){here != NULL ? atomic_load(&atomic_load(&here->group)->id) : 0};
}

struct survey {
    claim_t claim;
    unsigned index;
    unsigned cores, places, alternative;
    bool cores_drift; /* elastic ones move on other hosts without our knowing */
    claim_place place;
};

static claim_status answer_survey(void *arg)
{
    struct survey *survey = arg;
    const struct claim *claim = find_claim(survey->claim);
    if (claim == NULL)
        return CLAIM_INVALID;
    const struct group *group = &claim->group;
    const bool spans = group_spans_hosts(group);
    survey->places = atomic_load(&group->order_count);
    survey->cores = atomic_load(spans ? &claim->branch.cores : &group->cores);
    survey->cores_drift = spans && atomic_load(&claim->branch.elastic);
    survey->alternative = atomic_load(&claim->branch.alternative);
    if (survey->index < survey->places)
        survey->place.id = atomic_load(&group->order[survey->index]);
    /* The record may have gone to another claim while we read it. */
    if (find_claim(survey->claim) != NULL)
        return CLAIM_OK;
    *survey = (struct survey){.claim = survey->claim, .index = survey->index};
    return CLAIM_INVALID;
}

/* All zeroes, with the cause, if the claim has retreated. */
static struct survey survey_of(claim_t claim, unsigned index)
{
    struct survey survey = {.claim = claim, .index = index};
    if ((answer_survey(&survey) != CLAIM_OK || survey.places == 0) && host_self() != 0)
        (void)host_call(0, answer_survey, &survey, sizeof survey);
    return survey;
}

unsigned claim_cores(claim_t claim)
{
    const struct survey survey = survey_of(claim, 0);
    unsigned cores = survey.cores_drift ? 0 : survey.cores;
    for (unsigned i = 0; survey.cores_drift && i < survey.places; i++) {
        claim_place_info info;
        if (claim_place_inspect(claim_nth_place(claim, i), &info) == CLAIM_OK)
            cores += info.cores;
    }
    return cores;
}

unsigned claim_alternative(claim_t claim)
{
    return survey_of(claim, 0).alternative;
}

unsigned claim_places(claim_t claim)
{
    return survey_of(claim, 0).places;
}

claim_place claim_nth_place(claim_t claim, unsigned index)
{
    const struct survey survey = survey_of(claim, index);
    if (survey.places > 0 && index >= survey.places)
        error_record("the claim has %u places, so none has index %u", survey.places, index);
    return survey.place;
}

static const struct machine_tile *tile_of(const struct place *place)
{
    return &atomic_load(&place->group)->machine->tiles[place->tile];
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
    const struct group *group = atomic_load(&place->group);
    inspection->info = (claim_place_info){
        .claim = {atomic_load(&group->id)},
        .index = atomic_load(&place->index),
        .cores = atomic_load(&place->crew.seat_count),
        .host = host_self(),
        .tile = place->tile,
        .numa_node = group->machine->nodes[tile_of(place)->node].os_index,
    };
    return place_find(inspection->place) != NULL ? CLAIM_OK : CLAIM_NO_SUCH_PLACE; /* still */
}

claim_status claim_place_inspect(claim_place place, claim_place_info *out)
{
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "claim_place_inspect has nowhere to put its answer");
    struct inspection inspection = {.place = place};
    const claim_status status = ask_place(answer_inspection, &inspection.place, sizeof inspection);
    *out = inspection.info;
    return status;
}

struct cpu_list {
    claim_place place;
    unsigned long words[MOST_CPUS / WORD_BITS];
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
    struct group *group = atomic_load(&place->group);
    pthread_mutex_lock(&group->lock);
    for (unsigned i = 0; i < atomic_load(&place->crew.seat_count); i++)
        affinity_add_core(atomic_load(&place->crew.seats[i])->core, cpus);
    pthread_mutex_unlock(&group->lock);
    hwloc_bitmap_to_ulongs(cpus, MOST_CPUS / WORD_BITS, list->words);
    hwloc_bitmap_free(cpus);
    return place_find(list->place) != NULL ? CLAIM_OK : CLAIM_NO_SUCH_PLACE; /* still */
}

/* NULL on failure. */
static hwloc_cpuset_t cpus_of(claim_place place)
{
    struct cpu_list list = {.place = place};
    hwloc_cpuset_t cpus =
        ask_place(answer_cpus, &list.place, sizeof list) == CLAIM_OK ? hwloc_bitmap_alloc() : NULL;
    if (cpus != NULL)
        hwloc_bitmap_from_ulongs(cpus, MOST_CPUS / WORD_BITS, list.words);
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
