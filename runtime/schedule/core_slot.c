#include "runtime/schedule/core_slot.h"

#include "base/error.h"
#include "base/lock.h"
#include "os-shim/machine.h"
#include "os-shim/sleep.h"

#include <stdlib.h>

static struct core_slot *_Atomic slots;

static void forget_parent(void)
{

    atomic_store(&slots, NULL);
}

PROCESS_LOCK(slots_lock, forget_parent);

static claim_status create_slots(void)
{
    const struct machine *machine = NULL;
    const claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;

    struct core_slot *all = aligned_alloc(CACHE_LINE, machine->core_count * sizeof *all);
    if (all == NULL)
        return FAIL_NO_MEMORY("the table of cores");
    for (unsigned core = 0; core < machine->core_count; core++)
        all[core] = (struct core_slot){.core = core, .mailbox = &lease_mailboxes()[core]};
    workers_spin = !machine->simulated;
    atomic_store(&slots, all);
    return CLAIM_OK;
}

claim_status core_slot_prepare(unsigned core)
{
    if (atomic_load(&slots) == NULL) {
        process_lock(&slots_lock);
        const claim_status status = atomic_load(&slots) == NULL ? create_slots() : CLAIM_OK;
        process_unlock(&slots_lock);
        if (status != CLAIM_OK)
            return status;
    }
    return core_slot_ensure_spare(core_slot_of(core));
}

struct core_slot *core_slot_of(unsigned core)
{
    return &atomic_load(&slots)[core];
}

claim_status core_slot_ensure_spare(struct core_slot *slot)
{
    if (atomic_load(&slot->spares) > 0)
        return CLAIM_OK;
    return worker_spawn(slot, slot->core, &slot->spares);
}

void core_slot_wake_spare(struct core_slot *slot)
{
    atomic_fetch_add(&slot->mailbox->futex_word, 1);
    wake_sleepers(&slot->mailbox->futex_word, 1, WORD_SHARED);
}
