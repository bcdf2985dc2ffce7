#include "dist/storage/visit.h"

#include "base/error.h"

#include <claims.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_BYTES_TO_SPAWN = 1 << 20, MOST_BYTES_READ_DIRECTLY = 32 << 10 };

/* A visit as a plain value. */
struct visit_closure {
    claim_array array;
    bool coming;
    struct array_window window;
    enum replicas replicas;
    uint64_t fn;
    unsigned part_index;
    size_t size;
    alignas(max_align_t) char arg[];
};

struct visit_spawner {
    const struct array_layout *layout;
    struct visit_closure *closure;
    unsigned own_index;
};

static const struct array_placement *placement_for(const struct array *array, bool coming)
{
    return coming ? &array->coming : &array->now;
}

static void run_visit(void *arg)
{
    struct visit_closure *closure = arg;
    visit_fn *fn = (visit_fn *)function_import(closure->fn);
    const claim_status status = fn(closure->part_index, closure->arg, true);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

static void spawn_visit(unsigned part_index, void *arg)
{
    struct visit_spawner *spawner = arg;
    const claim_place place = spawner->layout->parts[part_index].place;
    spawner->closure->part_index = part_index;
    if (place.id == claim_here().id)
        spawner->own_index = part_index;
    else
        host_at_async(place, run_visit, spawner->closure,
                      sizeof *spawner->closure + spawner->closure->size);
}

/* In an activity of the claim, on a host that has a record of the array, inside a finish. */
static void spawn_visits(void *arg)
{
    struct visit_closure *closure = arg;
    const struct array_layout *layout =
        placement_for(array_find(closure->array), closure->coming)->layout;
    struct visit_spawner spawner = {layout, closure, NO_PART};
    layout_each_part(layout, &closure->window, closure->replicas, spawn_visit, &spawner);
    closure->part_index = spawner.own_index;
    if (closure->part_index != NO_PART)
        run_visit(closure);
}

claim_status visit_places(const struct part_visit *visit)
{
    struct visit_closure *closure = malloc(sizeof *closure + visit->size);
    if (closure == NULL)
        return FAIL_NO_MEMORY("work on an array");
    *closure = (struct visit_closure){
        .array = array_handle(visit->array),
        .coming = visit->coming,
        .window = visit->window,
        .replicas = visit->replicas,
        .fn = function_export((any_fn *)visit->fn),
        .size = visit->size,
    };
    memcpy(closure->arg, visit->arg, visit->size);

    const claim_t claim = visit->array->facts.claim;
    claim_status status;
    if (claim_current().id == claim.id) {
        claim_scope scope;
        claim_finish_begin(&scope);
        spawn_visits(closure);
        status = claim_finish_end(&scope);
    } else {
        status = claim_infect(claim, spawn_visits, closure, sizeof *closure + visit->size);
    }
    free(closure);
    return status;
}

struct local_visit {
    const struct part_visit *visit;
    claim_status status;
};

static void visit_directly(unsigned part_index, void *arg)
{
    struct local_visit *local = arg;
    if (local->status == CLAIM_OK)
        local->status = local->visit->fn(part_index, local->visit->arg, false);
}

static claim_status visit_from_here(const struct part_visit *visit)
{
    struct local_visit local = {visit, CLAIM_OK};
    layout_each_part(placement_for(visit->array, visit->coming)->layout, &visit->window,
                     visit->replicas, visit_directly, &local);
    return local.status;
}

claim_status visit_to_read(const struct part_visit *visit, size_t bytes)
{
    return bytes <= MOST_BYTES_READ_DIRECTLY && placement_is_local(&visit->array->now)
               ? visit_from_here(visit)
               : visit_places(visit);
}

struct sized_visit {
    const struct part_visit *visit;
    size_t bytes;
};

/* In a team the other cores are taken. */
static bool may_spawn(const void *unused)
{
    (void)unused;
    return claim_team_size() == 1;
}

static bool may_run_here(const void *arg)
{
    const struct sized_visit *transfer = arg;
    const struct part_visit *visit = transfer->visit;
    return !may_spawn(NULL) || (transfer->bytes < LEAST_BYTES_TO_SPAWN &&
                                placement_is_local(placement_for(visit->array, visit->coming)));
}

claim_status visit_to_transfer(const struct part_visit *visit, size_t bytes)
{
    return may_run_here(&(struct sized_visit){visit, bytes}) ? visit_from_here(visit)
                                                             : visit_places(visit);
}

static claim_status broadcast(void *arg, size_t spawns)
{
    const struct sized_visit *transfer = arg;
    return spawns ? visit_places(transfer->visit) : visit_from_here(transfer->visit);
}

claim_status visit_to_broadcast(const struct part_visit *visit, size_t bytes)
{
    static const claim_variant WAYS[] = {{"push", broadcast, false, may_run_here},
                                         {"pull", broadcast, true, may_spawn}};
    static claim_selector selector = {.name = "view.broadcast", .variants = WAYS, .count = 2};
    const int magnitude = 63 - __builtin_clzll(bytes | 1);
    return claim_select_on(&selector, (uint64_t)magnitude, &(struct sized_visit){visit, bytes});
}
