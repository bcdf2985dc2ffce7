#include "runtime/place/external_thread.h"

#include "base/lock.h"
#include "base/thread_key.h"
#include "os-shim/affinity.h"
#include "os-shim/lineage.h"
#include "runtime/schedule/slot_handover.h"

#include <stdlib.h>

/* Written under the lock. The thread itself reads them without it, to see that it need not move. */
struct external_thread {
    struct place_scheduler *_Atomic scheduler; /* NULL if it is not pinned */
    _Atomic unsigned core;                     /* NO_CORE if it may run on all cores of the place */
    const struct claim_region *_Atomic leader; /* only ever compared */
    _Atomic unsigned index;
    pthread_t thread;
    struct place *confined_to; /* for as long as the record lasts; or NULL */
    LIST_ENTRY(external_thread) link;
};

static LIST_HEAD(, external_thread) externals;
static atomic_bool has_had_externals;      /* until then, a change takes no lock here */
static unsigned scratch[MACHINE_MAX_CPUS]; /* under the lock */
static struct thread_key region_key = {.at_exit = free};
static struct thread_key external_key = {.at_exit = external_thread_release};

static void forget_parent(void)
{
    LIST_INIT(&externals);
    thread_key_set(&region_key, NULL);
    thread_key_set(&external_key, NULL);
}

PROCESS_LOCK(lock, forget_parent);

void external_thread_release(void *record)
{
    struct external_thread *self = record;
    process_lock(&lock);
    LIST_REMOVE(self, link);
    process_unlock(&lock);
    free(self);
}

struct claim_region *last_region(void)
{
    return thread_key_get(&region_key);
}

struct claim_region *own_region(const struct machine *machine)
{
    struct claim_region *region = last_region();
    if (region != NULL)
        return region;
    const size_t lines = machine->core_count * sizeof *region->cores / CACHE_LINE + 1;
    region = aligned_alloc(CACHE_LINE, sizeof *region + lines * CACHE_LINE);
    if (region != NULL && thread_key_set(&region_key, region))
        return memset(region, 0, sizeof *region);
    free(region);
    return NULL;
}

static bool has_core(const struct place_scheduler *scheduler, unsigned core)
{
    return core != NO_CORE && atomic_load(&core_slot_of(core)->scheduler) == scheduler;
}

static void unpin(struct external_thread *external)
{
    affinity_unpin(external->thread);
    external->scheduler = NULL;
}

static const struct local_claim *claim_of(const struct place_scheduler *scheduler)
{
    return atomic_load(&scheduler->place->claim);
}

/* Pin the thread to `core` or, if the place has lost that, to the cores that it has left. Pinning
 * fails only if the cpuset has just lost those cores, and then the kernel has moved the thread. */
static void move(struct external_thread *external, struct place_scheduler *scheduler, unsigned core)
{
    if (has_core(scheduler, core)) {
        if (external->scheduler == NULL || external->core != core)
            (void)affinity_pin(external->thread, &core, 1);
    } else {
        scheduler = scheduler_serving(scheduler->place);
        core = NO_CORE;
        const unsigned count = scheduler_list_cores(scheduler, scratch);
        if (count == 0) {
            unpin(external);
            return;
        }
        (void)affinity_pin(external->thread, scratch, count);
    }
    external->scheduler = scheduler;
    external->core = core;
}

struct external_thread *external_thread_add(struct place *confined_to)
{
    struct external_thread *self = calloc(1, sizeof *self);
    if (self == NULL)
        return NULL;
    self->thread = pthread_self();
    self->confined_to = confined_to;
    atomic_store(&has_had_externals, true);
    process_lock(&lock);
    LIST_INSERT_HEAD(&externals, self, link);
    if (confined_to != NULL)
        move(self, &confined_to->scheduler, NO_CORE);
    process_unlock(&lock);
    return self;
}

static struct external_thread *register_thread(void)
{
    struct external_thread *self = external_thread_add(NULL);
    if (self == NULL)
        return NULL;
    if (!thread_key_set(&external_key, self)) {
        external_thread_release(self);
        return NULL;
    }
    lineage_mark();
    return self;
}

static void leave_claim(struct external_thread *self)
{
    process_lock(&lock);
    if (self->scheduler != NULL)
        unpin(self);
    process_unlock(&lock);
}

void external_thread_join(const struct claim_region *region, unsigned index)
{
    struct external_thread *self = thread_key_get(&external_key);
    if (region == NULL) {
        if (self != NULL && self->scheduler != NULL)
            leave_claim(self);
        return;
    }
    if (self == NULL && (self = register_thread()) == NULL)
        return;
    const unsigned core = region->cores[index % region->core_count];
    if (self->scheduler == region->scheduler && self->core == core && self->leader == region)
        return;
    process_lock(&lock);
    self->leader = region;
    self->index = index;
    move(self, region->scheduler, core);
    process_unlock(&lock);
}

/* The leader moves them: a thread that moved itself would first have to run on its old core, where
 * another one may be spinning. */
void external_threads_arrange(const struct claim_region *region)
{
    process_lock(&lock);
    struct external_thread *external = NULL;
    LIST_FOREACH (external, &externals, link)
        if (external->leader == region && external->index < region->core_count)
            move(external, region->scheduler, region->cores[external->index]);
    process_unlock(&lock);
}

/* If the leader is left with one core, have the other runtime end its threads. Do so before they
 * are moved, as they end much sooner on cores of their own. */
static void dismiss_if_no_cores(const struct local_claim *local)
{
    struct claim_region *region = last_region();
    if (region == NULL || region->open || region->dismiss == NULL || region->pool_size <= 1 ||
        claim_of(region->scheduler) != local)
        return;
    const unsigned slots = atomic_load(&region->scheduler->slot_count);
    if (slots <= 1 && slots < region->core_count) {
        region->pool_size = 1;
        region->dismiss();
    }
}

void external_threads_repin(const struct local_claim *local)
{
    dismiss_if_no_cores(local);
    if (!atomic_load(&has_had_externals))
        return;
    process_lock(&lock);
    struct external_thread *external = NULL;
    LIST_FOREACH (external, &externals, link) {
        struct place_scheduler *scheduler =
            external->confined_to != NULL ? &external->confined_to->scheduler : external->scheduler;
        if (scheduler != NULL && claim_of(scheduler) == local)
            move(external, scheduler, external->confined_to != NULL ? NO_CORE : external->core);
    }
    process_unlock(&lock);
}

void external_threads_mend_pins(void)
{
    if (!atomic_load(&has_had_externals))
        return;
    process_lock(&lock);
    const struct external_thread *external = NULL;
    LIST_FOREACH (external, &externals, link)
        if (external->scheduler != NULL && external->core != NO_CORE)
            affinity_pin_again(external->thread, external->core);
    process_unlock(&lock);
}

void external_thread_enters_claim(void)
{
    const struct external_thread *self = thread_key_get(&external_key);
    struct place_scheduler *scheduler = self != NULL ? self->scheduler : NULL;
    if (scheduler != NULL)
        scheduler_unreserve(scheduler, atomic_load(&scheduler->reserved_by));
}
