/* Making, inspecting and destroying arrays. */
#include "dist/create.h"

#include "base/error.h"
#include "dist/store.h"

static claim_status create(claim_t claim, const claim_array_spec *spec,
                           const struct pattern *pattern, bool is_snapshot, claim_array *out)
{
    struct store *store;
    struct array *array;
    claim_status status = store_lock(claim, &store);
    if (status != CLAIM_OK)
        return status;
    status = array_begin(&array);
    if (status == CLAIM_OK) {
        array->claim = claim;
        array->type = spec->type;
        array->dims = spec->dims;
        array->element_size = spec_element_size(spec);
        array->follows = spec->follow;
        array->aligned = spec->align.with.id != 0 || is_snapshot;
        array->is_snapshot = is_snapshot;
        status = store_add(store, array, pattern);
        if (status == CLAIM_OK)
            *out = array_handle(array);
        else
            array_end(array);
    }
    store_release(store);
    return status;
}

claim_status create_snapshot(claim_t claim, const claim_array_spec *spec,
                             const struct pattern *pattern, claim_array *out)
{
    return create(claim, spec, pattern, true, out);
}

static claim_status aligned_pattern(claim_t claim, const claim_array_spec *spec,
                                    struct pattern *out)
{
    struct pin pin;
    if (pins_take(1, &spec->align.with, &pin) != CLAIM_OK)
        return FAIL(CLAIM_INVALID, "cannot align with that array: %s", claim_error());
    const struct pattern parent = pin.array->now.layout->pattern;
    const bool same_claim = pin.array->claim.id == claim.id;
    pins_drop(1, &pin);
    if (!same_claim)
        return FAIL(CLAIM_INVALID, "an array can be aligned only with one of the same claim");
    return pattern_from_spec(spec, &parent, out);
}

claim_status claim_array_create(claim_t claim, const claim_array_spec *spec, claim_array *out)
{
    if (spec == NULL || out == NULL)
        return FAIL(CLAIM_INVALID, "making an array needs a spec and a place for the handle");
    struct pattern pattern;
    const claim_status status = spec->align.with.id == 0 ? pattern_from_spec(spec, NULL, &pattern)
                                                         : aligned_pattern(claim, spec, &pattern);
    return status == CLAIM_OK ? create(claim, spec, &pattern, false, out) : status;
}

static claim_status choose_one(struct store *store, void *handle)
{
    struct array *array = array_find(*(const claim_array *)handle);
    if (array == NULL)
        return CLAIM_INVALID;
    store_choose(store, array);
    return CLAIM_OK;
}

claim_status claim_array_destroy(claim_array array)
{
    claim_array_info info;
    struct store *store;
    claim_status status = claim_array_inspect(array, &info);
    if (status == CLAIM_OK)
        status = store_seize(info.claim, choose_one, &array, &store);
    if (status != CLAIM_OK)
        return status;
    store_remove(store, store->frozen);
    store->frozen = NULL;
    store_release(store);
    return CLAIM_OK;
}

static claim_array_spec spec_of(const struct array *array)
{
    const struct pattern *pattern = &array->now.layout->pattern;
    claim_array_spec spec = {
        .type = array->type,
        .dims = array->dims,
        .record_size = array->type == CLAIM_RECORD ? array->element_size : 0,
        .align.with = array->aligned ? array_handle(array) : (claim_array){0},
        .max_places = pattern->max_places,
        .follow = array->follows,
    };
    for (unsigned dim = 0; dim < array->dims; dim++) {
        const struct axis *axis = &pattern->axes[dim];
        spec.shape[dim] = (size_t)axis->extent;
        spec.split[dim] = axis->split;
        spec.cycle[dim] = (size_t)axis->cycle;
        spec.halo[dim] = (size_t)axis->halo;
        spec.periodic[dim] = axis->periodic;
    }
    return spec;
}

claim_status claim_array_inspect(claim_array array, claim_array_info *out)
{
    struct pin pin;
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "inspecting an array needs a place for the result");
    const claim_status status = pins_take(1, &array, &pin);
    if (status != CLAIM_OK)
        return status;
    const struct window all = pattern_window(&pin.array->now.layout->pattern);
    *out = (claim_array_info){
        .claim = pin.array->claim,
        .spec = spec_of(pin.array),
        .size = window_size(&all),
        .element_size = pin.array->element_size,
        .places = pin.array->now.layout->count,
        .traffic = pin.array->traffic,
    };
    out->traffic.fetched = atomic_load_explicit(&pin.array->fetched, memory_order_relaxed);
    pins_drop(1, &pin);
    return CLAIM_OK;
}
