#include "runtime/schedule/evicted_worker.h"

#include "os-shim/machine.h"
#include "os-shim/sleep.h"

/* An idle worker leaves well within this, which saves moving its thread twice. */
enum { STRAY_GRACE_NS = 20000 };

static pthread_mutex_t strays_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static LIST_HEAD(, worker) strays;
static _Atomic unsigned stray_count;
static unsigned stray_cores[MACHINE_MAX_CPUS]; /* scratch, under the lock */

static void forget_parent(void)
{
    pthread_mutex_init(&strays_lock, NULL);
    LIST_INIT(&strays);
    atomic_store(&stray_count, 0);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parent);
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
