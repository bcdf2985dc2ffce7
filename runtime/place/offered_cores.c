#include "runtime/place/offered_cores.h"

#include "base/error.h"
#include "base/lock.h"
#include "os-shim/affinity.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"
#include "runtime/schedule/core_slot.h"
#include "runtime/schedule/timing.h"

#include <signal.h>
#include <string.h>

/* On a tile this small, the waiting thread would save little. */
enum { EAGER_CORES = 4 };

/* Under the lock. */
static bool has_had_thread[MACHINE_MAX_CPUS];
static bool has_waiter;

static void forget_parent(void)
{
    has_waiter = false;
    memset(has_had_thread, 0, sizeof has_had_thread);
}

PROCESS_LOCK(lock, forget_parent);

static claim_status attend(unsigned core)
{
    const claim_status status = core_slot_prepare(core);
    if (status == CLAIM_OK) {
        has_had_thread[core] = true;
        atomic_store(&lease_mailboxes()[core].is_unattended, false);
    }
    return status;
}

/* False if a thread could not be started. */
static bool attend_to_offers(const struct machine *machine)
{
    bool all_started = true;
    process_lock(&lock);
    for (unsigned core = 0; core < machine->core_count; core++) {
        if (mailbox_offered_to(&lease_mailboxes()[core]) == 0)
            continue;
        /* Also wake for a core that is attended by now: its offer may have come just before. */
        if (attend(core) == CLAIM_OK)
            core_slot_wake_spare(core_slot_of(core));
        else
            all_started = false;
    }
    process_unlock(&lock);
    return all_started;
}

static void wait_for_offers(void *machine)
{
    _Atomic uint32_t *word = lease_unattended_word();
    sigset_t all;
    sigset_t own; /* which the workers that we start inherit */
    sigfillset(&all);
    for (;;) {
        const uint32_t seen = atomic_load(word);
        const bool all_started = attend_to_offers(machine);
        pthread_sigmask(SIG_SETMASK, &all, &own);
        sleep_on(word, seen, all_started ? SLEEP_FOREVER : LONG_WAIT_NS, WORD_SHARED);
        pthread_sigmask(SIG_SETMASK, &own, NULL);
    }
}

static claim_status leave_unattended(const struct machine *machine, unsigned core)
{
    if (!has_waiter) {
        struct pool_thread *thread = NULL;
        const claim_status status = thread_pool_take(THREAD_WORKER, &thread);
        if (status != CLAIM_OK)
            return status;
        const struct machine_tile *tile = &machine->tiles[machine->cores[core].tile];
        (void)affinity_pin(thread->id, tile->cores, tile->core_count);
        thread_pool_run(thread, wait_for_offers, (void *)machine);
        has_waiter = true;
    }
    struct core_mailbox *mailbox = &lease_mailboxes()[core];
    atomic_store(&mailbox->is_unattended, true);
    /* Whoever offers the core does so before it reads the flag, so one of us sees the other. */
    return mailbox_offered_to(mailbox) != 0 ? attend(core) : CLAIM_OK;
}

static claim_status prepare(const struct machine *machine, unsigned tile, unsigned eager_cores)
{
    claim_status status = CLAIM_OK;
    process_lock(&lock);
    for (unsigned i = 0, met = 0; status == CLAIM_OK && i < machine->tiles[tile].core_count; i++) {
        const unsigned core = machine->tiles[tile].cores[i];
        if (!affinity_allows_core(core))
            continue;
        const bool needs_thread = met++ < eager_cores || has_had_thread[core] ||
                                  atomic_load(&core_slot_of(core)->scheduler) != NULL;
        status = needs_thread ? attend(core) : leave_unattended(machine, core);
    }
    process_unlock(&lock);
    return status;
}

claim_status elastic_prepare_tile(const struct machine *machine, unsigned tile)
{
    return prepare(machine, tile, EAGER_CORES);
}

claim_status elastic_prepare_other_tile(const struct machine *machine, unsigned tile)
{
    return prepare(machine, tile, 0);
}
