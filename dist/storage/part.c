/* Plain pointers to the elements at the caller's place. */
#include "base/error.h"
#include "dist/storage/owned_pin.h"
#include "dist/storage/view.h"

#include <claims.h>
#include <stdlib.h>

claim_status claim_view_open(claim_view view, claim_part *out)
{
    if (out == NULL)
        return FAIL(CLAIM_INVALID, "opening an array needs a place for the part");
    *out = (claim_part){0};
    struct owned_pin *owned = malloc(sizeof *owned);
    if (owned == NULL)
        return FAIL_NO_MEMORY("opening an array");
    struct array_pin *pin = &owned->pin;
    struct array_window window;
    pins_yield_to_move(view.array);
    claim_status status = views_pin(1, &view, pin, &window);
    if (status == CLAIM_OK && pin->array->facts.claim.id != claim_current().id) {
        pins_drop(1, pin);
        status = FAIL(CLAIM_INVALID, "only an activity of an array's own claim can open it");
    }
    if (status != CLAIM_OK) {
        free(owned);
        return status;
    }
    pin_prolong(pin, FOR_OPEN_PART);
    owned->before_drop = NULL;
    owned_pin_add(owned);
    *out = view_part(pin->array, layout_part_of(pin->array->now.layout, claim_here()), &window);
    return CLAIM_OK;
}

claim_status claim_array_open(claim_array array, claim_part *out)
{
    return claim_view_open(claim_view_of(array), out);
}

claim_status claim_array_close(claim_array array)
{
    struct owned_pin *owned = owned_pin_find(array, FOR_OPEN_PART);
    if (owned == NULL)
        return FAIL(CLAIM_INVALID, "the calling activity does not have this array open");
    return owned_pin_free(owned);
}

claim_part claim_part_slice(const claim_part *part, unsigned dim, size_t begin, size_t end)
{
    if (part == NULL || dim >= DIMS)
        return (claim_part){0};
    claim_part slice = *part;
    end = end < part->count[dim] ? end : part->count[dim];
    if (begin >= end || part->size == 0)
        return (claim_part){.element_size = part->element_size};
    slice.count[dim] = end - begin;
    slice.size = slice.count[0] * slice.count[1] * slice.count[2] * slice.count[3];
    slice.first[dim] = claim_part_index(part, dim, begin);
    if (part->cycle[dim].gap != 0)
        slice.cycle[dim].phase = (part->cycle[dim].phase + begin) % part->cycle[dim].length;
    slice.data = (char *)part->data + (ptrdiff_t)(begin * part->element_size) * part->stride[dim];
    return slice;
}

claim_part claim_part_share(const claim_part *part)
{
    const size_t rows = part == NULL ? 0 : part->count[0];
    const size_t member = claim_team_place_rank(), members = claim_team_place_size();
    return claim_part_slice(part, 0, rows * member / members, rows * (member + 1) / members);
}
