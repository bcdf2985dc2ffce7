#include "runtime/place/external_thread.h"

#include "os-shim/affinity.h"
#include "runtime/schedule/slot_handover.h"

#include <stdlib.h>

/* Written under the lock. The thread itself reads them without it, to see that it need not move. */
struct foreigner {
    struct crew *_Atomic crew;                 /* NULL if it is not pinned */
    _Atomic unsigned core;                     /* NO_CORE if it shares all the crew's */
    const struct claim_region *_Atomic leader; /* only ever compared */
    _Atomic unsigned index;
    pthread_t thread;
    LIST_ENTRY(foreigner) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, foreigner) foreigners;
static unsigned *scratch; /* room for every core, under the lock */
static pthread_key_t region_key, foreigner_key;
static atomic_bool started;

static void forget_foreigner(void *arg)
{
    struct foreigner *self = arg;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(self, link);
    pthread_mutex_unlock(&lock);
    free(self);
}

static void forget_parent(void)
{
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&foreigners);
    pthread_setspecific(region_key, NULL);
    pthread_setspecific(foreigner_key, NULL);
}

static void start(void)
{
    scratch = calloc(MACHINE_MAX_CPUS, sizeof *scratch);
    started = scratch != NULL && pthread_key_create(&region_key, free) == 0 &&
              pthread_key_create(&foreigner_key, forget_foreigner) == 0 &&
              pthread_atfork(NULL, NULL, forget_parent) == 0;
}

struct claim_region *foreign_last_region(void)
{
    return started ? pthread_getspecific(region_key) : NULL;
}

struct claim_region *foreign_own_region(const struct machine *machine)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct claim_region *region = foreign_last_region();
    if (region != NULL)
        return region;
    pthread_once(&once, start);
    const size_t lines = machine->core_count * sizeof *region->cores / CACHE_LINE + 1;
    region = started ? aligned_alloc(CACHE_LINE, sizeof *region + lines * CACHE_LINE) : NULL;
    if (region != NULL && pthread_setspecific(region_key, region) == 0)
        return memset(region, 0, sizeof *region);
    free(region);
    return NULL;
}

static bool is_seated(const struct crew *crew, unsigned core)
{
    return core != NO_CORE && atomic_load(&seat_of_core(core)->crew) == crew;
}

static void set_free(struct foreigner *foreigner, const struct machine *machine)
{
    for (unsigned core = 0; core < machine->core_count; core++)
        scratch[core] = core;
    (void)affinity_pin(foreigner->thread, scratch, machine->core_count);
    foreigner->crew = NULL;
}

static const struct group *group_of(const struct crew *crew)
{
    return atomic_load(&crew->place->group);
}

/* To `core`; if the crew has lost that, to what it has left. Pinning fails only if the cpuset has
 * just lost those cores, and then the kernel has moved the thread. */
static void move(struct foreigner *foreigner, struct crew *crew, unsigned core)
{
    if (is_seated(crew, core)) {
        if (foreigner->crew == NULL || foreigner->core != core)
            (void)affinity_pin(foreigner->thread, &core, 1);
    } else {
        crew = crew_of(crew->place);
        core = NO_CORE;
        const unsigned count = crew_list_cores(crew, scratch);
        if (count == 0) {
            set_free(foreigner, group_of(crew)->machine);
            return;
        }
        (void)affinity_pin(foreigner->thread, scratch, count);
    }
    foreigner->crew = crew;
    foreigner->core = core;
}

static struct foreigner *enrol(void)
{
    struct foreigner *self = calloc(1, sizeof *self);
    if (self == NULL || pthread_setspecific(foreigner_key, self) != 0) {
        free(self);
        return NULL;
    }
    self->thread = pthread_self();
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&foreigners, self, link);
    pthread_mutex_unlock(&lock);
    return self;
}

static struct foreigner *this_foreigner(void)
{
    return started ? pthread_getspecific(foreigner_key) : NULL;
}

static void leave_claim(struct foreigner *self)
{
    pthread_mutex_lock(&lock);
    if (self->crew != NULL)
        set_free(self, group_of(self->crew)->machine);
    pthread_mutex_unlock(&lock);
}

void foreign_join(const struct claim_region *region, unsigned index)
{
    struct foreigner *self = this_foreigner();
    if (region == NULL) {
        if (self != NULL && self->crew != NULL)
            leave_claim(self);
        return;
    }
    if (self == NULL && (self = enrol()) == NULL)
        return;
    const unsigned core = region->cores[index % region->core_count];
    if (self->crew == region->crew && self->core == core && self->leader == region)
        return;
    pthread_mutex_lock(&lock);
    self->leader = region;
    self->index = index;
    move(self, region->crew, core);
    pthread_mutex_unlock(&lock);
}

/* A thread that had to move itself would first wait for its old core, behind a spinning one. */
void foreign_arrange(const struct claim_region *region)
{
    pthread_mutex_lock(&lock);
    struct foreigner *foreigner = NULL;
    LIST_FOREACH (foreigner, &foreigners, link)
        if (foreigner->leader == region && foreigner->index < region->core_count)
            move(foreigner, region->crew, region->cores[foreigner->index]);
    pthread_mutex_unlock(&lock);
}

/* Before its threads are moved: they end much sooner on cores of their own. */
static void dismiss_if_homeless(const struct group *group)
{
    struct claim_region *region = foreign_last_region();
    if (region == NULL || region->open || region->dismiss == NULL || region->pool_size <= 1 ||
        group_of(region->crew) != group)
        return;
    const unsigned seats = atomic_load(&region->crew->seat_count);
    if (seats <= 1 && seats < region->core_count) {
        region->pool_size = 1;
        region->dismiss();
    }
}

void foreign_herd(const struct group *group)
{
    if (!started)
        return;
    dismiss_if_homeless(group);
    pthread_mutex_lock(&lock);
    struct foreigner *foreigner = NULL;
    LIST_FOREACH (foreigner, &foreigners, link)
        if (foreigner->crew != NULL && group_of(foreigner->crew) == group)
            move(foreigner, foreigner->crew, foreigner->core);
    pthread_mutex_unlock(&lock);
}

void foreign_mend_pins(void)
{
    if (!started)
        return;
    pthread_mutex_lock(&lock);
    const struct foreigner *foreigner = NULL;
    LIST_FOREACH (foreigner, &foreigners, link)
        if (foreigner->crew != NULL && foreigner->core != NO_CORE)
            affinity_pin_again(foreigner->thread, foreigner->core);
    pthread_mutex_unlock(&lock);
}

void foreign_enters_claim(void)
{
    const struct foreigner *self = this_foreigner();
    struct crew *crew = self != NULL ? self->crew : NULL;
    if (crew != NULL)
        crew_end_monopoly(crew, atomic_load(&crew->monopolist));
}
