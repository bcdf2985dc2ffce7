#include "dist/storage/visit.h"

#include "base/error.h"

#include <claims.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES_WORTH_A_TRIP = 1 << 20, BYTES_READ_FROM_AFAR = 32 << 10 };

/* A visit as a plain value. */
struct errand {
    claim_array array;
    bool coming;
    struct window window;
    enum replicas replicas;
    uint64_t fn;
    unsigned seat;
    size_t size;
    alignas(max_align_t) char arg[];
};

struct tour {
    const struct layout *layout;
    struct errand *errand;
    unsigned own_seat;
};

static const struct placement *placement_for(const struct array *array, bool coming)
{
    return coming ? &array->coming : &array->now;
}

static void run_errand(void *arg)
{
    struct errand *errand = arg;
    visit_fn *fn = (visit_fn *)function_import(errand->fn);
    const claim_status status = fn(errand->seat, errand->arg, true);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

static void send_errand(unsigned seat, void *arg)
{
    struct tour *tour = arg;
    const claim_place place = tour->layout->seats[seat].place;
    tour->errand->seat = seat;
    if (place.id == claim_here().id)
        tour->own_seat = seat;
    else
        host_at_async(place, run_errand, tour->errand, sizeof *tour->errand + tour->errand->size);
}

/* In an activity of the claim, on a host that has a record of the array, inside a finish. */
static void make_tour(void *arg)
{
    struct errand *errand = arg;
    const struct layout *layout = placement_for(array_find(errand->array), errand->coming)->layout;
    struct tour tour = {layout, errand, NO_SEAT};
    layout_each_seat(layout, &errand->window, errand->replicas, send_errand, &tour);
    errand->seat = tour.own_seat;
    if (errand->seat != NO_SEAT)
        run_errand(errand);
}

claim_status visit_places(const struct visit *visit)
{
    struct errand *errand = malloc(sizeof *errand + visit->size);
    if (errand == NULL)
        return FAIL_NO_MEMORY("work on an array");
    *errand = (struct errand){
        .array = array_handle(visit->array),
        .coming = visit->coming,
        .window = visit->window,
        .replicas = visit->replicas,
        .fn = function_export((any_fn *)visit->fn),
        .size = visit->size,
    };
    memcpy(errand->arg, visit->arg, visit->size);

    const claim_t claim = visit->array->facts.claim;
    claim_status status;
    if (claim_current().id == claim.id) {
        claim_scope scope;
        claim_finish_begin(&scope);
        make_tour(errand);
        status = claim_finish_end(&scope);
    } else {
        status = claim_infect(claim, make_tour, errand, sizeof *errand + visit->size);
    }
    free(errand);
    return status;
}

struct stay {
    const struct visit *visit;
    claim_status status;
};

static void visit_from_afar(unsigned seat, void *arg)
{
    struct stay *stay = arg;
    if (stay->status == CLAIM_OK)
        stay->status = stay->visit->fn(seat, stay->visit->arg, false);
}

static claim_status visit_from_here(const struct visit *visit)
{
    struct stay stay = {visit, CLAIM_OK};
    layout_each_seat(placement_for(visit->array, visit->coming)->layout, &visit->window,
                     visit->replicas, visit_from_afar, &stay);
    return stay.status;
}

claim_status visit_to_read(const struct visit *visit, size_t bytes)
{
    return bytes <= BYTES_READ_FROM_AFAR && placement_is_local(&visit->array->now)
               ? visit_from_here(visit)
               : visit_places(visit);
}

struct transfer {
    const struct visit *visit;
    size_t bytes;
};

/* In a team the other cores are taken. */
static bool may_travel(const void *unused)
{
    (void)unused;
    return claim_team_size() == 1;
}

static bool may_stay(const void *arg)
{
    const struct transfer *transfer = arg;
    const struct visit *visit = transfer->visit;
    return !may_travel(NULL) || (transfer->bytes < BYTES_WORTH_A_TRIP &&
                                 placement_is_local(placement_for(visit->array, visit->coming)));
}

claim_status visit_to_transfer(const struct visit *visit, size_t bytes)
{
    return may_stay(&(struct transfer){visit, bytes}) ? visit_from_here(visit)
                                                      : visit_places(visit);
}

static claim_status broadcast(void *arg, size_t travels)
{
    const struct transfer *transfer = arg;
    return travels ? visit_places(transfer->visit) : visit_from_here(transfer->visit);
}

claim_status visit_to_broadcast(const struct visit *visit, size_t bytes)
{
    static const claim_variant WAYS[] = {{"push", broadcast, false, may_stay},
                                         {"pull", broadcast, true, may_travel}};
    static claim_selector selector = {.name = "view.broadcast", .variants = WAYS, .count = 2};
    const int magnitude = 63 - __builtin_clzll(bytes | 1);
    return claim_select_on(&selector, (uint64_t)magnitude, &(struct transfer){visit, bytes});
}
