/* Each part swaps cells with its neighbours, by the plan that was made with it.
 *
 * In a team the cells go in letters, which wait until the recipient unpacks them. So a place needs
 * to meet only its own members: before it packs, and after it has unpacked.
 *
 * A move must not come while only some members have made an exchange. So the whole team meets with
 * the array pinned, until it has found that every member keeps the array open between exchanges. */
#include "dist/move/halo.h"

#include "base/error.h"
#include "dist/storage/cells.h"
#include "dist/storage/owned_pin.h"
#include "dist/storage/transfer.h"
#include "runtime/team/mail.h"

#include <claims.h>
#include <stdlib.h>

/* The members at a place share a stream in pieces of at least this size. */
enum { PIECE_BYTES = 8 << 10 };

enum { BEFORE_PACKING, AFTER_UNPACKING };

claim_status halo_send_all(const struct array *array)
{
    claim_status status = CLAIM_OK;
    for (unsigned part_index = 0; part_index < array->now.layout->count; part_index++) {
        const struct halo_plan *plan = &array->now.parts[part_index].halo;
        const struct endpoint from = endpoint_of_part(array, part_index);
        for (unsigned n = 0; n < plan->count; n++) {
            const struct halo_neighbour *neighbour = &plan->neighbours[n];
            const struct endpoint to = endpoint_of_part(array, neighbour->part_index);
            for (size_t i = 0; i < neighbour->sends.count && status == CLAIM_OK; i++)
                status = transfer_all(&to, &from, &neighbour->sends.copies[i], false);
        }
    }
    return status;
}

static claim_status send_from_host(void *handle)
{
    return halo_send_all(array_find(*(const claim_array *)handle));
}

struct halo_exchange {
    struct owned_pin owned;
    struct team_call call;
    unsigned part_index;
    bool awaits_letters;
    claim_status *outcome; /* where the end of the exchange reports, or NULL */
};

/* The caller's piece of the streams between its part and a neighbour. */
struct piece {
    unsigned index, count; /* it has none if the index is too high */
    unsigned partner;      /* the rank that has the same piece there */
};

/* Pieces start at a member that depends on the pair, so that many neighbours keep all busy. */
static claim_status find_piece(const struct halo_exchange *exchange,
                               const struct halo_neighbour *neighbour, struct piece *out)
{
    const struct team_member *self = exchange->call.member;
    const struct array_layout *layout = exchange->owned.pin.array->now.layout;
    struct place_ranks theirs = {.count = 1};
    const claim_status status =
        mail_ranks_at(&exchange->call, layout->parts[neighbour->part_index].place, &theirs);
    const unsigned turn = exchange->part_index + neighbour->part_index, size = self->place_size;
    const size_t bytes = neighbour->sends.bytes + neighbour->receives.bytes;
    out->count =
        (unsigned)smaller(smaller(size, theirs.count), (ptrdiff_t)(bytes / PIECE_BYTES) + 1);
    out->index = (self->place_rank + size - turn % size) % size;
    out->partner = theirs.first + (out->index + turn) % theirs.count;
    return status;
}

/* The ranges that a piece has of each copy of a stream. */
struct piece_walk {
    const struct halo_stream *stream;
    size_t begin, end; /* in the stream */
    size_t next, passed;
    struct cell_stretch range;
};

static struct piece_walk walk_of(const struct array *array, const struct halo_stream *stream,
                                 const struct piece *piece)
{
    const size_t size = array->facts.element_size, cells = stream->bytes / size;
    return (struct piece_walk){stream, cells * piece->index / piece->count * size,
                               cells * (piece->index + 1) / piece->count * size,
                               .range.item_size = array->facts.item_size};
}

static bool walk_on(struct piece_walk *walk)
{
    while (walk->next < walk->stream->count && walk->passed < walk->end) {
        const struct strided *copy = &walk->stream->copies[walk->next++];
        const size_t start = walk->passed;
        walk->passed += copy->bytes;
        walk->range.copy = copy;
        walk->range.begin = walk->begin > start ? walk->begin - start : 0;
        walk->range.end = (walk->end < walk->passed ? walk->end : walk->passed) - start;
        if (walk->range.begin < walk->range.end)
            return true;
    }
    return false;
}

static char *origin_of(const struct halo_exchange *exchange)
{
    return exchange->owned.pin.array->now.parts[exchange->part_index].storage.origin;
}

static claim_status send_piece(const struct halo_exchange *exchange,
                               const struct halo_neighbour *neighbour, const struct piece *piece)
{
    const struct piece_walk start = walk_of(exchange->owned.pin.array, &neighbour->sends, piece);
    char *origin = origin_of(exchange);
    if (neighbour->part_index == exchange->part_index) {
        for (struct piece_walk walk = start; walk_on(&walk);)
            if (cells_copy(&walk.range, origin, origin) != CLAIM_OK)
                return call_fail(&exchange->call, CLAIM_NO_MEMORY);
        return CLAIM_OK;
    }
    size_t size = 0;
    for (struct piece_walk walk = start; walk_on(&walk);)
        size += cells_packed_size(&walk.range, origin);
    struct letter *letter = letter_create(size);
    char *packed = letter != NULL ? letter->bytes : NULL;
    for (struct piece_walk walk = start; letter != NULL && walk_on(&walk);)
        cells_pack(&walk.range, &packed, origin);
    return mail_send(&exchange->call, piece->partner, 0, letter);
}

static claim_status receive_piece(const struct halo_exchange *exchange,
                                  const struct halo_neighbour *neighbour, const struct piece *piece)
{
    if (neighbour->part_index == exchange->part_index)
        return CLAIM_OK;
    struct letter *letter = NULL;
    claim_status status = mail_receive(&exchange->call, piece->partner, 0, &letter);
    if (letter == NULL)
        return status;
    const char *packed = letter->bytes;
    for (struct piece_walk walk = walk_of(exchange->owned.pin.array, &neighbour->receives, piece);
         status == CLAIM_OK && walk_on(&walk);)
        status = cells_unpack(&walk.range, origin_of(exchange), &packed);
    free(letter);
    return status == CLAIM_OK ? status : call_fail(&exchange->call, status);
}

typedef claim_status piece_fn(const struct halo_exchange *exchange,
                              const struct halo_neighbour *neighbour, const struct piece *piece);

static claim_status each_piece(const struct halo_exchange *exchange, piece_fn *fn)
{
    const struct halo_plan *plan = &exchange->owned.pin.array->now.parts[exchange->part_index].halo;
    claim_status status = CLAIM_OK;
    for (unsigned n = 0; n < plan->count && status == CLAIM_OK; n++) {
        struct piece piece;
        status = find_piece(exchange, &plan->neighbours[n], &piece);
        if (status == CLAIM_OK && piece.index < piece.count)
            status = fn(exchange, &plan->neighbours[n], &piece);
    }
    return status;
}

/* A barrier that finds members that name different arrays, and counts those that have kept theirs
 * open since its last exchange. `open` is the caller's open part, or NULL. */
static claim_status meet_team(claim_array array, struct owned_pin *open)
{
    const uint32_t mark = call_purpose("", array.id, 0), size = claim_team_size();
    uint32_t sums[2] = {mark, open != NULL && open->exchanges != NOT_EXCHANGED};
    const claim_status status = claim_all_reduce(sums, 2, CLAIM_U32, CLAIM_SUM);
    if (status == CLAIM_OK && sums[0] != mark * size)
        return FAIL(CLAIM_INVALID, "the members of a team exchange the halos of different arrays");
    if (status == CLAIM_OK && open != NULL)
        open->exchanges = sums[1] == size ? KEPT_OPEN_BY_ALL : EXCHANGED;
    return status;
}

/* A team of one place has a faster way to meet. */
static claim_status meet_place(const struct team_call *call, unsigned phase)
{
    if (call->member->place_size < call->member->team->public_count)
        return mail_meet_place(call, phase);
    return claim_all_reduce(NULL, 0, CLAIM_U8, CLAIM_MAX);
}

static claim_status begin_in_team(claim_array handle, struct halo_exchange *exchange)
{
    const struct array_placement *placement = &exchange->owned.pin.array->now;
    struct owned_pin *open = owned_pin_find_oldest(handle, FOR_OPEN_PART);
    const bool meets_all = open == NULL || open->exchanges != KEPT_OPEN_BY_ALL;
    claim_status status = meets_all ? meet_team(handle, open) : CLAIM_OK;
    if (status == CLAIM_OK)
        status = call_begin(&exchange->call, "an exchange", call_purpose("halo", handle.id, 0));
    if (status == CLAIM_OK && !meets_all)
        status = meet_place(&exchange->call, BEFORE_PACKING);
    exchange->part_index = layout_part_of(placement->layout, claim_here());
    if (status != CLAIM_OK || exchange->part_index == NO_PART)
        return status;
    const struct halo_plan *plan = &placement->parts[exchange->part_index].halo;
    if (plan->count == 0)
        return CLAIM_OK;
    status = each_piece(exchange, send_piece);
    if (status != CLAIM_OK)
        return status;
    exchange->awaits_letters =
        plan->count > 1 || plan->neighbours[0].part_index != exchange->part_index;
    return exchange->awaits_letters ? CLAIM_OK : meet_place(&exchange->call, AFTER_UNPACKING);
}

/* If it succeeds, the array stays pinned until the end of the exchange. */
static claim_status begin(claim_array handle, struct halo_exchange *exchange)
{
    if (owned_pin_find(handle, FOR_EXCHANGE) != NULL)
        return FAIL(CLAIM_INVALID, "an exchange of this array has begun and not ended");
    struct array_pin *pin = &exchange->owned.pin;
    claim_status status = pin_take_long(handle, FOR_EXCHANGE, pin);
    if (status != CLAIM_OK)
        return status;
    const struct array *array = pin->array;
    exchange->awaits_letters = false;
    exchange->outcome = NULL;
    if (array_is_used_by_team(array))
        status = begin_in_team(handle, exchange);
    else if (pattern_has_halo(&array->now.layout->pattern))
        status = host_run_each(array->now.hosts, array->now.host_count, send_from_host, &handle,
                               sizeof handle);
    if (status != CLAIM_OK)
        pins_drop(1, pin);
    return status;
}

/* Also for an exchange that was left open, since the other members count on this one. */
static void end(const struct owned_pin *owned)
{
    const struct halo_exchange *exchange = (const struct halo_exchange *)owned;
    if (!exchange->awaits_letters)
        return;
    claim_status status = each_piece(exchange, receive_piece);
    if (status == CLAIM_OK)
        status = mail_meet_place(&exchange->call, AFTER_UNPACKING);
    if (exchange->outcome != NULL)
        *exchange->outcome = status;
}

claim_status claim_array_exchange(claim_array array)
{
    struct halo_exchange exchange;
    claim_status status = begin(array, &exchange);
    if (status != CLAIM_OK)
        return status;
    exchange.outcome = &status;
    end(&exchange.owned);
    pins_drop(1, &exchange.owned.pin);
    return status;
}

claim_status claim_array_exchange_begin(claim_array array)
{
    struct halo_exchange *exchange = malloc(sizeof *exchange);
    if (exchange == NULL)
        return FAIL_NO_MEMORY("an exchange");
    const claim_status status = begin(array, exchange);
    if (status != CLAIM_OK) {
        free(exchange);
        return status;
    }
    exchange->owned.before_drop = end;
    owned_pin_add(&exchange->owned);
    return CLAIM_OK;
}

claim_status claim_array_exchange_end(claim_array array)
{
    struct owned_pin *owned = owned_pin_find(array, FOR_EXCHANGE);
    if (owned == NULL)
        return FAIL(CLAIM_INVALID, "the calling activity has begun no exchange of this array");
    claim_status outcome = CLAIM_OK;
    ((struct halo_exchange *)owned)->outcome = &outcome;
    const claim_status status = owned_pin_free(owned);
    return status != CLAIM_OK ? status : outcome;
}
