#include "dist/storage/placement.h"

#include "base/error.h"
#include "base/handle.h"
#include "runtime/hosts.h"

#include <stdlib.h>
#include <string.h>

bool place_is_on_this_host(claim_place place)
{
    return handle_host(place.id) == host_self();
}

bool placement_is_present(const struct array_placement *placement)
{
    for (unsigned i = 0; i < placement->host_count; i++)
        if (placement->hosts[i] == host_self())
            return true;
    return false;
}

bool placement_is_local(const struct array_placement *placement)
{
    return placement->host_count == 1 && placement_is_present(placement);
}

static const struct array_part *part_at(const struct array_placement *placement, claim_place place)
{
    const unsigned part_index =
        placement == NULL ? NO_PART : layout_part_of(placement->layout, place);
    return part_index == NO_PART ? NULL : &placement->parts[part_index];
}

struct halo_listing {
    const struct array_placement *placement;
    size_t element_size;
    unsigned receiver;
    bool failed;
};

static void list_halo_box(const struct plan_box *box, void *arg)
{
    struct halo_listing *listing = arg;
    const struct array_layout *layout = listing->placement->layout;
    const bool sends = place_is_on_this_host(layout->parts[box->from].place);
    const bool receives = listing->receiver != box->from &&
                          place_is_on_this_host(layout->parts[listing->receiver].place);
    if (listing->failed || (!sends && !receives))
        return;
    struct array_part *to = &listing->placement->parts[listing->receiver];
    struct array_part *from = &listing->placement->parts[box->from];
    const struct strided copy =
        strided_of_box(box, to->block.stride, from->block.stride, listing->element_size);
    listing->failed = (sends && !halo_plan_add(&from->halo, listing->receiver, true, &copy)) ||
                      (receives && !halo_plan_add(&to->halo, box->from, false, &copy));
}

static claim_status plan_exchange(const struct array_placement *placement, size_t element_size)
{
    const struct array_layout *layout = placement->layout;
    struct halo_listing listing = {.placement = placement, .element_size = element_size};
    if (pattern_has_halo(&layout->pattern))
        for (; listing.receiver < layout->count; listing.receiver++)
            plan_halo(layout, listing.receiver, list_halo_box, &listing);
    return listing.failed ? FAIL_NO_MEMORY("the plan of a halo exchange") : CLAIM_OK;
}

static claim_status part_init(struct array_part *part, const struct storage_request *request,
                              const struct array_placement *before)
{
    const claim_place place = request->layout->parts[request->part_index].place;
    part->block = layout_block(request->layout, request->part_index);
    if (!place_is_on_this_host(place))
        return CLAIM_OK;
    const struct array_part *old = part_at(before, place);
    if (old == NULL || memcmp(old->block.spans, part->block.spans, sizeof part->block.spans) != 0)
        return storage_create(request, old == NULL ? NULL : &old->storage, &part->storage);
    part->storage = old->storage;
    return CLAIM_OK;
}

/* The host is the top of a place's id, so in the order of ids its places are side by side. */
unsigned list_hosts(const struct array_layout *layout, unsigned *hosts)
{
    unsigned count = 0;
    for (unsigned rank = 0; rank < layout->count; rank++) {
        const unsigned host = handle_host(layout->parts[layout->parts[rank].by_id].place.id);
        if (count == 0 || host != hosts[count - 1])
            hosts[count++] = host;
    }
    return count;
}

claim_status placement_create(struct array_layout *layout, struct cell_format format,
                              const struct array_placement *old, struct array_placement *out)
{
    static _Atomic uint64_t placements;
    if (layout == NULL)
        return CLAIM_NO_MEMORY;
    *out = (struct array_placement){
        .layout = layout,
        .parts = aligned_alloc(alignof(struct array_part), layout->count * sizeof *out->parts),
        .hosts = calloc(layout->count, sizeof *out->hosts),
        .serial = atomic_fetch_add(&placements, 1) + 1,
    };
    if (out->parts != NULL)
        memset(out->parts, 0, layout->count * sizeof *out->parts);
    if (out->parts == NULL || out->hosts == NULL) {
        placement_free(out, old);
        return FAIL_NO_MEMORY("the parts of an array");
    }
    out->host_count = list_hosts(layout, out->hosts);
    claim_status status = CLAIM_OK;
    for (unsigned part_index = 0; part_index < layout->count && status == CLAIM_OK; part_index++)
        status = part_init(&out->parts[part_index],
                           &(struct storage_request){layout, part_index, format}, old);
    if (status == CLAIM_OK)
        status = plan_exchange(out, format.element_size);
    if (status != CLAIM_OK)
        placement_free(out, old);
    return status;
}

void placement_free(struct array_placement *placement, const struct array_placement *successor)
{
    for (unsigned part_index = 0; placement->parts != NULL && part_index < placement->layout->count;
         part_index++) {
        const struct array_part *next =
            part_at(successor, placement->layout->parts[part_index].place);
        storage_free(&placement->parts[part_index].storage, next == NULL ? NULL : &next->storage);
        halo_plan_free(&placement->parts[part_index].halo);
    }
    free(placement->hosts);
    free(placement->parts);
    free(placement->layout);
    *placement = (struct array_placement){0};
}
