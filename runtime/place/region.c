/* Regions, in which a worker keeps its place's cores for external threads; and lending cores. */
#include "runtime/place/elastic.h"
#include "runtime/place/external_thread.h"
#include "runtime/schedule/slot_handover.h"
#include "runtime/schedule/yield.h"

static struct local_claim *running_claim(const struct worker *self)
{
    return atomic_load(&self->scheduler->place->claim);
}

static bool is_elastic(const struct local_claim *local)
{
    return atomic_load(&local->elasticity) != PLAIN;
}

static void ask_for_cores(struct place *place)
{
    if (scheduler_set_gave_back(&place->scheduler, false))
        elastic_want_more(place);
}

/* Of the caller's place, until the next reinvade. */
static unsigned most_cores(const struct worker *self, const struct local_claim *local)
{
    const unsigned of_tile = local->machine->tiles[self->scheduler->place->tile].core_count;
    const unsigned of_claim = atomic_load(&local->max_cores);
    return of_claim > 0 && of_claim < of_tile ? of_claim : of_tile;
}

static void list_cores(struct claim_region *region, const struct worker *self,
                       struct local_claim *local)
{
    pthread_mutex_lock(&local->lock);
    region->version = atomic_load(&local->version);
    region->scheduler = self->scheduler;
    region->slot = self->slot;
    const unsigned count = scheduler_list_cores(self->scheduler, region->cores);
    pthread_mutex_unlock(&local->lock);

    /* A leader that has just been evicted is not in the list, which may even be empty. */
    if (count == 0)
        region->cores[0] = self->slot->core;
    /* Guest cores may be more than claim_region_limit() has told. */
    const unsigned most = most_cores(self, local);
    region->core_count = count == 0 ? 1 : count < most ? count : most;
    for (unsigned i = 1; i < count; i++) {
        if (region->cores[i] == self->slot->core) {
            region->cores[i] = region->cores[0];
            region->cores[0] = self->slot->core;
        }
    }
    external_threads_arrange(region);
}

/* The team reads these on every fork, so they are written only when they change. */
static void size_team(struct claim_region *region, struct worker *self, unsigned threads)
{
    if (region->threads != threads)
        region->threads = threads;
    if (threads > region->pool_size) {
        /* New threads inherit the leader's mask, and would wait behind it on its core. */
        worker_pin_to_many(self, region->cores, region->core_count);
        region->widened = true;
    }
    if (threads > 1 || region->pool_size == 0)
        region->pool_size = threads;
}

claim_region *claim_region_begin(unsigned threads, void (*dismiss)(void))
{
    struct worker *self = this_worker;
    struct claim_region *region =
        self->slot != NULL ? own_region(running_claim(self)->machine) : NULL;
    if (region == NULL || region->open)
        return NULL;
    do
        worker_yield(self); /* for as long as another region lasts */
    while (!scheduler_reserve(self));

    struct local_claim *local = running_claim(self);
    if (is_elastic(local))
        ask_for_cores(self->scheduler->place);
    if (region->scheduler != self->scheduler || region->slot != self->slot ||
        region->version != atomic_load(&local->version))
        list_cores(region, self, local);
    region->open = true;
    region->dismiss = dismiss;
    size_team(region, self, threads > 0 ? threads : region->core_count);
    return region;
}

unsigned claim_region_threads(const claim_region *region)
{
    return region != NULL ? region->threads : 0;
}

void claim_region_join(claim_region *region, unsigned index)
{
    struct worker *self = this_worker;
    if (index > 0) {
        external_thread_join(region, index);
    } else if (region != NULL && region->widened && self->slot != NULL) {
        region->widened = false;
        if (atomic_load(&self->slot->holder) == self)
            worker_pin(self, self->slot->core);
    }
}

void claim_region_end(claim_region *region)
{
    struct worker *self = this_worker;
    if (region == NULL || region != last_region() || !region->open)
        return;
    region->open = false;
    struct place_scheduler *scheduler = region->scheduler;
    scheduler_unreserve(scheduler, self);
    if (self->slot == NULL)
        return;
    /* Spare threads cannot give a core back during a region, so obey their recalls now. */
    if (is_elastic(running_claim(self)))
        for (unsigned i = atomic_load(&scheduler->slot_count); i-- > 0;)
            (void)elastic_give_back(atomic_load(&scheduler->slots[i]), NULL, false);
    lease_flush();
    worker_yield(self);
}

unsigned claim_region_limit(void)
{
    const struct worker *self = this_worker;
    if (self->slot == NULL)
        return 0;
    const struct local_claim *local = running_claim(self);
    const unsigned slots = atomic_load(&self->scheduler->slot_count);
    if (is_elastic(local))
        return most_cores(self, local);
    return slots > 0 ? slots : 1;
}

bool claim_can_lend(void)
{
    const struct worker *self = this_worker;
    if (self->slot == NULL)
        return false;
    const struct local_claim *local = atomic_load(&worker_place(self)->claim);
    const struct claim_region *region = last_region();
    return is_elastic(local) && !local_claim_turn_is_taken(local) &&
           (region == NULL || !region->open);
}

static bool give_up_slot(struct worker *self)
{
    if (!worker_step_aside(self))
        return false;
    /* Whatever the caller does next in the runtime takes a slot first. */
    atomic_store(&self->notices, &always_set);
    deque_interrupt_push(&self->deque);
    return true;
}

void claim_block_begin(void)
{
    (void)give_up_slot(this_worker);
}

void claim_block_end(void)
{
    struct worker *self = this_worker;
    if (worker_place(self) != NULL && self->slot == NULL)
        worker_take_slot(self);
}

bool claim_lend(void)
{
    struct worker *self = this_worker;
    if (!claim_can_lend() || !give_up_slot(self))
        return false;
    elastic_lend(atomic_load(&worker_place(self)->claim));
    return true;
}

void claim_take_back(void)
{
    struct worker *self = this_worker;
    if (worker_place(self) == NULL || self->slot != NULL)
        return;
    struct local_claim *local = atomic_load(&worker_place(self)->claim);
    pthread_mutex_lock(&local->lock);
    for (unsigned i = 0; i < atomic_load(&local->place_count); i++)
        ask_for_cores(atomic_load(&local->places[i]));
    pthread_mutex_unlock(&local->lock);
    worker_take_slot(self);
    /* The thread that gave us the slot may still be updating the count of cores under this lock. */
    pthread_mutex_lock(&local->lock);
    pthread_mutex_unlock(&local->lock);
}
