/* Each part fetches its own halo, by the list of copies that was made with it. In a team, one
 * barrier says that the elements are final, and a second that they have been read. */
#include "dist/halo.h"

#include "dist/transfer.h"

#include <claims.h>

/* The members at a place take turns with pieces of this size. */
enum { PIECE_BYTES = 8 << 10 };

static claim_status fetch_halo(const struct array *array, unsigned seat, unsigned member,
                               unsigned members)
{
    const struct part *part = &array->now.parts[seat];
    const struct site to = site_of_part(array, seat);
    claim_status status = CLAIM_OK;
    size_t turn = member;
    for (size_t i = 0; i < part->halo_count && status == CLAIM_OK; i++) {
        const struct strided *copy = &part->halo[i].copy;
        const struct site from = site_of_part(array, part->halo[i].from);
        const size_t share = copy->bytes / members + 1;
        const size_t piece = share > PIECE_BYTES ? share : PIECE_BYTES;
        const size_t begin = turn++ % members * piece;
        if (begin < copy->bytes)
            status = transfer(&to, &from, copy, begin,
                              copy->bytes - begin < piece ? copy->bytes : begin + piece);
    }
    return status;
}

claim_status halo_refresh(const struct array *array)
{
    claim_status status = CLAIM_OK;
    for (unsigned seat = 0; seat < array->now.layout->count && status == CLAIM_OK; seat++)
        status = fetch_halo(array, seat, 0, 1);
    return status;
}

/* Whether the caller is one of several members of a team in the array's claim. */
static bool is_collective(const struct array *array)
{
    return claim_team_size() > 1 && claim_current().id == array->claim.id;
}

/* Wait for the rest of the team, if the call is collective. No pin is held meanwhile. */
static claim_status meet(claim_array handle)
{
    struct pin pin;
    const claim_status status = pins_take(1, &handle, &pin);
    if (status != CLAIM_OK)
        return status;
    const bool collective = is_collective(pin.array);
    pins_drop(1, &pin);
    if (collective)
        claim_barrier();
    return CLAIM_OK;
}

claim_status claim_array_exchange_begin(claim_array array)
{
    struct pin pin;
    claim_status status = meet(array);
    if (status == CLAIM_OK)
        status = pins_take(1, &array, &pin);
    if (status != CLAIM_OK)
        return status;
    if (is_collective(pin.array)) {
        const unsigned seat = layout_seat_of(pin.array->now.layout, claim_here());
        if (seat != NO_SEAT)
            status = fetch_halo(pin.array, seat, claim_team_place_rank(), claim_team_place_size());
    } else {
        status = halo_refresh(pin.array);
    }
    pins_drop(1, &pin);
    return status;
}

claim_status claim_array_exchange_end(claim_array array)
{
    return meet(array);
}

claim_status claim_array_exchange(claim_array array)
{
    const claim_status begun = claim_array_exchange_begin(array);
    const claim_status ended = claim_array_exchange_end(array);
    return begun != CLAIM_OK ? begun : ended;
}
