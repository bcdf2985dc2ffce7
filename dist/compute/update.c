/* Scattering, accumulating and sending by position. A caller sorts its updates into one batch for
 * each recipient. In a team those are the members, each of which has its own elements of its
 * place's part; anywhere else they are the parts. */
#include "base/element.h"
#include "base/error.h"
#include "base/handle.h"
#include "dist/compute/update_batch.h"
#include "dist/storage/access.h"
#include "dist/storage/locator.h"
#include "dist/storage/pin.h"
#include "runtime/team/mail.h"

#include <claims.h>
#include <stdlib.h>

enum {
    ELEMENTS_OF_A_MEMBER = 64, /* in a row, so that members share few cache lines */
    FEW_MEMBERS = 16, /* up to here, empty batches cost less than agreeing to leave them out */
};

struct update_list {
    size_t count;
    const size_t *positions;
    const char *values;
};

struct recipient {
    struct letter *letter; /* a batch, or NULL */
    char *next, *end;      /* the room in it */
};

/* Who gets the updates of a part. */
struct part_recipients {
    struct recipient *first;
    unsigned count;
    struct position_range positions;
};

struct routing {
    struct update update;
    struct array *array;
    unsigned count;
    struct recipient *recipients;
    struct part_recipients *destinations; /* by part index */
    unsigned *order;                      /* in which batches are applied */
};

static claim_status check(const struct routing *routing, const struct update_list *list)
{
    const struct array *array = routing->array;
    if (list->count > 0 && (list->positions == NULL || list->values == NULL))
        return FAIL(CLAIM_INVALID, "the positions or values of %zu updates are NULL", list->count);
    if (pattern_has_replicas(&array->now.layout->pattern))
        return FAIL(CLAIM_INVALID, "an array with replicas cannot be updated by position");
    if ((routing->update.kind == APPEND) != (array->facts.item_size != 0))
        return FAIL(CLAIM_INVALID, "a ragged array, and only such a one, takes claim_ragged_send");
    if (routing->update.kind == COMBINE &&
        element_combiner_for(array->facts.type, routing->update.op) == NULL)
        return CLAIM_INVALID;
    return access_check_writable(array);
}

static claim_status routing_begin(struct routing *routing, unsigned recipients,
                                  const struct update_list *list)
{
    const claim_status status = check(routing, list);
    if (status != CLAIM_OK)
        return status;
    routing->recipients = calloc(recipients, sizeof *routing->recipients);
    routing->destinations =
        calloc(routing->array->now.layout->count, sizeof *routing->destinations);
    routing->order = calloc(recipients, sizeof *routing->order);
    if (!routing->recipients || !routing->destinations || !routing->order)
        return FAIL_NO_MEMORY("a list of updates");
    routing->count = recipients;
    return CLAIM_OK;
}

static void routing_end(const struct routing *routing)
{
    for (unsigned i = 0; i < routing->count; i++)
        free(routing->recipients[i].letter);
    free(routing->recipients);
    free(routing->destinations);
    free(routing->order);
}

static struct batch *batch_of(const struct letter *letter)
{
    return (struct batch *)letter->bytes;
}

/* A batch starts with room for `first_bytes` of entries, and then doubles. */
static claim_status grow_batch(struct recipient *recipient, size_t first_bytes)
{
    struct letter *old = recipient->letter;
    const size_t used = old != NULL ? old->size - sizeof(struct batch) : 0;
    const size_t room = old != NULL ? 2 * used : first_bytes;
    struct letter *letter = letter_create(sizeof(struct batch) + room);
    if (letter == NULL)
        return CLAIM_NO_MEMORY;
    char *entries = batch_of(letter)->entries;
    if (old != NULL)
        memcpy(entries, batch_of(old)->entries, used);
    free(old);
    *recipient = (struct recipient){letter, entries + used, entries + room};
    return CLAIM_OK;
}

/* It searches only for positions that are not where even blocks would have them. */
static inline __attribute__((always_inline)) claim_status add_entries(const struct routing *routing,
                                                                      const struct locator *locator,
                                                                      struct update_list list,
                                                                      struct entry_format format)
{
    const struct part_recipients *destinations = routing->destinations;
    const size_t size = locator->size, even_share = list.count / routing->count;
    const size_t room = (even_share + even_share / 4 + 8) * entry_size(format);
    const uint64_t parts_per_position = size > 0 ? ((uint64_t)locator->parts << 32) / size : 0;
    for (size_t k = 0; k < list.count; k++) {
        const size_t position = list.positions[k];
        if (position >= size)
            return FAIL(CLAIM_INVALID,
                        "position %zu, number %zu of a list, is not in an array of %zu", position,
                        k, size);
        const struct part_recipients *to = &destinations[position * parts_per_position >> 32];
        size_t offset = position - to->positions.start;
        if (__builtin_expect(offset >= to->positions.length, 0)) {
            const struct element_address address = locator_find(locator, position);
            to = &destinations[address.part_index];
            offset = (size_t)address.offset;
        }
        struct recipient *recipient = to->first;
        if (to->count > 1)
            recipient += (unsigned)(offset / ELEMENTS_OF_A_MEMBER) % to->count;
        if (recipient->next == recipient->end && grow_batch(recipient, room) != CLAIM_OK)
            return CLAIM_NO_MEMORY;
        char *entry = recipient->next;
        recipient->next = entry + entry_size(format);
        if (format.offset_size == NARROW)
            memcpy(entry, &(uint32_t){(uint32_t)offset}, sizeof(uint32_t));
        else
            memcpy(entry, &offset, sizeof offset);
        memcpy(entry + format.offset_size, list.values + k * format.value_size, format.value_size);
    }
    return CLAIM_OK;
}

/* Each size of number has a loop of its own, in which the sizes are constants. */
static claim_status add_all(const struct routing *routing, const struct locator *locator,
                            struct update_list list, struct entry_format format)
{
    switch (format.offset_size == NARROW ? format.value_size : 0) {
    case 1:
        return add_entries(routing, locator, list, (struct entry_format){NARROW, 1});
    case 2:
        return add_entries(routing, locator, list, (struct entry_format){NARROW, 2});
    case 4:
        return add_entries(routing, locator, list, (struct entry_format){NARROW, 4});
    case 8:
        return add_entries(routing, locator, list, (struct entry_format){NARROW, 8});
    case 16:
        return add_entries(routing, locator, list, (struct entry_format){NARROW, 16});
    default:
        return add_entries(routing, locator, list, format);
    }
}

/* Give a batch to each recipient that has updates. */
static claim_status sort(const struct routing *routing, const struct update_list *list)
{
    const struct array_facts *facts = &routing->array->facts;
    const struct locator locator = locator_for(routing->array, (claim_place){0});
    struct entry_format format = {NARROW,
                                  facts->item_size != 0 ? facts->item_size : facts->element_size};
    for (unsigned i = 0; i < locator.parts; i++) {
        routing->destinations[i].positions = locator_range(&locator, i);
        if (routing->array->now.parts[i].block.stored > UINT32_MAX)
            format.offset_size = sizeof(size_t);
    }
    const claim_status status = add_all(routing, &locator, *list, format);
    for (unsigned i = 0; i < routing->count && status == CLAIM_OK; i++) {
        const struct recipient *recipient = &routing->recipients[i];
        if (recipient->letter == NULL)
            continue;
        struct batch *batch = batch_of(recipient->letter);
        const size_t bytes = (size_t)(recipient->next - batch->entries);
        *batch = (struct batch){routing->update, i, format, bytes / entry_size(format)};
        recipient->letter->size = sizeof *batch + bytes;
    }
    return status;
}

static claim_status apply_at_host(void *arg)
{
    const struct batch *batch = arg;
    struct array *array = array_find(batch->update.array);
    pthread_mutex_t *lock = &array->now.parts[batch->part_index].updating;
    pthread_mutex_lock(lock);
    const claim_status status = batch_apply(array, batch->part_index, batch);
    pthread_mutex_unlock(lock);
    return status;
}

static claim_status update_alone(struct routing *routing, const struct update_list *list)
{
    const struct array_layout *layout = routing->array->now.layout;
    claim_status status = routing_begin(routing, layout->count, list);
    for (unsigned i = 0; i < routing->count; i++)
        routing->destinations[i] = (struct part_recipients){&routing->recipients[i], .count = 1};
    if (status == CLAIM_OK)
        status = sort(routing, list);
    for (unsigned i = 0; i < routing->count && status == CLAIM_OK; i++) {
        const struct letter *letter = routing->recipients[i].letter;
        if (letter != NULL)
            status = host_call_each(&(unsigned){handle_host(layout->parts[i].place.id)}, 1,
                                    apply_at_host, letter->bytes, letter->size);
    }
    return status;
}

/* Ranks in order, but those at the array's places are in the order of its parts, which differs if
 * the claim's places have been reordered since the array moved. */
static claim_status find_members(const struct routing *routing, const struct team_call *call)
{
    enum { HAS_A_PART = 1 };
    const struct array_layout *layout = routing->array->now.layout;
    for (unsigned i = 0; i < layout->count; i++) {
        struct place_ranks ranks;
        const claim_status status = mail_ranks_at(call, layout->parts[i].place, &ranks);
        if (status != CLAIM_OK)
            return status;
        routing->destinations[i] =
            (struct part_recipients){&routing->recipients[ranks.first], .count = ranks.count};
        for (unsigned member = 0; member < ranks.count; member++)
            routing->order[ranks.first + member] = HAS_A_PART;
    }
    const struct part_recipients *part = routing->destinations;
    for (unsigned rank = 0, member = 0; rank < routing->count; rank++) {
        if (routing->order[rank] != HAS_A_PART) {
            routing->order[rank] = rank;
            continue;
        }
        routing->order[rank] = (unsigned)(part->first - routing->recipients) + member++;
        if (member == part->count) {
            member = 0;
            part++;
        }
    }
    return CLAIM_OK;
}

static unsigned ring_distance(unsigned a, unsigned b, unsigned size)
{
    const unsigned apart = a > b ? a - b : b - a;
    return apart < size - apart ? apart : size - apart;
}

/* No batch goes farther than this, with the ranks in a ring. */
static claim_status agree_on_reach(const struct routing *routing, unsigned own, uint32_t *reach)
{
    *reach = routing->count;
    if (routing->count <= FEW_MEMBERS)
        return CLAIM_OK;
    *reach = 0;
    for (unsigned rank = 0; rank < routing->count; rank++)
        if (routing->recipients[rank].letter != NULL &&
            ring_distance(own, rank, routing->count) > *reach)
            *reach = ring_distance(own, rank, routing->count);
    return claim_all_reduce(reach, 1, CLAIM_U32, CLAIM_MAX);
}

/* Each recipient's letter is replaced by the one that has come from it. */
static claim_status swap_batches(const struct routing *routing, const struct team_call *call)
{
    const unsigned own = call->member->public_rank, size = routing->count;
    uint32_t reach = 0;
    claim_status status = agree_on_reach(routing, own, &reach);
    for (unsigned step = 1; step < size && status == CLAIM_OK; step++) {
        const unsigned rank = (own + step) % size;
        if (ring_distance(own, rank, size) > reach)
            continue;
        struct letter *letter = routing->recipients[rank].letter;
        routing->recipients[rank].letter = NULL;
        status = mail_send(call, rank, 0, letter != NULL ? letter : letter_create(0));
    }
    for (unsigned rank = 0; rank < size && status == CLAIM_OK; rank++)
        if (rank != own && ring_distance(own, rank, size) <= reach)
            status = mail_receive(call, rank, 0, &routing->recipients[rank].letter);
    return status;
}

/* Nobody applies a batch before all members have come, so the array cannot move in between, and
 * nobody still uses the elements. */
static claim_status update_in_team(struct routing *routing, const struct update_list *list)
{
    const struct update *update = &routing->update;
    struct team_call call;
    claim_status status =
        call_begin(&call, "an update",
                   call_purpose("update", update->array.id, update->kind * 16U + update->op));
    if (status != CLAIM_OK)
        return status;
    call_keep_open(&call);
    status = routing_begin(routing, claim_team_size(), list);
    if (status == CLAIM_OK)
        status = find_members(routing, &call);
    if (status == CLAIM_OK)
        status = sort(routing, list);
    if (status == CLAIM_OK)
        status = swap_batches(routing, &call);
    const unsigned part_index = layout_part_of(routing->array->now.layout, claim_here());
    for (unsigned i = 0; i < routing->count && status == CLAIM_OK; i++) {
        const struct letter *letter = routing->recipients[routing->order[i]].letter;
        if (letter != NULL && letter->size > 0)
            status = batch_apply(routing->array, part_index, batch_of(letter));
    }
    status = status == CLAIM_OK ? mail_meet_place(&call, 0) : call_fail(&call, status);
    call_close(&call);
    return status;
}

static claim_status run(struct update update, size_t count, const size_t *positions,
                        const void *values)
{
    struct array_pin pin;
    claim_status status = pin_take_long(update.array, FOR_EXCHANGE, &pin);
    if (status != CLAIM_OK)
        return status;
    struct routing routing = {.update = update, .array = pin.array};
    const struct update_list list = {count, positions, values};
    status = array_is_used_by_team(pin.array) ? update_in_team(&routing, &list)
                                              : update_alone(&routing, &list);
    routing_end(&routing);
    pins_drop(1, &pin);
    return status;
}

claim_status claim_array_scatter(claim_array array, size_t count, const size_t *positions,
                                 const void *values)
{
    return run((struct update){array, .kind = STORE}, count, positions, values);
}

claim_status claim_array_accumulate(claim_array array, claim_op op, size_t count,
                                    const size_t *positions, const void *values)
{
    return run((struct update){array, COMBINE, op}, count, positions, values);
}

claim_status claim_ragged_send(claim_array array, size_t count, const size_t *positions,
                               const void *items)
{
    return run((struct update){array, .kind = APPEND}, count, positions, items);
}
