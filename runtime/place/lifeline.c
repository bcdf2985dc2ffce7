#include "runtime/place/lifeline.h"

#include "net/host.h"
#include "runtime/place/local_claim.h"

/* A change that is under way may mix two orders. It raises the version when it is done. */
static void list_neighbours(struct place *place, const struct local_claim *local)
{
    struct lifelines *lines = &place->lifelines;
    const uint64_t version = atomic_load(&local->version);
    const unsigned count = atomic_load(&local->order_count), own = atomic_load(&place->index);
    uint32_t all = 0, remote = 0, changed = 0;
    for (unsigned k = 0; k < MOST_LIFELINES; k++) {
        const unsigned index = own ^ 1U << k;
        uint64_t id = index < count ? atomic_load(&local->order[index]) : 0;
        id = id != place_handle(place).id ? id : 0;
        all |= (uint32_t)(id != 0) << k;
        remote |= (uint32_t)(id != 0 && handle_host(id) != host_self()) << k;
        if (atomic_load(&lines->neighbours[k]) != id) {
            atomic_store(&lines->neighbours[k], id);
            changed |= 1U << k;
        }
    }
    atomic_store(&lines->remote, remote);
    atomic_store(&lines->hungry, all);
    lines->requested &= atomic_load(&lines->version) != 0 ? ~changed : 0;
    /* A neighbour whose bit has moved may be waiting to be asked. */
    if (atomic_exchange(&lines->version, version) != 0)
        atomic_fetch_or(&place->scheduler.unasked, changed & all);
}

void lifelines_refresh(struct place *place)
{
    struct lifelines *lines = &place->lifelines;
    const struct local_claim *local = atomic_load(&place->claim);
    if (atomic_load(&lines->version) == atomic_load(&local->version))
        return;
    pthread_mutex_lock(&lines->lock);
    if (atomic_load(&lines->version) != atomic_load(&local->version))
        list_neighbours(place, local);
    pthread_mutex_unlock(&lines->lock);
}

static uint32_t bit_of(struct place *place, uint64_t neighbour)
{
    lifelines_refresh(place);
    for (unsigned k = 0; k < MOST_LIFELINES; k++)
        if (atomic_load(&place->lifelines.neighbours[k]) == neighbour)
            return 1U << k;
    return 0;
}

uint32_t lifeline_note_request(struct place *place, uint64_t neighbour)
{
    struct lifelines *lines = &place->lifelines;
    const uint32_t bit = bit_of(place, neighbour);
    pthread_mutex_lock(&lines->lock);
    lines->requested |= bit;
    atomic_fetch_or(&lines->hungry, bit);
    pthread_mutex_unlock(&lines->lock);
    return bit;
}

/* The sender has work, and will ask when it has none. Its request may have overtaken the delivery.
 */
uint32_t lifeline_note_delivery(struct place *place, uint64_t neighbour)
{
    struct lifelines *lines = &place->lifelines;
    const uint32_t bit = bit_of(place, neighbour);
    pthread_mutex_lock(&lines->lock);
    atomic_fetch_and(&lines->hungry, ~(bit & ~lines->requested));
    pthread_mutex_unlock(&lines->lock);
    atomic_fetch_or(&place->scheduler.unasked, bit);
    return bit;
}
