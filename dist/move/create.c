/* Making, inspecting and destroying arrays. */
#include "dist/move/create.h"

#include "base/error.h"
#include "dist/layout/sized.h"
#include "dist/move/change.h"
#include "dist/move/freeze.h"
#include "dist/storage/pin.h"

struct create_request {
    struct array_facts facts;
    struct array_pattern pattern;
    claim_array made;
};

static claim_status create_on_host_0(void *arg)
{
    struct create_request *request = arg;
    struct array_store *store;
    claim_status status = store_of_claim(request->facts.claim, &store);
    if (status == CLAIM_OK)
        status = store_lock(store, request->facts.claim);
    if (status != CLAIM_OK)
        return status;
    status = store_add(store, &request->facts, &request->pattern, &request->made);
    store_unlock(store);
    return status;
}

claim_status create_array(const struct array_facts *facts, const struct array_pattern *pattern,
                          claim_array *out)
{
    struct create_request request = {.facts = *facts, .pattern = *pattern};
    const claim_status status = host_run(0, create_on_host_0, &request, sizeof request);
    if (status == CLAIM_OK)
        *out = request.made;
    return status;
}

static claim_status aligned_pattern(claim_t claim, const claim_array_spec *spec,
                                    struct array_pattern *out)
{
    struct array_pin pin;
    if (pins_take(1, &spec->align.with, &pin) != CLAIM_OK)
        return FAIL(CLAIM_INVALID, "cannot align with that array: %s", claim_error());
    const struct array_pattern parent = pin.array->now.layout->pattern;
    const bool same_claim = pin.array->facts.claim.id == claim.id;
    pins_drop(1, &pin);
    if (!same_claim)
        return FAIL(CLAIM_INVALID, "an array can be aligned only with one of the same claim");
    return pattern_from_spec(spec, &parent, out);
}

static claim_status make_ragged(struct array_facts *facts, const struct array_pattern *pattern)
{
    if (pattern_has_replicas(pattern))
        return FAIL(CLAIM_INVALID, "a ragged array cannot have replicas");
    if (facts->element_size > UINT32_MAX)
        return FAIL(CLAIM_INVALID, "an item of a ragged array has less than 4 GiB");
    facts->item_type = facts->type;
    facts->item_size = facts->element_size;
    facts->type = CLAIM_RECORD;
    facts->element_size = sizeof(claim_row);
    return CLAIM_OK;
}

static claim_status create_from_spec(claim_t claim, const claim_array_spec *spec, bool is_ragged,
                                     claim_array *out)
{
    struct array_pattern pattern;
    const claim_status status = spec->align.with.id == 0 ? pattern_from_spec(spec, NULL, &pattern)
                                                         : aligned_pattern(claim, spec, &pattern);
    if (status != CLAIM_OK)
        return status;
    struct array_facts facts = {
        .claim = claim,
        .type = spec->type,
        .dims = spec->dims,
        .element_size = spec_element_size(spec),
        .follows = spec->follow,
        .aligned = spec->align.with.id != 0,
    };
    if (is_ragged && make_ragged(&facts, &pattern) != CLAIM_OK)
        return CLAIM_INVALID;
    return create_array(&facts, &pattern, out);
}

static claim_status create_sized(claim_t claim, const claim_array_spec *spec, size_t spec_size,
                                 bool is_ragged, claim_array *out)
{
    if (spec == NULL || out == NULL)
        return FAIL(CLAIM_INVALID, "making an array needs a spec and a place for the handle");
    claim_array_spec own;
    const claim_status status = sized_read_spec(spec, spec_size, &own);
    return status == CLAIM_OK ? create_from_spec(claim, &own, is_ragged, out) : status;
}

claim_status claim_array_create_sized(claim_t claim, const claim_array_spec *spec, size_t spec_size,
                                      claim_array *out)
{
    return create_sized(claim, spec, spec_size, false, out);
}

claim_status claim_ragged_create_sized(claim_t claim, const claim_array_spec *spec,
                                       size_t spec_size, claim_array *out)
{
    return create_sized(claim, spec, spec_size, true, out);
}

claim_status claim_ragged_inspect(claim_array array, claim_type *type, size_t *item_size)
{
    if (type == NULL || item_size == NULL)
        return FAIL(CLAIM_INVALID, "inspecting an array needs a place for the result");
    struct array_pin pin;
    const claim_status status = pins_take(1, &array, &pin);
    if (status != CLAIM_OK)
        return status;
    *type = pin.array->facts.item_type;
    *item_size = pin.array->facts.item_size;
    pins_drop(1, &pin);
    return *item_size != 0 ? CLAIM_OK : FAIL(CLAIM_INVALID, "the array is not ragged");
}

static claim_status choose_one(struct array_store *store, void *handle)
{
    struct array *array = array_find(*(const claim_array *)handle);
    if (array == NULL)
        return CLAIM_INVALID;
    batch_add(&store->batch, array);
    return CLAIM_OK;
}

static claim_status destroy_on_host_0(void *handle)
{
    claim_t claim;
    struct array_store *store;
    claim_status status = array_claim(*(const claim_array *)handle, &claim);
    if (status == CLAIM_OK)
        status = store_of_claim(claim, &store);
    if (status == CLAIM_OK)
        status = store_freeze(store, claim, STEP_FREEZE_TO_END, choose_one, handle);
    if (status != CLAIM_OK)
        return status;
    store_remove(store, batch_nth(&store->batch, 0));
    store_unlock(store);
    return CLAIM_OK;
}

claim_status claim_array_destroy(claim_array array)
{
    return host_run(0, destroy_on_host_0, &array, sizeof array);
}

static claim_array_spec spec_of(const struct array *array)
{
    const struct array_pattern *pattern = &array->now.layout->pattern;
    claim_array_spec spec = {
        .type = array->facts.type,
        .dims = array->facts.dims,
        .record_size = array->facts.type == CLAIM_RECORD ? array->facts.element_size : 0,
        .align.with = array->facts.aligned ? array_handle(array) : (claim_array){0},
        .max_places = pattern->max_places,
        .follow = array->facts.follows,
    };
    for (unsigned dim = 0; dim < array->facts.dims; dim++) {
        const struct pattern_axis *axis = &pattern->axes[dim];
        spec.shape[dim] = (size_t)axis->extent;
        spec.split[dim] = axis->split;
        spec.cycle[dim] = (size_t)axis->cycle;
        spec.halo[dim] = (size_t)axis->halo;
        spec.periodic[dim] = axis->periodic;
    }
    return spec;
}

struct traffic_query {
    claim_array array;
    claim_array_traffic traffic;
};

static claim_status report_counts(void *handle)
{
    array_report_counts(array_find(*(const claim_array *)handle));
    return CLAIM_OK;
}

static claim_status read_traffic(void *arg)
{
    struct traffic_query *query = arg;
    const struct array *array = array_find(query->array);
    if (array == NULL)
        return CLAIM_INVALID;
    query->traffic =
        (claim_array_traffic){array->moves, array->moved, array->remapped, array->fetched};
    return CLAIM_OK;
}

claim_status claim_array_inspect_sized(claim_array array, claim_array_info *out, size_t size,
                                       size_t spec_size)
{
    struct array_pin pin;
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "inspecting an array needs a place for the result");
    claim_status status = pins_take(1, &array, &pin);
    if (status != CLAIM_OK)
        return status;
    const struct array_window all = pattern_window(&pin.array->now.layout->pattern);
    claim_array_info info = {
        .claim = pin.array->facts.claim,
        .spec = spec_of(pin.array),
        .size = window_size(&all),
        .element_size = pin.array->facts.element_size,
        .places = pin.array->now.layout->count,
    };
    struct traffic_query query = {.array = array};
    const struct array_placement *now = &pin.array->now;
    status = host_run_each(now->hosts, now->host_count, report_counts, &array, sizeof array);
    if (status == CLAIM_OK)
        status = host_call(0, read_traffic, &query, sizeof query);
    info.traffic = query.traffic;
    pins_drop(1, &pin);
    return status == CLAIM_OK ? sized_write_info(out, size, spec_size, &info) : status;
}

#undef claim_array_create
claim_status claim_array_create(claim_t claim, const claim_array_spec *spec, claim_array *out)
{
    return claim_array_create_sized(claim, spec, SPEC_SIZE_0_2, out);
}

#undef claim_array_inspect
claim_status claim_array_inspect(claim_array array, claim_array_info *out)
{
    return claim_array_inspect_sized(array, out, INFO_SIZE_0_2, SPEC_SIZE_0_2);
}
