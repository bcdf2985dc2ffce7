/* Elements are copied before the commit. Rows that are remapped as pages move only during the
 * commit, since remapping takes them from the old parts. So do the rows of a ragged array that stay
 * at their place. */
#include "dist/move/move.h"

#include "dist/storage/cells.h"
#include "dist/storage/transfer.h"
#include "dist/storage/visit.h"

struct part_fill {
    struct array *array;
    unsigned part_index;
    enum { MEASURE, COPY, COPY_ON_ALL_CORES, REMAP } step;
    size_t bytes;    /* to be copied */
    size_t remapped; /* elements */
    claim_status status;
};

/* The rows of a box with their side halos, which makes them contiguous. */
static struct strided whole_rows(const struct plan_box *box, size_t row_bytes)
{
    const struct span_segment *rows = &box->along[0];
    const size_t bytes = (size_t)rows->length * row_bytes;
    return (struct strided){bytes, bytes, .to = rows->to * (ptrdiff_t)row_bytes,
                            .from = rows->from * (ptrdiff_t)row_bytes};
}

static size_t remap_rows(const struct array *array, const struct endpoint *to,
                         const struct endpoint *from, const struct plan_box *box)
{
    const struct index_block *block = &array->coming.parts[to->part_index].block;
    const size_t pitch = (size_t)block->stride[0], row_bytes = pitch * array->facts.element_size;
    struct strided rows = whole_rows(box, row_bytes);
    const ptrdiff_t side_bytes = (ptrdiff_t)(block->origin % pitch * array->facts.element_size);
    rows.to -= side_bytes;
    rows.from -= side_bytes;
    const size_t row_size = block->size / (size_t)span_count(&block->spans[0]);
    const size_t remapped = transfer_remap(to, from, &rows);
    return remapped / row_bytes * row_size + remapped % row_bytes * row_size / row_bytes;
}

static void fill_box(const struct plan_box *box, void *arg)
{
    struct part_fill *fill = arg;
    struct array *array = fill->array;
    const struct array_part *part = &array->coming.parts[fill->part_index];
    const struct endpoint to = endpoint_of_coming_part(array, fill->part_index);
    const struct endpoint from = endpoint_of_part(array, box->from);
    const bool stays = to.place.id == from.place.id &&
                       part->storage.base == array->now.parts[box->from].storage.base;
    if (stays || fill->status != CLAIM_OK)
        return;
    const struct array_part *old = &array->now.parts[box->from];
    const struct strided copy =
        strided_of_box(box, part->block.stride, old->block.stride, array->facts.element_size);
    if (array->facts.item_size != 0 && to.place.id == from.place.id) {
        if (fill->step == REMAP)
            cells_swap_rows(&copy, part->storage.origin, old->storage.origin);
    } else if (transfer_can_remap(&to, &from)) {
        if (fill->step == REMAP)
            fill->remapped += remap_rows(array, &to, &from, box);
    } else if (fill->step == MEASURE) {
        fill->bytes += box_size(box) * array->facts.element_size;
    } else if (fill->step != REMAP) {
        fill->status = transfer_all(&to, &from, &copy, fill->step == COPY_ON_ALL_CORES);
    }
}

static void fill_part(struct part_fill *fill)
{
    const struct array *array = fill->array;
    plan_move(array->now.layout, array->coming.layout, fill->part_index, fill_box, fill);
}

static void fill_all_parts(struct part_fill *fill)
{
    for (fill->part_index = 0; fill->part_index < fill->array->coming.layout->count;
         fill->part_index++)
        if (place_is_on_this_host(fill->array->coming.layout->parts[fill->part_index].place))
            fill_part(fill);
}

static claim_status copy_into_part(unsigned part_index, void *handle, bool at_place)
{
    struct part_fill fill = {array_find(*(const claim_array *)handle), part_index,
                             .step = at_place ? COPY_ON_ALL_CORES : COPY};
    fill_part(&fill);
    return fill.status;
}

claim_status move_begin(struct array *array, struct array_layout *layout)
{
    const claim_status status =
        placement_create(layout, format_of(&array->facts), &array->now, &array->coming);
    if (status == CLAIM_OK)
        host_stay_alert(true);
    return status;
}

claim_status move_copy(struct array *array)
{
    claim_array handle = array_handle(array);
    const struct part_visit visit = {
        .array = array,
        .coming = true,
        .window = pattern_window(&array->coming.layout->pattern),
        .replicas = ALL_REPLICAS,
        .fn = copy_into_part,
        .arg = &handle,
        .size = sizeof handle,
    };
    /* Only a part's own host knows what it has kept, and what can be remapped. */
    if (!placement_is_local(&array->coming))
        return visit_places(&visit);
    struct part_fill measure = {array, .step = MEASURE};
    fill_all_parts(&measure);
    return measure.bytes == 0 ? CLAIM_OK : visit_to_transfer(&visit, measure.bytes);
}

void move_commit(struct array *array)
{
    if (array->coming.layout == NULL)
        return;
    struct part_fill fill = {array, .step = REMAP};
    fill_all_parts(&fill);
    array_count(array, fill.remapped, 0);
    array_report_counts(array); /* the record may end after this move */
    if (host_self() == 0) {
        array->moves++;
        array->moved += layout_moved(array->now.layout, array->coming.layout);
    }
    placement_free(&array->now, &array->coming);
    array->now = array->coming;
    array->coming = (struct array_placement){0};
    host_stay_alert(false);
}

void move_abort(struct array *array)
{
    if (array->coming.layout == NULL)
        return;
    placement_free(&array->coming, &array->now);
    host_stay_alert(false);
}
