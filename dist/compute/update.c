/* Scattering, accumulating and sending by position. A caller sorts its updates into one batch for
 * each recipient. In a team those are the members, each of which has its own elements of its
 * place's part; anywhere else they are the parts. */
#include "base/element.h"
#include "base/error.h"
#include "base/handle.h"
#include "dist/storage/access.h"
#include "dist/storage/locator.h"
#include "dist/storage/pin.h"
#include "runtime/team/mail.h"

#include <claims.h>
#include <stdlib.h>

enum {
    ELEMENTS_OF_A_MEMBER = 64, /* in a row, so that members share few cache lines */
    PREFETCH_DISTANCE = 16,
    FEW_MEMBERS = 16, /* up to here, empty batches cost less than agreeing to leave them out */
};

enum update_kind { STORE, COMBINE, APPEND };

struct update {
    claim_array array;
    enum update_kind kind;
    claim_op op;
};

/* The values follow the offsets. */
struct batch {
    struct update update;
    unsigned part_index;
    size_t count;
    ptrdiff_t offsets[];
};

struct update_list {
    size_t count;
    const size_t *positions;
    const char *values;
};

struct recipient {
    size_t count;
    struct letter *letter;
    ptrdiff_t *next_offset;
    char *next_value;
};

struct routed_update {
    unsigned recipient;
    ptrdiff_t offset;
};

struct routing {
    struct update update;
    struct array *array;
    unsigned count;
    struct recipient *recipients;
    struct place_ranks *ranks; /* the recipients for each part */
    unsigned *order;           /* in which batches are applied */
    struct routed_update *routed;
};

static size_t value_size(const struct array *array)
{
    return array->facts.item_size != 0 ? array->facts.item_size : array->facts.element_size;
}

/* With a constant size, a value is one load and one store. */
static inline void copy_value(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t))
        memcpy(to, from, sizeof(uint64_t));
    else
        memcpy(to, from, size);
}

#define ADD_EACH(type, batch, origin, values)                                                      \
    for (size_t k = 0; k < (batch)->count; k++)                                                    \
    ((type *)(origin))[(batch)->offsets[k]] += ((const type *)(values))[k]

static claim_status apply(const struct array *array, unsigned part_index, const struct batch *batch)
{
    char *origin = array->now.parts[part_index].storage.origin;
    const char *values = (const char *)&batch->offsets[batch->count];
    const claim_type type = array->facts.type;
    const enum update_kind kind = batch->update.kind;
    const bool adds = kind == COMBINE && batch->update.op == CLAIM_SUM;
    if (adds && type == CLAIM_F64) {
        ADD_EACH(double, batch, origin, values);
        return CLAIM_OK;
    }
    if (adds && (type == CLAIM_I64 || type == CLAIM_U64)) {
        ADD_EACH(uint64_t, batch, origin, values);
        return CLAIM_OK;
    }
    element_combiner *combine =
        kind == COMBINE ? element_combiner_for(type, batch->update.op) : NULL;
    const ptrdiff_t step = (ptrdiff_t)array->facts.element_size;
    const size_t size = value_size(array);
    claim_status status = CLAIM_OK;
    for (size_t k = 0; k < batch->count && status == CLAIM_OK; k++, values += size) {
        if (k + PREFETCH_DISTANCE < batch->count)
            __builtin_prefetch(origin + batch->offsets[k + PREFETCH_DISTANCE] * step, 1);
        void *element = origin + batch->offsets[k] * step;
        if (kind == APPEND)
            status = claim_row_append(element, values, 1);
        else if (combine != NULL)
            combine(element, values, 1);
        else
            copy_value(element, values, size);
    }
    return status;
}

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
    routing->ranks = calloc(routing->array->now.layout->count, sizeof *routing->ranks);
    routing->order = calloc(recipients, sizeof *routing->order);
    routing->routed = reallocarray(NULL, list->count + 1, sizeof *routing->routed);
    if (!routing->recipients || !routing->ranks || !routing->order || !routing->routed)
        return FAIL_NO_MEMORY("a list of updates");
    routing->count = recipients;
    return CLAIM_OK;
}

static void routing_end(const struct routing *routing)
{
    for (unsigned i = 0; i < routing->count; i++)
        free(routing->recipients[i].letter);
    free(routing->recipients);
    free(routing->ranks);
    free(routing->order);
    free(routing->routed);
}

static claim_status make_batch(const struct routing *routing, unsigned index)
{
    struct recipient *recipient = &routing->recipients[index];
    const size_t each = sizeof(ptrdiff_t) + value_size(routing->array);
    recipient->letter = letter_create(sizeof(struct batch) + recipient->count * each);
    if (recipient->letter == NULL)
        return CLAIM_NO_MEMORY;
    struct batch *batch = (struct batch *)recipient->letter->bytes;
    *batch = (struct batch){routing->update, index, recipient->count};
    recipient->next_offset = batch->offsets;
    recipient->next_value = (char *)&batch->offsets[batch->count];
    return CLAIM_OK;
}

/* Give a batch to each recipient that has updates. */
static claim_status sort(const struct routing *routing, const struct update_list *list)
{
    const struct locator locator = locator_for(routing->array, (claim_place){0});
    struct recipient *recipients = routing->recipients;
    struct routed_update *routed = routing->routed;
    const size_t count = list->count, size = value_size(routing->array);
    for (size_t k = 0; k < count; k++) {
        const size_t position = list->positions[k];
        if (position >= locator.size)
            return FAIL(CLAIM_INVALID,
                        "position %zu, number %zu of a list, is not in an array of %zu", position,
                        k, locator.size);
        const struct element_address address = locator_find(&locator, position);
        const struct place_ranks *ranks = &routing->ranks[address.part_index];
        unsigned recipient = ranks->first;
        if (ranks->count > 1)
            recipient += (unsigned)(address.offset / ELEMENTS_OF_A_MEMBER) % ranks->count;
        routed[k] = (struct routed_update){recipient, address.offset};
        recipients[recipient].count++;
    }
    for (unsigned i = 0; i < routing->count; i++)
        if (recipients[i].count > 0 && make_batch(routing, i) != CLAIM_OK)
            return CLAIM_NO_MEMORY;
    for (size_t k = 0; k < count; k++) {
        struct recipient *recipient = &recipients[routed[k].recipient];
        *recipient->next_offset++ = routed[k].offset;
        copy_value(recipient->next_value, list->values + k * size, size);
        recipient->next_value += size;
    }
    return CLAIM_OK;
}

static claim_status apply_at_host(void *arg)
{
    const struct batch *batch = arg;
    struct array *array = array_find(batch->update.array);
    pthread_mutex_t *lock = &array->now.parts[batch->part_index].updating;
    pthread_mutex_lock(lock);
    const claim_status status = apply(array, batch->part_index, batch);
    pthread_mutex_unlock(lock);
    return status;
}

static claim_status update_alone(struct routing *routing, const struct update_list *list)
{
    const struct array_layout *layout = routing->array->now.layout;
    claim_status status = routing_begin(routing, layout->count, list);
    for (unsigned i = 0; i < routing->count; i++)
        routing->ranks[i] = (struct place_ranks){layout->parts[i].place, i, 1};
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
        const claim_status status = mail_ranks_at(call, layout->parts[i].place, &routing->ranks[i]);
        if (status != CLAIM_OK)
            return status;
        for (unsigned member = 0; member < routing->ranks[i].count; member++)
            routing->order[routing->ranks[i].first + member] = HAS_A_PART;
    }
    const struct place_ranks *part = routing->ranks;
    for (unsigned rank = 0, member = 0; rank < routing->count; rank++) {
        if (routing->order[rank] != HAS_A_PART) {
            routing->order[rank] = rank;
            continue;
        }
        routing->order[rank] = part->first + member++;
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
        if (routing->recipients[rank].count > 0 &&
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
            status = apply(routing->array, part_index, (const struct batch *)letter->bytes);
    }
    return status == CLAIM_OK ? mail_meet_place(&call, 0) : call_fail(&call, status);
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
