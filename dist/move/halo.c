/* Each part writes to the halos of others, by the list of copies that was made with it.
 *
 * In a team, one barrier says that the elements are final and the old halos have been read. After
 * it nobody waits for the program's code: the end of an exchange waits only until the place's own
 * members have sent, and its halo has come. Messages travel while the members compute. */
#include "dist/move/halo.h"

#include "base/error.h"
#include "base/spin.h"
#include "dist/storage/owned_pin.h"
#include "dist/storage/transfer.h"
#include "os-shim/sleep.h"

#include <claims.h>
#include <stdlib.h>

/* The members at a place share a copy in pieces of at least this size. */
enum { PIECE_BYTES = 8 << 10, EAGER_POLLS = 64 };

/* In one exchange a part's progress grows by exactly ROUND: by one for each byte that arrives, and
 * by the rest when its members have sent, each adding at least one. So once a member has added its
 * share, a multiple of ROUND means that all is done, and it stays until the next barrier. */
static const uint64_t ROUND = UINT64_C(1) << 48;

static void add_progress(struct array *array, unsigned part_index, size_t amount)
{
    /* The part may be freed once this is seen, but the record and its wait queues never are. */
    if ((atomic_fetch_add(&array->now.parts[part_index].exchange_progress, amount) + amount) %
            ROUND ==
        0)
        wait_queue_notify(&array->stripes[part_index % STRIPES].exchanged);
}

static bool is_complete(void *part)
{
    return atomic_load(&((struct array_part *)part)->exchange_progress) % ROUND == 0;
}

claim_status halo_send_all(const struct array *array)
{
    claim_status status = CLAIM_OK;
    for (unsigned part_index = 0; part_index < array->now.layout->count; part_index++) {
        const struct array_part *part = &array->now.parts[part_index];
        for (size_t i = 0; i < part->send_count && status == CLAIM_OK; i++) {
            const struct endpoint to = endpoint_of_part(array, part->sends[i].to);
            const struct endpoint from = endpoint_of_part(array, part_index);
            status = transfer_all(&to, &from, &part->sends[i].copy, false);
        }
    }
    return status;
}

static claim_status send_from_host(void *handle)
{
    return halo_send_all(array_find(*(const claim_array *)handle));
}

static claim_status send_share(struct array *array, unsigned part_index)
{
    const struct array_part *part = &array->now.parts[part_index];
    const struct endpoint from = endpoint_of_part(array, part_index);
    const unsigned member = claim_team_place_rank(), members = claim_team_place_size();
    claim_status status = CLAIM_OK;
    for (size_t i = 0; i < part->send_count; i++) {
        const struct strided *copy = &part->sends[i].copy;
        const size_t share = copy->bytes / members + 1;
        const size_t piece = share > PIECE_BYTES ? share : PIECE_BYTES;
        const size_t begin = (member + i) % members * piece;
        if (begin >= copy->bytes)
            continue;
        const struct endpoint to = endpoint_of_part(array, part->sends[i].to);
        const size_t end = copy->bytes - begin < piece ? copy->bytes : begin + piece;
        const claim_status sent = transfer_and_tell(&to, &from, copy, begin, end, add_progress);
        status = status != CLAIM_OK ? status : sent;
    }
    add_progress(array, part_index, member > 0 ? 1 : ROUND - part->halo_bytes - (members - 1));
    return status;
}

/* The caller's part, or NO_PART if that neither sends nor receives. */
static unsigned exchanging_part(const struct array *array)
{
    const unsigned part_index = layout_part_of(array->now.layout, claim_here());
    if (part_index == NO_PART)
        return NO_PART;
    const struct array_part *part = &array->now.parts[part_index];
    return part->send_count + part->halo_bytes > 0 ? part_index : NO_PART;
}

/* A barrier that also finds members that name different arrays, and would otherwise wait for each
 * other. */
static claim_status agree_on_array(claim_array array)
{
    const uint64_t mixed = (array.id ^ array.id >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    const uint64_t mark = mixed ^ mixed >> 32;
    uint64_t sum = mark;
    const claim_status status = claim_all_reduce(&sum, 1, CLAIM_U64, CLAIM_SUM);
    if (status == CLAIM_OK && sum != mark * claim_team_size())
        return FAIL(CLAIM_INVALID, "the members of a team exchange the halos of different arrays");
    return status;
}

/* Whether the caller is one of several members of a team in the array's claim. */
static bool is_collective(const struct array *array)
{
    return claim_team_size() > 1 && claim_current().id == array->facts.claim.id;
}

struct halo_exchange {
    struct owned_pin owned;
    unsigned awaited_part; /* NO_PART if the caller has nothing to wait for */
    claim_status sent;
};

/* If it succeeds, the array stays pinned until the end of the exchange. */
static claim_status begin(claim_array handle, struct halo_exchange *exchange)
{
    if (owned_pin_find(handle, FOR_EXCHANGE) != NULL)
        return FAIL(CLAIM_INVALID, "an exchange of this array has begun and not ended");
    struct array_pin *pin = &exchange->owned.pin;
    pins_yield_to_move(handle);
    claim_status status = pins_take(1, &handle, pin);
    if (status != CLAIM_OK)
        return status;
    pin_prolong(pin, FOR_EXCHANGE);
    struct array *array = pin->array;
    exchange->sent = CLAIM_OK;
    exchange->awaited_part = NO_PART;
    if (!is_collective(array)) {
        if (pattern_has_halo(&array->now.layout->pattern))
            exchange->sent = host_run_each(array->now.hosts, array->now.host_count, send_from_host,
                                           &handle, sizeof handle);
        return CLAIM_OK;
    }
    status = agree_on_array(handle);
    exchange->awaited_part = exchanging_part(array);
    if (status != CLAIM_OK)
        pins_drop(1, pin);
    else if (exchange->awaited_part != NO_PART)
        exchange->sent = send_share(array, exchange->awaited_part);
    return status;
}

/* Also for an exchange that was left open: the part must stay until its halo has arrived. */
static void await_halo(const struct owned_pin *owned)
{
    const unsigned part_index = ((const struct halo_exchange *)owned)->awaited_part;
    if (part_index == NO_PART)
        return;
    /* What comes from another host needs the runtime's wait, which receives messages. */
    struct array *array = owned->pin.array;
    struct array_part *part = &array->now.parts[part_index];
    const bool eager = workers_spin && array->now.host_count == 1;
    for (int polls = eager ? EAGER_POLLS : 0; polls > 0 && !is_complete(part); polls--)
        spin_pause();
    wait_queue_wait(&array->stripes[part_index % STRIPES].exchanged, is_complete, part);
}

claim_status claim_array_exchange(claim_array array)
{
    struct halo_exchange exchange;
    const claim_status status = begin(array, &exchange);
    if (status != CLAIM_OK)
        return status;
    await_halo(&exchange.owned);
    pins_drop(1, &exchange.owned.pin);
    return exchange.sent;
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
    exchange->owned.before_drop = await_halo;
    owned_pin_add(&exchange->owned);
    const claim_status sent = exchange->sent;
    if (sent != CLAIM_OK)
        (void)owned_pin_free(&exchange->owned);
    return sent;
}

claim_status claim_array_exchange_end(claim_array array)
{
    struct owned_pin *owned = owned_pin_find(array, FOR_EXCHANGE);
    if (owned == NULL)
        return FAIL(CLAIM_INVALID, "the calling activity has begun no exchange of this array");
    return owned_pin_free(owned);
}
