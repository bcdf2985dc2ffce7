#include "runtime/schedule/core_slot.h"

#include "base/error.h"
#include "os-shim/machine.h"
#include "os-shim/sleep.h"

#include <stdlib.h>

static pthread_mutex_t seats_lock = PTHREAD_MUTEX_INITIALIZER;
static struct seat *_Atomic seats;

static void forget_parent(void)
{
    pthread_mutex_init(&seats_lock, NULL);

    atomic_store(&seats, NULL);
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

    struct seat *all = aligned_alloc(CACHE_LINE, machine->core_count * sizeof *all);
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
    if (atomic_load(&seat->spares) > 0)
        return CLAIM_OK;
    struct worker *worker = NULL;
    const claim_status status = worker_spawn(seat, seat->core, &worker);
    if (status == CLAIM_OK) {
        atomic_fetch_add(&seat->spares, 1);
        worker_release(worker);
    }
    return status;
}

void seat_ring(struct seat *seat)
{
    atomic_fetch_add(&seat->post->bell, 1);
    wake_sleepers(&seat->post->bell, 1, WORD_SHARED);
}
