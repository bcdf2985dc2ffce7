#include "runtime/place/standstill.h"

#include "runtime/place/local_claim.h"

static bool is_idle(struct place_scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    const bool idle = atomic_load(&scheduler->queued) == 0 &&
                      scheduler->vacant_count == atomic_load(&scheduler->slot_count);
    scheduler_unlock(scheduler);
    return idle;
}

static bool all_places_are_idle(void)
{
    for (const struct local_claim *local = local_claim_newest(); local != NULL;
         local = local->older)
        for (unsigned i = 0; i < atomic_load(&local->place_count); i++)
            if (!is_idle(&atomic_load(&local->places[i])->scheduler))
                return false;
    return true;
}

bool process_stands_still(uint64_t *last)
{
    const uint64_t before = *last;
    *last = workers_count_rests();
    if (*last != 0 && !all_places_are_idle())
        *last = 0;
    return *last != 0 && *last == before;
}
