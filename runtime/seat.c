#include "runtime/seat.h"

#include "base/error.h"
#include "os-shim/machine.h"
#include "os-shim/sleep.h"
#include "runtime/place.h"

#include <stdlib.h>

/* An idle worker leaves well within this, which saves moving its thread twice. */
enum { STRAY_GRACE_NS = 20000 };

bool workers_spin;

static pthread_mutex_t seats_lock = PTHREAD_MUTEX_INITIALIZER;
static struct seat *_Atomic seats;

static pthread_mutex_t strays_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static LIST_HEAD(, worker) strays;
static _Atomic unsigned stray_count;
static unsigned *stray_cores; /* scratch for every core, under strays_lock */

static void forget_parent(void)
{
    pthread_mutex_init(&seats_lock, NULL);
    pthread_mutex_init(&strays_lock, NULL);
    atomic_store(&seats, NULL);
    LIST_INIT(&strays);
    atomic_store(&stray_count, 0);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parent);
}

static claim_status create_seats(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    const struct machine *machine = NULL;
    const claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;
    if (stray_cores == NULL)
        stray_cores = calloc(machine->core_count, sizeof *stray_cores);
    struct seat *all =
        stray_cores != NULL ? aligned_alloc(CACHE_LINE, machine->core_count * sizeof *all) : NULL;
    if (all == NULL)
        return FAIL_NO_MEMORY("the table of cores");
    for (unsigned core = 0; core < machine->core_count; core++)
        all[core] = (struct seat){.core = core, .post = &lease_board()[core]};
    workers_spin = !machine->simulated;
    atomic_store(&seats, all);
    return CLAIM_OK;
}

claim_status seat_prepare(unsigned core)
{
    if (atomic_load(&seats) == NULL) {
        pthread_mutex_lock(&seats_lock);
        const claim_status status = atomic_load(&seats) == NULL ? create_seats() : CLAIM_OK;
        pthread_mutex_unlock(&seats_lock);
        if (status != CLAIM_OK)
            return status;
    }
    return seat_ensure_spare(seat_of_core(core));
}

struct seat *seat_of_core(unsigned core)
{
    return &atomic_load(&seats)[core];
}

claim_status seat_ensure_spare(struct seat *seat)
{
    return atomic_load(&seat->spares) > 0 ? CLAIM_OK : worker_spawn(seat);
}

void seat_ring(struct seat *seat)
{
    atomic_fetch_add(&seat->post->bell, 1);
    wake_sleepers(&seat->post->bell, 1, WORD_SHARED);
}

void stray_add(struct worker *worker)
{
    pthread_mutex_lock(&strays_lock);
    LIST_INSERT_HEAD(&strays, worker, stray_link);
    atomic_fetch_add(&stray_count, 1);
    pthread_mutex_unlock(&strays_lock);
}

void stray_remove(struct worker *self)
{
    pthread_mutex_lock(&strays_lock);
    LIST_REMOVE(self, stray_link);
    atomic_fetch_sub(&stray_count, 1);
    pthread_mutex_unlock(&strays_lock);
    /* A recall of the last seat may have been put aside for our sake. */
    const struct crew *crew = crew_of(self->crew->place);
    struct seat *last = atomic_load(&crew->seat_count) == 1 ? atomic_load(&crew->seats[0]) : NULL;
    if (last != NULL && atomic_load(&last->post->notices) != 0)
        seat_ring(last);
}

static void move_stray(struct worker *stray)
{
    const unsigned count = crew_list_cores(crew_of(stray->crew->place), stray_cores);
    if (count > 0)
        worker_pin_to_many(stray, stray_cores, count);
}

void strays_herd(void)
{
    if (atomic_load(&stray_count) == 0)
        return;
    const int64_t deadline = workers_spin ? clock_now_ns() + STRAY_GRACE_NS : 0;
    while (atomic_load(&stray_count) > 0 && clock_now_ns() < deadline)
        spin_pause();

    pthread_mutex_lock(&strays_lock);
    struct worker *stray = NULL;
    LIST_FOREACH (stray, &strays, stray_link)
        move_stray(stray);
    pthread_mutex_unlock(&strays_lock);
}

bool strays_share(const struct crew *crew)
{
    pthread_mutex_lock(&strays_lock);
    const struct worker *stray = NULL;
    LIST_FOREACH (stray, &strays, stray_link)
        if (crew_of(stray->crew->place) == crew)
            break;
    pthread_mutex_unlock(&strays_lock);
    return stray != NULL;
}
