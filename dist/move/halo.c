/* Each part swaps cells with its neighbours, by the plan that was made with it.
 *
 * In a team the cells go in letters, which wait until the recipient unpacks them. So a place needs
 * to meet only its own members: before it packs, and after it has unpacked.
 *
 * A move must not come while only some members have made an exchange. A member keeps the array
 * pinned until it has heard from the others at its place, and the place from its neighbours. Places
 * that are next to each other in the team swap a letter even if they are no neighbours, which joins
 * all places up. So whenever nobody has a pin, all members have made the same exchanges. */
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
enum { PLACE_BEFORE, PLACE_AFTER, SIDES };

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
    const struct array *array;
    unsigned part_index;
    bool greets[SIDES]; /* swaps an empty letter with the next rank on that side */
    bool awaits_letters;
    claim_status *outcome; /* where the end of the exchange reports, or NULL */
};

/* The caller's piece of the streams between its part and a neighbour. */
struct piece {
    unsigned index, count; /* it has none if the index is too high */
    unsigned partner;      /* the rank that has the same piece there */
};

/* Pieces start at a member that depends on the pair, so that many neighbours keep all busy. */
static claim_status find_piece(struct halo_exchange *exchange,
                               const struct halo_neighbour *neighbour, struct piece *out)
{
    const struct team_member *self = exchange->call.member;
    const struct array_layout *layout = exchange->array->now.layout;
    struct place_ranks theirs = {.count = 1};
    const claim_status status =
        mail_ranks_at(&exchange->call, layout->parts[neighbour->part_index].place, &theirs);
    const unsigned turn = exchange->part_index + neighbour->part_index, size = self->place_size;
    exchange->greets[PLACE_BEFORE] &= theirs.first + theirs.count != self->public_rank;
    exchange->greets[PLACE_AFTER] &= theirs.first != self->public_rank + 1;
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
    if (piece->count == 1)
        return (struct piece_walk){stream, 0, stream->bytes,
                                   .range.item_size = array->facts.item_size};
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

/* Such a stream needs no packing. */
static bool is_one_run(const struct piece_walk *walk)
{
    return walk->stream->count == 1 && walk->stream->copies->depth == 0 &&
           walk->range.item_size == 0;
}

static char *origin_of(const struct halo_exchange *exchange)
{
    return exchange->array->now.parts[exchange->part_index].storage.origin;
}

static claim_status send_piece(const struct halo_exchange *exchange,
                               const struct halo_neighbour *neighbour, const struct piece *piece)
{
    const struct piece_walk start = walk_of(exchange->array, &neighbour->sends, piece);
    char *origin = origin_of(exchange);
    if (neighbour->part_index == exchange->part_index) {
        for (struct piece_walk walk = start; walk_on(&walk);)
            if (cells_copy(&walk.range, origin, origin) != CLAIM_OK)
                return call_fail(&exchange->call, CLAIM_NO_MEMORY);
        return CLAIM_OK;
    }
    if (is_one_run(&start))
        return mail_lend(&exchange->call, piece->partner, 0,
                         origin + start.stream->copies->from + start.begin,
                         start.end - start.begin);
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
    struct piece_walk walk = walk_of(exchange->array, &neighbour->receives, piece);
    char *origin = origin_of(exchange);
    if (is_one_run(&walk))
        return mail_receive_into(&exchange->call, piece->partner, 0,
                                 origin + walk.stream->copies->to + walk.begin,
                                 walk.end - walk.begin);
    struct letter *letter = NULL;
    claim_status status = mail_receive(&exchange->call, piece->partner, 0, &letter);
    if (letter == NULL)
        return status;
    const char *packed = letter->bytes;
    while (status == CLAIM_OK && walk_on(&walk))
        status = cells_unpack(&walk.range, origin, &packed);
    free(letter);
    return status == CLAIM_OK ? status : call_fail(&exchange->call, status);
}

typedef claim_status piece_fn(const struct halo_exchange *exchange,
                              const struct halo_neighbour *neighbour, const struct piece *piece);

static claim_status each_piece(struct halo_exchange *exchange, piece_fn *fn)
{
    if (exchange->part_index == NO_PART)
        return CLAIM_OK;
    const struct halo_plan *plan = &exchange->array->now.parts[exchange->part_index].halo;
    claim_status status = CLAIM_OK;
    for (unsigned n = 0; n < plan->count && status == CLAIM_OK; n++) {
        struct piece piece;
        status = find_piece(exchange, &plan->neighbours[n], &piece);
        if (status == CLAIM_OK && piece.index < piece.count)
            status = fn(exchange, &plan->neighbours[n], &piece);
    }
    return status;
}

static unsigned rank_beside(const struct team_member *self, unsigned side)
{
    return side == PLACE_BEFORE ? self->public_rank - 1 : self->public_rank + 1;
}

static claim_status send_letters(struct halo_exchange *exchange)
{
    const struct team_member *self = exchange->call.member;
    exchange->greets[PLACE_BEFORE] = self->place_rank == 0 && self->public_rank > 0;
    exchange->greets[PLACE_AFTER] = self->place_rank + 1 == self->place_size &&
                                    self->public_rank + 1 < self->team->public_count;
    claim_status status = each_piece(exchange, send_piece);
    for (unsigned side = 0; side < SIDES && status == CLAIM_OK; side++)
        if (exchange->greets[side])
            status = mail_send_copy(&exchange->call, rank_beside(self, side), 0, NULL, 0);
    if (status != CLAIM_OK)
        mail_await_lent();
    return status;
}

static claim_status receive_letters(struct halo_exchange *exchange)
{
    const struct team_member *self = exchange->call.member;
    claim_status status = each_piece(exchange, receive_piece);
    for (unsigned side = 0; side < SIDES && status == CLAIM_OK; side++)
        if (exchange->greets[side])
            status = mail_receive_into(&exchange->call, rank_beside(self, side), 0, NULL, 0);
    mail_await_lent();
    return status;
}

/* A team of one place has a faster way to meet, which also finds members that name other arrays. */
static claim_status meet_place(const struct team_call *call, unsigned phase)
{
    const unsigned size = call->member->team->public_count;
    if (call->member->place_size < size)
        return mail_meet_place(call, phase);
    uint64_t sum = call->purpose;
    const claim_status status = claim_all_reduce(&sum, 1, CLAIM_U64, CLAIM_SUM);
    if (status == CLAIM_OK && sum != (uint64_t)call->purpose * size)
        return FAIL(CLAIM_INVALID,
                    "the members of a team disagree: they exchange different arrays");
    return status;
}

/* Members that share a place unpack for each other. They do it now, since the end of an exchange
 * must not wait for what another member does after the beginning. */
static claim_status begin_in_call(struct halo_exchange *exchange)
{
    const struct array_placement *placement = &exchange->array->now;
    struct team_call *call = &exchange->call;
    claim_status status = meet_place(call, BEFORE_PACKING);
    exchange->part_index = layout_part_of(placement->layout, claim_here());
    if (status == CLAIM_OK)
        status = send_letters(exchange);
    if (status != CLAIM_OK)
        return status;
    exchange->awaits_letters = call->member->place_size == 1;
    if (exchange->awaits_letters)
        return CLAIM_OK;
    status = receive_letters(exchange);
    const bool has_written =
        exchange->part_index != NO_PART && placement->parts[exchange->part_index].halo.count > 0;
    return status == CLAIM_OK && has_written ? meet_place(call, AFTER_UNPACKING) : status;
}

static claim_status begin_in_team(struct halo_exchange *exchange)
{
    struct team_call *call = &exchange->call;
    claim_status status =
        call_begin(call, "an exchange", call_purpose("halo", array_handle(exchange->array).id, 0));
    if (status != CLAIM_OK)
        return status;
    call_keep_open(call);
    status = begin_in_call(exchange);
    if (!exchange->awaits_letters)
        call_close(call);
    return status;
}

static claim_status complete(struct halo_exchange *exchange)
{
    if (!exchange->awaits_letters)
        return CLAIM_OK;
    const claim_status status = receive_letters(exchange);
    call_close(&exchange->call);
    return status;
}

/* The caller has a long pin on the array. */
static claim_status begin(const struct array *array, struct halo_exchange *exchange)
{
    claim_array handle = array_handle(array);
    exchange->array = array;
    exchange->awaits_letters = false;
    exchange->outcome = NULL;
    if (owned_pin_find(handle, FOR_EXCHANGE) != NULL)
        return FAIL(CLAIM_INVALID, "an exchange of this array has begun and not ended");
    if (array_is_used_by_team(array))
        return begin_in_team(exchange);
    if (!pattern_has_halo(&array->now.layout->pattern))
        return CLAIM_OK;
    return host_run_each(array->now.hosts, array->now.host_count, send_from_host, &handle,
                         sizeof handle);
}

/* Also for an exchange that was left open, since letters must not be left behind. */
static void end(struct owned_pin *owned)
{
    struct halo_exchange *exchange = (struct halo_exchange *)owned;
    const claim_status status = complete(exchange);
    if (exchange->outcome != NULL)
        *exchange->outcome = status;
}

static claim_status exchange_pinned(const struct array *array)
{
    struct halo_exchange exchange;
    const claim_status status = begin(array, &exchange);
    return status == CLAIM_OK ? complete(&exchange) : status;
}

claim_status claim_array_exchange(claim_array array)
{
    const struct owned_pin *open = owned_pin_find(array, FOR_OPEN_PART);
    /* An open part is pin enough in an activity of the array's claim, which cannot retreat. */
    if (open != NULL && array_find(array) != NULL && array_is_used_by_team(open->pin.array))
        return exchange_pinned(open->pin.array);
    struct array_pin pin;
    claim_status status = pin_take_long(array, FOR_EXCHANGE, &pin);
    if (status != CLAIM_OK)
        return status;
    status = exchange_pinned(pin.array);
    pins_drop(1, &pin);
    return status;
}

claim_status claim_array_exchange_begin(claim_array array)
{
    struct halo_exchange *exchange = malloc(sizeof *exchange);
    if (exchange == NULL)
        return FAIL_NO_MEMORY("an exchange");
    struct array_pin *pin = &exchange->owned.pin;
    claim_status status = pin_take_long(array, FOR_EXCHANGE, pin);
    if (status != CLAIM_OK)
        goto free_exchange;
    status = begin(pin->array, exchange);
    if (status != CLAIM_OK)
        goto drop_pin;
    exchange->owned.before_drop = end;
    owned_pin_add(&exchange->owned);
    return CLAIM_OK;

drop_pin:
    pins_drop(1, pin);
free_exchange:
    free(exchange);
    return status;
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
