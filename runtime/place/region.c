/* Regions, in which a worker keeps its place's cores for foreign threads; and lending cores. */
#include "runtime/place/elastic.h"
#include "runtime/place/external_thread.h"
#include "runtime/schedule/slot_handover.h"
#include "runtime/schedule/yield.h"

static struct group *group_of_crew(const struct worker *self)
{
    return atomic_load(&self->crew->place->group);
}

static bool is_elastic(const struct group *group)
{
    return atomic_load(&group->elasticity) != PLAIN;
}

static void ask_for_cores(struct place *place)
{
    if (crew_set_sated(&place->crew, false))
        elastic_want_more(place);
}

static void list_cores(struct claim_region *region, const struct worker *self, struct group *group)
{
    pthread_mutex_lock(&group->lock);
    region->version = atomic_load(&group->version);
    region->crew = self->crew;
    region->seat = self->seat;
    const unsigned count = crew_list_cores(self->crew, region->cores);
    pthread_mutex_unlock(&group->lock);

    /* A leader that has just been evicted is not in the list, which may even be empty. */
    if (count == 0)
        region->cores[0] = self->seat->core;
    region->core_count = count > 0 ? count : 1;
    for (unsigned i = 1; i < count; i++) {
        if (region->cores[i] == self->seat->core) {
            region->cores[i] = region->cores[0];
            region->cores[0] = self->seat->core;
        }
    }
    foreign_arrange(region);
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
        self->seat != NULL ? foreign_own_region(group_of_crew(self)->machine) : NULL;
    if (region == NULL || region->open)
        return NULL;
    do
        schedule_yield(self); /* for as long as another region lasts */
    while (!crew_monopolize(self));

    struct group *group = group_of_crew(self);
    if (is_elastic(group))
        ask_for_cores(self->crew->place);
    if (region->crew != self->crew || region->seat != self->seat ||
        region->version != atomic_load(&group->version))
        list_cores(region, self, group);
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
        foreign_join(region, index);
    } else if (region != NULL && region->widened && self->seat != NULL) {
        region->widened = false;
        if (atomic_load(&self->seat->holder) == self)
            worker_pin(self, self->seat->core);
    }
}

void claim_region_end(claim_region *region)
{
    struct worker *self = this_worker;
    if (region == NULL || region != foreign_last_region() || !region->open)
        return;
    region->open = false;
    struct crew *crew = region->crew;
    crew_end_monopoly(crew, self);
    if (self->seat == NULL)
        return;
    /* Their spares have put these recalls aside. */
    if (is_elastic(group_of_crew(self)))
        for (unsigned i = atomic_load(&crew->seat_count); i-- > 0;)
            (void)elastic_give_back(atomic_load(&crew->seats[i]), NULL, false);
    lease_flush();
    schedule_yield(self);
}

unsigned claim_region_limit(void)
{
    const struct worker *self = this_worker;
    if (self->seat == NULL)
        return 0;
    const struct group *group = group_of_crew(self);
    const unsigned seats = atomic_load(&self->crew->seat_count);
    if (is_elastic(group))
        return group->machine->tiles[self->crew->place->tile].core_count;
    return seats > 0 ? seats : 1;
}

bool claim_can_lend(void)
{
    const struct worker *self = this_worker;
    if (self->seat == NULL)
        return false;
    const struct group *group = atomic_load(&worker_place(self)->group);
    const struct claim_region *region = foreign_last_region();
    return is_elastic(group) && !group_turn_is_taken(group) && (region == NULL || !region->open);
}

bool claim_lend(void)
{
    struct worker *self = this_worker;
    if (!claim_can_lend() || !schedule_step_aside(self))
        return false;
    /* Whatever the caller does next in the runtime takes a seat first. */
    atomic_store(&self->notices, &always_set);
    deque_interrupt_push(&self->deque);
    elastic_lend(atomic_load(&worker_place(self)->group));
    return true;
}

void claim_take_back(void)
{
    struct worker *self = this_worker;
    if (worker_place(self) == NULL || self->seat != NULL)
        return;
    struct group *group = atomic_load(&worker_place(self)->group);
    pthread_mutex_lock(&group->lock);
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++)
        ask_for_cores(atomic_load(&group->places[i]));
    pthread_mutex_unlock(&group->lock);
    schedule_take_seat(self);
    /* The thread that has seated us may still be counting the cores. */
    pthread_mutex_lock(&group->lock);
    pthread_mutex_unlock(&group->lock);
}
