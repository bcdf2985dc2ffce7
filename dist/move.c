/* A move has three steps: memory for all new parts; copies into it; and, only at the commit, the
 * rows that travel as pages, since that takes them from the old parts. */
#include "dist/move.h"

#include "dist/halo.h"
#include "dist/transfer.h"
#include "dist/visit.h"

struct filling {
    struct array *array;
    unsigned seat;
    enum { MEASURE, COPY, COPY_ON_ALL_CORES, REMAP } step;
    size_t bytes; /* to be copied, or remapped */
    claim_status status;
};

/* The rows of a box with their side halos, which makes them contiguous. */
static struct strided whole_rows(const struct box *box, size_t row_bytes)
{
    const struct segment *rows = &box->along[0];
    const size_t bytes = (size_t)rows->length * row_bytes;
    return (struct strided){bytes, bytes, .to = rows->to * (ptrdiff_t)row_bytes,
                            .from = rows->from * (ptrdiff_t)row_bytes};
}

static size_t remap_rows(const struct array *array, const struct site *to, const struct site *from,
                         const struct box *box)
{
    const struct block *block = &array->coming.parts[to->seat].block;
    const size_t pitch = (size_t)block->stride[0], row_bytes = pitch * array->element_size;
    struct strided rows = whole_rows(box, row_bytes);
    const ptrdiff_t side_bytes = (ptrdiff_t)(block->origin % pitch * array->element_size);
    rows.to -= side_bytes;
    rows.from -= side_bytes;
    const size_t row_size = block->size / (size_t)span_count(&block->spans[0]);
    const size_t remapped = transfer_remap(to, from, &rows);
    return remapped / row_bytes * row_size + remapped % row_bytes * row_size / row_bytes;
}

static void fill_box(const struct box *box, void *arg)
{
    struct filling *filling = arg;
    struct array *array = filling->array;
    const struct part *part = &array->coming.parts[filling->seat];
    const struct site to = site_of_coming_part(array, filling->seat);
    const struct site from = site_of_part(array, box->from);
    const bool stays = to.place.id == from.place.id &&
                       part->storage.base == array->now.parts[box->from].storage.base;
    if (stays || filling->status != CLAIM_OK)
        return;
    if (transfer_can_remap(&to, &from)) {
        if (filling->step == REMAP)
            array->traffic.remapped += remap_rows(array, &to, &from, box);
    } else if (filling->step == MEASURE) {
        filling->bytes += box_size(box) * array->element_size;
    } else if (filling->step != REMAP) {
        const struct block old = layout_block(array->now.layout, box->from);
        const struct strided copy =
            strided_of_box(box, part->block.stride, old.stride, array->element_size);
        filling->status = transfer_all(&to, &from, &copy, filling->step == COPY_ON_ALL_CORES);
    }
}

static void fill_part(struct filling *filling)
{
    const struct array *array = filling->array;
    plan_move(array->now.layout, array->coming.layout, filling->seat, fill_box, filling);
}

static void fill_all_parts(struct filling *filling)
{
    for (filling->seat = 0; filling->seat < filling->array->coming.layout->count; filling->seat++)
        fill_part(filling);
}

static claim_status copy_into_part(unsigned seat, void *handle, bool at_place)
{
    struct filling filling = {array_find(*(const claim_array *)handle), seat,
                              .step = at_place ? COPY_ON_ALL_CORES : COPY};
    fill_part(&filling);
    return filling.status;
}

static claim_status copy_elements(struct array *array)
{
    struct filling measure = {array, .step = MEASURE};
    fill_all_parts(&measure);
    if (measure.bytes == 0)
        return CLAIM_OK;
    claim_array handle = array_handle(array);
    const struct visit visit = {
        .claim = array->claim,
        .layout = array->coming.layout,
        .window = pattern_window(&array->coming.layout->pattern),
        .replicas = ALL_REPLICAS,
        .fn = copy_into_part,
        .arg = &handle,
        .size = sizeof handle,
    };
    return visit_to_transfer(&visit, measure.bytes);
}

static void free_coming(struct array *list)
{
    for (struct array *array = list; array != NULL; array = array->next_frozen)
        placement_free(&array->coming, &array->now);
}

claim_status move_prepare(struct array *list, const struct roll *roll)
{
    claim_status status = CLAIM_OK;
    for (struct array *array = list; array && status == CLAIM_OK; array = array->next_frozen)
        status = placement_create(&array->now.layout->pattern, roll, array->element_size,
                                  array->stagger, &array->now, &array->coming);
    if (status != CLAIM_OK) {
        free_coming(list);
        return status;
    }
    for (struct array *array = list; array && status == CLAIM_OK; array = array->next_frozen)
        status = copy_elements(array);
    if (status != CLAIM_OK)
        move_abort(list);
    return status;
}

void move_commit(struct array *list)
{
    for (struct array *array = list; array != NULL; array = array->next_frozen) {
        fill_all_parts(&(struct filling){array, .step = REMAP});
        array->traffic.moves++;
        array->traffic.moved += layout_moved(array->now.layout, array->coming.layout);
        placement_free(&array->now, &array->coming);
        array->now = array->coming;
        array->coming = (struct placement){0};
        (void)halo_refresh(array);
    }
}

void move_abort(struct array *list)
{
    free_coming(list);
    /* A part that grew in place may have had rows copied over some of its old halo. */
    for (struct array *array = list; array != NULL; array = array->next_frozen)
        (void)halo_refresh(array);
}
