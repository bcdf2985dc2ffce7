/* A place sorts the elements that it needs by owner, and sends each owner its list as runs. Those
 * of its own part need no list if they are dense: their whole range is copied. */
#include "dist/compute/gather_plan.h"

#include "base/error.h"
#include "dist/storage/locator.h"
#include "dist/storage/view.h"
#include "os-shim/pages.h"

#include <claims.h>
#include <inttypes.h>
#include <stdlib.h>

/* A key is a part index above an offset, so keys sort by owner. */
enum { OFFSET_BITS = 46 };

static unsigned owner_of(uint64_t key)
{
    return (unsigned)(key >> OFFSET_BITS);
}

static ptrdiff_t offset_of(uint64_t key)
{
    return (ptrdiff_t)(key % (UINT64_C(1) << OFFSET_BITS));
}

/* An index whose element comes in a letter. */
struct listed_index {
    uint64_t key;
    size_t number; /* among the place's indices */
};

struct planning {
    const struct team_call *call;
    const struct array *indices, *source;
    struct place_plan *plan;
    unsigned own_part; /* whose elements need no list, or NO_PART */
    struct listed_index *listed;
    size_t listed_count, listed_room;
    uint64_t *wanted; /* the keys of those, sorted, each once */
    size_t wanted_count;
};

/* To an owner. */
struct gather_request {
    claim_place from;
    struct element_run runs[];
};

static size_t slot_bytes(const struct place_plan *plan)
{
    return (plan->starts[plan->rows] + 1) * sizeof *plan->slots;
}

static claim_status list_rows(struct planning *planning, const claim_part *part, unsigned node)
{
    struct place_plan *plan = planning->plan;
    plan->rows = part->count[0];
    plan->starts = calloc(plan->rows + 1, sizeof *plan->starts);
    if (plan->starts == NULL)
        return FAIL_NO_MEMORY("a gather plan");
    const bool is_ragged = planning->indices->facts.item_size != 0;
    for (size_t i = 0; i < plan->rows; i++)
        plan->starts[i + 1] =
            plan->starts[i] +
            (is_ragged ? ((const claim_row *)part->data)[i].count : part->size / plan->rows);
    plan->slots = memory_alloc(slot_bytes(plan), node);
    return plan->slots != NULL ? CLAIM_OK : CLAIM_NO_MEMORY;
}

static int64_t index_at(const void *indices, claim_type type, size_t k)
{
    if (type == CLAIM_I32)
        return ((const int32_t *)indices)[k];
    return type == CLAIM_U32 ? ((const uint32_t *)indices)[k] : ((const int64_t *)indices)[k];
}

static claim_status refuse_index(int64_t index, claim_type type, size_t row, size_t size)
{
    const bool is_negative = index < 0 && type != CLAIM_U64;
    return FAIL(CLAIM_INVALID,
                "index %s%" PRIu64 ", in row %zu of a gather plan, is not in an array of %zu",
                is_negative ? "-" : "", is_negative ? -(uint64_t)index : (uint64_t)index, row,
                size);
}

static claim_status list_index(struct planning *planning, struct element_address address,
                               size_t number)
{
    if (planning->listed_count == planning->listed_room) {
        planning->listed_room = 2 * planning->listed_room + 64;
        void *grown =
            reallocarray(planning->listed, planning->listed_room, sizeof *planning->listed);
        if (grown == NULL)
            return FAIL_NO_MEMORY("a gather plan");
        planning->listed = grown;
    }
    planning->listed[planning->listed_count++] = (struct listed_index){
        (uint64_t)address.part_index << OFFSET_BITS | (uint64_t)address.offset, number};
    return CLAIM_OK;
}

/* An index of an own element gets its offset as a slot, and any other is listed. */
static claim_status locate_all(struct planning *planning, const claim_part *part)
{
    const struct array_facts *facts = &planning->indices->facts;
    const claim_type type = facts->item_size != 0 ? facts->item_type : facts->type;
    const struct locator locator = locator_for(planning->source, claim_here());
    const unsigned own_part = planning->own_part;
    const struct position_range own =
        own_part != NO_PART ? locator_range(&locator, own_part) : (struct position_range){0};
    const size_t *starts = planning->plan->starts;
    uint32_t *slots = planning->plan->slots;
    size_t least = SIZE_MAX, most = 0;
    for (size_t i = 0; i < planning->plan->rows; i++) {
        const void *row = claim_part_row(part, (ptrdiff_t)i);
        if (facts->item_size != 0)
            row = ((const claim_row *)row)->items;
        for (size_t first = starts[i], count = starts[i + 1] - first, k = 0; k < count; k++) {
            const int64_t index = index_at(row, type, k);
            size_t offset = (size_t)index - own.start;
            if (offset >= own.length) {
                if ((uint64_t)index >= locator.size)
                    return refuse_index(index, type, claim_part_index(part, 0, i), locator.size);
                const struct element_address address = locator_find(&locator, (size_t)index);
                if (address.part_index != own_part) {
                    if (list_index(planning, address, first + k) != CLAIM_OK)
                        return CLAIM_NO_MEMORY;
                    continue;
                }
                offset = (size_t)address.offset;
            }
            slots[first + k] = (uint32_t)offset;
            least = offset < least ? offset : least;
            most = offset > most ? offset : most;
        }
    }
    planning->plan->own = least <= most ? (struct element_run){(ptrdiff_t)least, most - least + 1}
                                        : (struct element_run){0};
    return CLAIM_OK;
}

/* A radix sort, which skips the bits that all keys share. */
static claim_status sort_listed(struct planning *planning)
{
    enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
    const size_t count = planning->listed_count;
    struct listed_index *from = planning->listed;
    uint64_t differing = 0;
    bool is_sorted = true;
    for (size_t k = 1; k < count; k++) {
        differing |= from[k].key ^ from[0].key;
        is_sorted &= from[k - 1].key <= from[k].key;
    }
    if (is_sorted)
        return CLAIM_OK;
    struct listed_index *to = reallocarray(NULL, count, sizeof *to);
    if (to == NULL)
        return FAIL_NO_MEMORY("a gather plan");
    while (differing != 0) {
        const int shift = __builtin_ctzll(differing);
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
        size_t next[DIGITS + 1] = {0};
        for (size_t k = 0; k < count; k++)
            next[(from[k].key >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        for (size_t k = 0; k < count; k++)
            to[next[(from[k].key >> shift) % DIGITS]++] = from[k];
        planning->listed = to;
        to = from;
        from = planning->listed;
    }
    planning->listed_room = count;
    free(to);
    return CLAIM_OK;
}

/* Slots wrap around as unsigned numbers do, so they are right once the first offset is taken off.
 */
static claim_status assign_slots(struct planning *planning)
{
    struct place_plan *plan = planning->plan;
    const uint32_t first_offset = (uint32_t)plan->own.offset;
    for (size_t k = 0; k < plan->starts[plan->rows] && first_offset != 0; k++)
        plan->slots[k] -= first_offset;
    if (sort_listed(planning) != CLAIM_OK)
        return CLAIM_NO_MEMORY;
    const struct listed_index *listed = planning->listed;
    uint64_t *wanted = planning->wanted =
        reallocarray(NULL, planning->listed_count + 1, sizeof *wanted);
    if (wanted == NULL)
        return FAIL_NO_MEMORY("a gather plan");
    size_t distinct = 0;
    for (size_t k = 0; k < planning->listed_count; k++) {
        if (distinct == 0 || listed[k].key != wanted[distinct - 1])
            wanted[distinct++] = listed[k].key;
        plan->slots[listed[k].number] = (uint32_t)(plan->own.length + distinct - 1);
    }
    planning->wanted_count = distinct;
    if (plan->own.length + distinct > UINT32_MAX)
        return FAIL(CLAIM_INVALID, "a gather plan brings at most %u elements to a place",
                    UINT32_MAX);
    plan->values = calloc(plan->own.length + distinct + 1, planning->source->facts.element_size);
    return plan->values != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a gather plan");
}

static claim_status list_needs(struct planning *planning)
{
    const struct array_layout *layout = planning->indices->now.layout;
    const struct array_window all = pattern_window(&layout->pattern);
    const unsigned part_index = layout_part_of(layout, claim_here());
    const claim_part part = view_part(planning->indices, part_index, &all);
    struct place_plan *plan = planning->plan;
    claim_status status =
        list_rows(planning, &part, part_index != NO_PART ? layout->parts[part_index].node : 0);
    if (status == CLAIM_OK)
        status = locate_all(planning, &part);
    if (status == CLAIM_OK &&
        plan->own.length > 2 * (plan->starts[plan->rows] - planning->listed_count)) {
        planning->own_part = NO_PART; /* too sparse to copy their whole range */
        planning->listed_count = 0;
        status = locate_all(planning, &part);
    }
    return status == CLAIM_OK ? assign_slots(planning) : status;
}

/* By rank: which of `wanted` a member's place has, and the bytes of the requests to and from it. */
struct rank_tables {
    size_t *first, *count, *sizes, *came;
    claim_place *places;
};

static claim_status find_owners(const struct planning *planning, const struct rank_tables *tables)
{
    for (size_t first = 0, end = 0; first < planning->wanted_count; first = end) {
        const unsigned owner = owner_of(planning->wanted[first]);
        while (end < planning->wanted_count && owner_of(planning->wanted[end]) == owner)
            end++;
        struct place_ranks ranks;
        const claim_status status =
            mail_ranks_at(planning->call, planning->source->now.layout->parts[owner].place, &ranks);
        if (status != CLAIM_OK)
            return status;
        tables->first[ranks.first] = first;
        tables->count[ranks.first] = end - first;
        tables->places[ranks.first] = ranks.place;
    }
    return CLAIM_OK;
}

/* Returns its bytes. */
static size_t write_request(struct gather_request *request, const uint64_t *keys, size_t count)
{
    request->from = claim_here();
    size_t runs = 0;
    for (size_t k = 0; k < count; k++)
        if (k > 0 && keys[k] == keys[k - 1] + 1)
            request->runs[runs - 1].length++;
        else
            request->runs[runs++] = (struct element_run){offset_of(keys[k]), 1};
    return sizeof *request + runs * sizeof *request->runs;
}

static claim_status list_peers(struct place_plan *plan, const struct rank_tables *tables,
                               const char *requests)
{
    size_t peers = 0;
    for (unsigned rank = 0; rank < claim_team_size(); rank++)
        peers += tables->count[rank] + tables->came[rank] > 0;
    plan->peers = calloc(peers + 1, sizeof *plan->peers);
    if (plan->peers == NULL)
        return FAIL_NO_MEMORY("a gather plan");
    for (unsigned rank = 0; rank < claim_team_size(); requests += tables->came[rank++]) {
        if (tables->count[rank] + tables->came[rank] == 0)
            continue;
        struct gather_peer *peer = &plan->peers[plan->peer_count++];
        peer->place = tables->places[rank];
        peer->first_slot = plan->own.length + tables->first[rank];
        peer->received = tables->count[rank];
        if (tables->came[rank] == 0)
            continue;
        const struct gather_request *request = (const struct gather_request *)requests;
        const size_t bytes = tables->came[rank] - sizeof *request;
        peer->place = request->from;
        peer->runs = malloc(bytes);
        if (peer->runs == NULL)
            return FAIL_NO_MEMORY("a gather plan");
        memcpy(peer->runs, request->runs, bytes);
        for (; peer->run_count < bytes / sizeof *peer->runs; peer->run_count++)
            peer->sent += request->runs[peer->run_count].length;
    }
    return CLAIM_OK;
}

static claim_status swap_requests(const struct planning *planning)
{
    const size_t size = claim_team_size();
    size_t *numbers = calloc(4 * size, sizeof *numbers);
    claim_place *places = calloc(size, sizeof *places);
    char *requests = malloc(size * sizeof(struct gather_request) +
                            planning->wanted_count * sizeof(struct element_run));
    void *received = NULL;
    claim_status status = CLAIM_NO_MEMORY;
    if (numbers == NULL || places == NULL || requests == NULL) {
        error_record("there is no memory for a gather plan");
        goto free_all;
    }
    const struct rank_tables tables = {numbers, numbers + size, numbers + 2 * size,
                                       numbers + 3 * size, places};
    status = find_owners(planning, &tables);
    for (size_t rank = 0, at = 0; rank < size; at += tables.sizes[rank++])
        if (planning->wanted != NULL && tables.count[rank] > 0)
            tables.sizes[rank] =
                write_request((struct gather_request *)(requests + at),
                              planning->wanted + tables.first[rank], tables.count[rank]);
    if (status == CLAIM_OK)
        status = claim_team_all_to_all_varying(requests, tables.sizes, &received, tables.came);
    if (status == CLAIM_OK && planning->plan != NULL)
        status = list_peers(planning->plan, &tables, received);
free_all:
    free(received);
    free(requests);
    free(places);
    free(numbers);
    return status;
}

void place_plan_free(struct place_note *note)
{
    struct place_plan *plan = (struct place_plan *)note;
    for (unsigned i = 0; i < plan->peer_count; i++)
        free(plan->peers[i].runs);
    free(plan->peers);
    free(plan->values);
    if (plan->slots != NULL)
        memory_free(plan->slots, slot_bytes(plan));
    free(plan->starts);
    free(plan);
}

claim_status place_plan_create(const struct team_call *call, const struct array *indices,
                               const struct array *source, struct place_plan **out)
{
    struct planning planning = {call, indices, source,
                                .own_part = layout_part_of(source->now.layout, claim_here())};
    claim_status status = CLAIM_OK;
    if (out != NULL) {
        planning.plan = calloc(1, sizeof *planning.plan);
        if (planning.plan == NULL)
            return FAIL_NO_MEMORY("a gather plan");
        planning.plan->note = (struct place_note){claim_here(), .release = place_plan_free};
        planning.plan->indices_serial = indices->now.serial;
        planning.plan->source_serial = source->now.serial;
        status = list_needs(&planning);
    }
    free(planning.listed);
    if (status == CLAIM_OK)
        status = swap_requests(&planning);
    free(planning.wanted);
    if (out != NULL && status == CLAIM_OK)
        *out = planning.plan;
    else if (out != NULL)
        place_plan_free(&planning.plan->note);
    return status;
}
