#include "dist/placement.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

static const struct part *part_at(const struct placement *placement, claim_place place)
{
    const unsigned seat = placement == NULL ? NO_SEAT : layout_seat_of(placement->layout, place);
    return seat == NO_SEAT ? NULL : &placement->parts[seat];
}

struct halo_listing {
    const struct layout *layout;
    struct part *part;
    size_t element_size;
};

/* Only counts, until there is room for the list. */
static void list_halo_box(const struct box *box, void *arg)
{
    const struct halo_listing *listing = arg;
    struct part *part = listing->part;
    if (part->halo != NULL) {
        const struct block from = layout_block(listing->layout, box->from);
        part->halo[part->halo_count] = (struct halo_copy){
            box->from, strided_of_box(box, part->block.stride, from.stride, listing->element_size)};
    }
    part->halo_count++;
}

static claim_status plan_exchange(const struct storage_request *request, struct part *part)
{
    if (!pattern_has_halo(&request->layout->pattern))
        return CLAIM_OK;
    struct halo_listing listing = {request->layout, part, request->element_size};
    plan_halo(request->layout, request->seat, list_halo_box, &listing);
    if (part->halo_count == 0)
        return CLAIM_OK;
    part->halo = calloc(part->halo_count, sizeof *part->halo);
    part->halo_count = 0;
    if (part->halo == NULL)
        return FAIL_NO_MEMORY("the plan of a halo exchange");
    plan_halo(request->layout, request->seat, list_halo_box, &listing);
    return CLAIM_OK;
}

static claim_status part_init(struct part *part, const struct storage_request *request,
                              const struct part *old)
{
    part->block = layout_block(request->layout, request->seat);
    claim_status status = CLAIM_OK;
    if (old != NULL && memcmp(old->block.spans, part->block.spans, sizeof part->block.spans) == 0)
        part->storage = old->storage;
    else
        status = storage_create(request, old == NULL ? NULL : &old->storage, &part->storage);
    return status == CLAIM_OK ? plan_exchange(request, part) : status;
}

claim_status placement_create(const struct pattern *pattern, const struct roll *roll,
                              size_t element_size, size_t stagger, const struct placement *old,
                              struct placement *out)
{
    struct layout *layout = layout_create(pattern, roll);
    if (layout == NULL)
        return CLAIM_NO_MEMORY;
    *out = (struct placement){layout, calloc(layout->count, sizeof *out->parts)};
    claim_status status = out->parts != NULL ? CLAIM_OK : FAIL_NO_MEMORY("the parts of an array");
    for (unsigned seat = 0; seat < layout->count && status == CLAIM_OK; seat++) {
        const struct storage_request request = {layout, seat, element_size, stagger};
        status = part_init(&out->parts[seat], &request, part_at(old, layout->seats[seat].place));
    }
    if (status != CLAIM_OK)
        placement_free(out, old);
    return status;
}

void placement_free(struct placement *placement, const struct placement *heir)
{
    for (unsigned seat = 0; placement->parts != NULL && seat < placement->layout->count; seat++) {
        const struct part *next = part_at(heir, placement->layout->seats[seat].place);
        storage_free(&placement->parts[seat].storage, next == NULL ? NULL : &next->storage);
        free(placement->parts[seat].halo);
    }
    free(placement->parts);
    free(placement->layout);
    *placement = (struct placement){0};
}
