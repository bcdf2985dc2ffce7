#include "runtime/schedule/evicted_worker.h"

#include "base/lock.h"
#include "os-shim/machine.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/timing.h"

static LIST_HEAD(, worker) evicted;
static _Atomic unsigned evicted_count;
static unsigned scratch[MACHINE_MAX_CPUS]; /* scratch, under the lock */

static void forget_parent(void)
{
    LIST_INIT(&evicted);
    atomic_store(&evicted_count, 0);
}

PROCESS_LOCK(evicted_lock, forget_parent);

void evicted_worker_add(struct worker *worker)
{
    process_lock(&evicted_lock);
    LIST_INSERT_HEAD(&evicted, worker, evicted_link);
    atomic_fetch_add(&evicted_count, 1);
    process_unlock(&evicted_lock);
}

void evicted_worker_remove(struct worker *self)
{
    process_lock(&evicted_lock);
    LIST_REMOVE(self, evicted_link);
    atomic_fetch_sub(&evicted_count, 1);
    process_unlock(&evicted_lock);
    /* A recall of the place's last core is not obeyed while evicted workers need it. Try it
     * again. */
    const struct place_scheduler *scheduler = scheduler_serving(self->scheduler->place);
    struct core_slot *last =
        atomic_load(&scheduler->slot_count) == 1 ? atomic_load(&scheduler->slots[0]) : NULL;
    if (last != NULL && atomic_load(&last->mailbox->notices) != 0)
        core_slot_wake_spare(last);
}

static void repin(struct worker *worker)
{
    const unsigned count =
        scheduler_list_cores(scheduler_serving(worker->scheduler->place), scratch);
    if (count > 0)
        worker_pin_to_many(worker, scratch, count);
}

/* An idle worker leaves during the short wait, which saves moving its thread twice. */
void evicted_workers_repin(void)
{
    if (atomic_load(&evicted_count) == 0)
        return;
    const int64_t deadline = workers_spin ? clock_now_ns() + THREAD_SWITCH_NS : 0;
    while (atomic_load(&evicted_count) > 0 && clock_now_ns() < deadline)
        spin_pause();

    process_lock(&evicted_lock);
    struct worker *worker = NULL;
    LIST_FOREACH (worker, &evicted, evicted_link)
        repin(worker);
    process_unlock(&evicted_lock);
}

bool evicted_workers_use(const struct place_scheduler *scheduler)
{
    process_lock(&evicted_lock);
    const struct worker *worker = NULL;
    LIST_FOREACH (worker, &evicted, evicted_link)
        if (scheduler_serving(worker->scheduler->place) == scheduler)
            break;
    process_unlock(&evicted_lock);
    return worker != NULL;
}
