/* The caller spawns the visits of its own host's parts. The other parts are numbered, and form a
 * tree: each visit spawns a few more, each with a range of those numbers, and merges their results
 * with its own. */
#include "dist/storage/visit.h"

#include "base/error.h"
#include "base/handle.h"

#include <claims.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_BYTES_TO_SPAWN = 1 << 20, MOST_BYTES_READ_DIRECTLY = 32 << 10 };

enum { CHILDREN = 4 };

struct result_sum {
    pthread_mutex_t lock;
    visit_merge_fn *merge;
    const void *arg;
    void *bytes;
};

struct result_report {
    struct result_sum *sum; /* on the host that it is sent to */
    alignas(max_align_t) char bytes[];
};

/* A visit as a plain value. */
struct visit_closure {
    claim_array array;
    bool coming, is_root;
    struct array_window window;
    enum replicas replicas;
    uint64_t fn, merge;
    unsigned part_index;
    unsigned root_host, first, end; /* the range of those below it */
    unsigned parent_host;
    struct result_sum *parent;
    size_t result_size, size;
    alignas(max_align_t) char arg[];
};

struct visit_spawner {
    const struct array_layout *layout;
    const struct visit_closure *own;
    struct visit_closure *child; /* the same bytes, changed for each child in turn */
    unsigned passed, group_size; /* of the numbered parts */
    unsigned own_index;
};

static const struct array_placement *placement_for(const struct array *array, bool coming)
{
    return coming ? &array->coming : &array->now;
}

static bool is_numbered(const struct visit_spawner *spawner, unsigned part_index)
{
    return handle_host(spawner->layout->parts[part_index].place.id) != spawner->own->root_host;
}

static void count_part(unsigned part_index, void *arg)
{
    struct visit_spawner *spawner = arg;
    spawner->passed += is_numbered(spawner, part_index);
}

static void run_visit(void *arg);

static void spawn_if_child(unsigned part_index, void *arg)
{
    struct visit_spawner *spawner = arg;
    const struct visit_closure *own = spawner->own;
    struct visit_closure *child = spawner->child;
    const claim_place place = spawner->layout->parts[part_index].place;
    child->part_index = part_index;
    child->first = child->end = 0;
    if (is_numbered(spawner, part_index)) {
        const unsigned number = spawner->passed++, size = spawner->group_size;
        if (number < own->first || number >= own->end || (number - own->first) % size != 0)
            return;
        child->first = number + 1;
        child->end = own->end - number < size ? own->end : number + size;
    } else if (!own->is_root) {
        return;
    } else if (place.id == claim_here().id) {
        spawner->own_index = part_index;
        return;
    }
    host_at_async(place, run_visit, child, sizeof *child + child->size);
}

/* On a host that has a record of the array. Returns the part that is the caller's to visit. */
static unsigned spawn_children(struct visit_closure *closure, struct result_sum *sum)
{
    struct visit_closure own = *closure;
    const struct array_placement *placement = placement_for(array_find(own.array), own.coming);
    struct visit_spawner spawner = {placement->layout, &own, closure, .own_index = own.part_index};
    if (own.is_root) {
        own.root_host = closure->root_host = host_self();
        if (!placement_is_local(placement))
            layout_each_part(spawner.layout, &own.window, own.replicas, count_part, &spawner);
        own.end = spawner.passed;
    }
    spawner.passed = 0;
    spawner.group_size = (own.end - own.first + CHILDREN - 1) / CHILDREN;
    closure->is_root = false;
    closure->parent_host = host_self();
    closure->parent = sum;
    layout_each_part(spawner.layout, &own.window, own.replicas, spawn_if_child, &spawner);
    *closure = own;
    return spawner.own_index;
}

static bool has_children(const struct visit_closure *closure)
{
    return closure->is_root || closure->first < closure->end;
}

static claim_status take_report(void *arg)
{
    const struct result_report *report = arg;
    struct result_sum *sum = report->sum;
    pthread_mutex_lock(&sum->lock);
    sum->merge(sum->bytes, report->bytes, sum->arg);
    pthread_mutex_unlock(&sum->lock);
    return CLAIM_OK;
}

static claim_status fold_part(struct visit_closure *closure, unsigned part_index, void *result)
{
    visit_fold_fn *fold = (visit_fold_fn *)function_import(closure->fn);
    return part_index != NO_PART ? fold(part_index, closure->arg, true, result) : CLAIM_OK;
}

/* `result` and `below` are all zeroes. */
static claim_status fold_subtree(struct visit_closure *closure, void *result, void *below)
{
    struct result_sum sum = {PTHREAD_MUTEX_INITIALIZER,
                             (visit_merge_fn *)function_import(closure->merge), closure->arg,
                             below};
    claim_scope scope;
    claim_finish_begin(&scope);
    const claim_status folded = fold_part(closure, spawn_children(closure, &sum), result);
    claim_fail(folded, claim_error());
    const claim_status status = claim_finish_end(&scope);
    if (status == CLAIM_OK)
        sum.merge(result, below, closure->arg);
    return status;
}

static claim_status fold_and_report(struct visit_closure *closure)
{
    const size_t size = closure->result_size;
    struct result_report *report = calloc(1, sizeof *report + 2 * size);
    if (report == NULL)
        return FAIL_NO_MEMORY("the result of work on an array");
    report->sum = closure->parent;
    claim_status status = has_children(closure)
                              ? fold_subtree(closure, report->bytes, report->bytes + size)
                              : fold_part(closure, closure->part_index, report->bytes);
    if (status == CLAIM_OK)
        status =
            host_call_each(&closure->parent_host, 1, take_report, report, sizeof *report + size);
    free(report);
    return status;
}

static claim_status visit_subtree(struct visit_closure *closure)
{
    const unsigned own =
        has_children(closure) ? spawn_children(closure, NULL) : closure->part_index;
    visit_fn *fn = (visit_fn *)function_import(closure->fn);
    return own != NO_PART ? fn(own, closure->arg, true) : CLAIM_OK;
}

/* In an activity of the claim, inside a finish. */
static void run_visit(void *arg)
{
    struct visit_closure *closure = arg;
    const claim_status status =
        closure->result_size > 0 ? fold_and_report(closure) : visit_subtree(closure);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

claim_status visit_places(const struct part_visit *visit)
{
    struct visit_closure *closure = malloc(sizeof *closure + visit->size);
    if (closure == NULL)
        return FAIL_NO_MEMORY("work on an array");
    const struct visit_result *result = &visit->result;
    struct result_sum sum = {PTHREAD_MUTEX_INITIALIZER, result->merge, visit->arg, result->into};
    *closure = (struct visit_closure){
        .array = array_handle(visit->array),
        .coming = visit->coming,
        .is_root = true,
        .window = visit->window,
        .replicas = visit->replicas,
        .fn = function_export(result->size > 0 ? (any_fn *)result->fold : (any_fn *)visit->fn),
        .merge = function_export((any_fn *)result->merge),
        .part_index = NO_PART,
        .parent_host = host_self(),
        .parent = &sum,
        .result_size = result->size,
        .size = visit->size,
    };
    memcpy(closure->arg, visit->arg, visit->size);

    const claim_t claim = visit->array->facts.claim;
    claim_status status;
    if (claim_current().id == claim.id) {
        claim_scope scope;
        claim_finish_begin(&scope);
        run_visit(closure);
        status = claim_finish_end(&scope);
    } else {
        status = claim_infect(claim, run_visit, closure, sizeof *closure + visit->size);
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
    const struct part_visit *visit = local->visit;
    if (local->status != CLAIM_OK)
        return;
    local->status = visit->result.size > 0
                        ? visit->result.fold(part_index, visit->arg, false, visit->result.into)
                        : visit->fn(part_index, visit->arg, false);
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
