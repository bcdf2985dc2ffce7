#include "dist/storage/storage.h"

#include "base/error.h"
#include "base/recycle.h"
#include "base/sanitizer.h"
#include "os-shim/node_heap.h"
#include "os-shim/pages.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LEAST_FOR_PAGES = NODE_HEAP_MOST };

/* A reserved range takes up to three of the 65,530 mappings that Linux gives a process. Further
 * parts are plain memory, which the kernel merges with its neighbours into one mapping. */
enum { MOST_RESERVED_RANGES = 8192 };

static _Atomic unsigned reserved_ranges;

/* The pages of snapshots that have ended. Whoever makes a slot busy has it to itself. */
enum { SPARES = 8, LARGEST_SPARE = 4 << 20 };
enum spare_state { SPARE_EMPTY, SPARE_BUSY, SPARE_FULL };

static struct {
    _Atomic enum spare_state state;
    struct part_storage storage;
} spares[SPARES];

static void unreserve(const struct part_storage *storage)
{
    pages_unreserve(storage->base, storage->reserved);
    atomic_fetch_sub(&reserved_ranges, 1);
}

static bool enter_spare(unsigned slot, enum spare_state expected)
{
    return atomic_compare_exchange_strong(&spares[slot].state, &expected, SPARE_BUSY);
}

/* Find the base of pages that are laid out as `wanted` is. */
static bool take_spare(struct part_storage *wanted)
{
    for (unsigned slot = 0; slot < SPARES && wanted->base == NULL; slot++) {
        if (!enter_spare(slot, SPARE_FULL))
            continue;
        const struct part_storage *spare = &spares[slot].storage;
        if (spare->reserved == wanted->reserved && spare->node == wanted->node &&
            spare->backed.begin == wanted->backed.begin && spare->backed.end == wanted->backed.end)
            wanted->base = spare->base;
        atomic_store(&spares[slot].state, wanted->base == NULL ? SPARE_FULL : SPARE_EMPTY);
    }
    return wanted->base != NULL;
}

/* When all slots are full they give way in turn, so that sizes no longer in use go. */
static bool keep_spare(const struct part_storage *storage)
{
    static atomic_uint turn;
    unsigned slot = 0;
    while (slot < SPARES && !enter_spare(slot, SPARE_EMPTY))
        slot++;
    if (slot == SPARES) {
        slot = atomic_fetch_add(&turn, 1) % SPARES;
        if (!enter_spare(slot, SPARE_FULL))
            return false;
        unreserve(&spares[slot].storage);
    }
    spares[slot].storage = *storage;
    atomic_store(&spares[slot].state, SPARE_FULL);
    return true;
}

/* Only the margins: to allow the rest again would make its shadow resident, an eighth as large. */
static void allow_margins(const struct part_storage *storage)
{
    if (!program_has_asan() || storage->reserved == 0)
        return;
    const struct byte_range backed = storage->backed, used = storage->used;
    asan_unpoison(storage->base + backed.begin, used.begin - backed.begin);
    asan_unpoison(storage->base + used.end, backed.end - used.end);
}

/* Have AddressSanitizer report an access to the rest of the part's pages, as it does beside a block
 * of the heap.
 */
static void forbid_margins(const struct part_storage *storage)
{
    if (!program_has_asan())
        return;
    const struct byte_range backed = storage->backed, used = storage->used;
    asan_poison(storage->base + backed.begin, used.begin - backed.begin);
    asan_poison(storage->base + used.end, backed.end - used.end);
}

static size_t round_down(size_t value, size_t unit)
{
    return value - value % unit;
}

static size_t round_up(size_t value, size_t unit)
{
    return round_down(value + unit - 1, unit);
}

size_t storage_stagger(unsigned serial)
{
    return (size_t)(serial % 8) * (4096 + 7 * CACHE_LINE);
}

/* The pages of `used`, and all of each huge page that it fills by half. */
static struct byte_range pages_for(struct byte_range used)
{
    const size_t page = pages_size();
    struct byte_range pages = {round_down(used.begin, page), round_up(used.end, page)};
    if (used.end - used.begin < PAGES_HUGE / 2)
        return pages;
    if (used.begin % PAGES_HUGE <= PAGES_HUGE / 2)
        pages.begin = round_down(used.begin, PAGES_HUGE);
    if (used.end % PAGES_HUGE >= PAGES_HUGE / 2)
        pages.end = round_up(used.end, PAGES_HUGE);
    return pages;
}

/* The bytes of the whole array, if its parts are to span it; otherwise 0. */
static size_t bytes_to_span(const struct array_pattern *pattern, size_t row_bytes)
{
    const struct pattern_axis *rows = &pattern->axes[0];
    if (!pattern_splits_only_rows(pattern))
        return 0;
    const size_t bytes = (size_t)(rows->extent + 2 * rows->halo) * row_bytes;
    return rows->split == CLAIM_BLOCK && bytes >= LEAST_FOR_PAGES ? bytes : 0;
}

/* An overrun must not land in the next mapping, where a sanitizer would not see it. */
static size_t bytes_to_reserve(size_t bytes)
{
    return round_up(bytes + program_has_asan(), PAGES_HUGE);
}

static bool reserve(struct part_storage *storage, size_t bytes)
{
    storage->reserved = bytes_to_reserve(bytes);
    if (atomic_fetch_add(&reserved_ranges, 1) < MOST_RESERVED_RANGES)
        storage->base = pages_reserve(storage->reserved);
    if (storage->base == NULL)
        atomic_fetch_sub(&reserved_ranges, 1);
    return storage->base != NULL;
}

/* Its pages go to the node that touches them first. */
static claim_status create_plain(size_t bytes, size_t origin, struct part_storage *out)
{
    const size_t size = round_up(bytes, pages_size());
    char *base = pages_map(size, 0, PROT_READ | PROT_WRITE);
    if (base == NULL)
        return FAIL(CLAIM_NO_MEMORY, "there is no memory for %zu bytes of an array", bytes);
    *out = (struct part_storage){
        .origin = base + origin, .base = base, .reserved = size, .is_plain = true};
    return CLAIM_OK;
}

static claim_status create_on_heap(size_t bytes, size_t origin, unsigned node,
                                   struct part_storage *out)
{
    char *base = node_heap_alloc(bytes, node);
    if (base == NULL)
        return FAIL_NO_MEMORY("a part of an array");
    memset(base, 0, bytes);
    *out = (struct part_storage){.origin = base + origin, .base = base};
    return CLAIM_OK;
}

static claim_status create_reusable(size_t bytes, size_t origin, unsigned node,
                                    struct part_storage *out)
{
    const struct byte_range used = {SNAPSHOT_STAGGER, SNAPSHOT_STAGGER + bytes};
    struct part_storage storage = {.reserved = bytes_to_reserve(used.end),
                                   .backed = pages_for(used),
                                   .used = used,
                                   .node = node};
    if (take_spare(&storage)) {
        memset(storage.base + used.begin, 0, bytes);
    } else if (!reserve(&storage, used.end)) {
        return create_plain(bytes, origin, out);
    } else {
        const claim_status status = pages_back(storage.base + storage.backed.begin,
                                               storage.backed.end - storage.backed.begin, node);
        if (status != CLAIM_OK) {
            storage_free(&storage, NULL);
            return status;
        }
    }
    storage.origin = storage.base + used.begin + origin;
    storage.is_reusable = true;
    forbid_margins(&storage);
    *out = storage;
    return CLAIM_OK;
}

static claim_status allocate(const struct storage_request *request, const struct part_storage *old,
                             struct part_storage *out)
{
    const struct index_block block = layout_block(request->layout, request->part_index);
    const size_t bytes = block.stored * request->format.element_size;
    const size_t origin = block.origin * request->format.element_size;
    const size_t row_bytes = (size_t)block.stride[0] * request->format.element_size;
    const size_t all_bytes =
        request->format.item_size != 0 ? 0 : bytes_to_span(&request->layout->pattern, row_bytes);
    const unsigned node = request->layout->parts[request->part_index].node;
    struct part_storage storage = {0};
    *out = storage;
    if (bytes == 0)
        return CLAIM_OK;
    if (request->format.stagger == SNAPSHOT_STAGGER && bytes >= LEAST_FOR_PAGES &&
        bytes <= LARGEST_SPARE && (old == NULL || !old->spans_array))
        return create_reusable(bytes, origin, node, out);

    /* Where addresses are short, as under `ulimit -v`, a part of its own size still works. */
    if (old != NULL && old->spans_array)
        storage = *old;
    else if (all_bytes != 0 && reserve(&storage, request->format.stagger + all_bytes))
        storage.spans_array = true;
    else if (bytes < LEAST_FOR_PAGES)
        return create_on_heap(bytes, origin, node, out);
    else if (!reserve(&storage, request->format.stagger + bytes))
        return create_plain(bytes, origin, out);

    const size_t rows_before = storage.spans_array ? (size_t)block.spans[0].first : 0;
    const size_t begin = request->format.stagger + rows_before * row_bytes;
    storage.origin = storage.base + begin + origin;
    storage.used = (struct byte_range){begin, begin + bytes};
    storage.backed = pages_for(storage.used);
    const claim_status status = pages_back(storage.base + storage.backed.begin,
                                           storage.backed.end - storage.backed.begin, node);
    if (status != CLAIM_OK) {
        storage_free(&storage, old);
        return status;
    }
    /* While two share a range, the margins of each may be the other's rows. */
    if (old != NULL && old->base == storage.base)
        allow_margins(old);
    else
        forbid_margins(&storage);
    *out = storage;
    return CLAIM_OK;
}

claim_status storage_create(const struct storage_request *request, const struct part_storage *old,
                            struct part_storage *out)
{
    const claim_status status = allocate(request, old, out);
    if (status != CLAIM_OK || request->format.item_size == 0 || out->origin == NULL)
        return status;
    const struct index_block block = layout_block(request->layout, request->part_index);
    out->rows = (claim_row *)out->origin - block.origin;
    out->row_count = block.stored;
    for (size_t i = 0; i < out->row_count; i++)
        out->rows[i].item_size = (uint32_t)request->format.item_size;
    return CLAIM_OK;
}

static void free_all(const struct part_storage *storage)
{
    for (size_t i = 0; i < storage->row_count; i++)
        free(storage->rows[i].items);
    if (storage->reserved == 0) {
        node_heap_free(storage->base);
    } else if (!storage->is_plain) {
        if (!storage->is_reusable || !keep_spare(storage))
            unreserve(storage);
    } else if (munmap(storage->base, storage->reserved) != 0) {
        pages_release(storage->base, storage->reserved); /* a gap would be one mapping too many */
    }
}

void storage_free(const struct part_storage *storage, const struct part_storage *successor)
{
    allow_margins(storage);
    if (successor == NULL || successor->base != storage->base) {
        free_all(storage);
        return;
    }
    forbid_margins(successor);
    const struct byte_range own = storage->backed, kept = successor->backed;
    if (own.begin < kept.begin)
        pages_release(storage->base + own.begin,
                      (own.end < kept.begin ? own.end : kept.begin) - own.begin);
    if (own.end > kept.end) {
        const size_t begin = own.begin > kept.end ? own.begin : kept.end;
        pages_release(storage->base + begin, own.end - begin);
    }
}
