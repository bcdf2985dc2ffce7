#include "manager/ledger/recovery.h"

#include "manager/ledger/holders.h"
#include "manager/ledger/idleness.h"
#include "manager/ledger/label.h"
#include "manager/ledger/record.h"

/* Not one that its holder has resumed: it may be half way through a greeting. */
static struct lease_record *recorded_lease(struct manager *manager, struct holder *holder,
                                           uint64_t id)
{
    struct lease_record *lease;
    TAILQ_FOREACH (lease, &holder->leases, link)
        if (lease->id == id && lease->now.want == NULL)
            return lease;
    lease = ledger_add_lease(&manager->ledger, holder, id, manager->now);
    if (lease != NULL)
        lease->unconfirmed = true;
    return lease;
}

/* Enter the core for that process until it says what it holds. */
static claim_status recover_core(struct manager *manager, unsigned core,
                                 const struct recorded_grant *grant)
{
    struct holder *holder =
        holder_find(manager, grant->id.pid, grant->uid, grant->shared_page_inode);
    if (holder == NULL)
        holder = holder_add(manager, grant->id, grant->uid, grant->shared_page_inode);
    if (holder == NULL)
        return CLAIM_NO_MEMORY;
    /* A manager that died while it wrote may have left one twice. */
    if (ledger_find_on_core(&manager->ledger, core, holder) != NULL ||
        ledger_depth(&manager->ledger, core) > MOST_LOANS)
        return CLAIM_OK;
    if (grant->revoked && !holder->usage.revoked)
        idleness_revoke(manager, holder);
    struct lease_record *lease = recorded_lease(manager, holder, grant->lease_id);
    if (lease == NULL)
        return CLAIM_NO_MEMORY;
    lease->recorded_memory = grant->memory;
    lease->recorded_exclusive = grant->exclusive;
    set_add(lease->now.cores, core);
    set_add(lease->now.tiles, manager->ledger.machine->cores[core].tile);
    ledger_book(&manager->ledger, lease, core);
    return CLAIM_OK;
}

claim_status manager_recover(struct manager *manager, struct record *record)
{
    struct ledger *ledger = &manager->ledger;
    claim_status status = CLAIM_OK;
    for (unsigned core = 0; status == CLAIM_OK && core < ledger->machine->core_count; core++) {
        /* The core may have passed to its next holder, or may yet. So both have it until they say
         * what they hold: the next as a lender, to whom it falls if the other lets go. */
        struct recorded_grant grant;
        if (record_read_next(record, core, &grant))
            status = recover_core(manager, core, &grant);
        for (unsigned depth = 0; status == CLAIM_OK && depth <= MOST_LOANS; depth++)
            if (record_read(record, core, depth, &grant))
                status = recover_core(manager, core, &grant);
    }
    manager->record = record;
    if (status != CLAIM_OK)
        return status;
    /* Each grant is entered again, now for the siblings too that have come online. */
    for (unsigned core = 0; core < ledger->machine->core_count; core++) {
        record_write(record, ledger, core);
        record_write_next(record, core, NULL);
    }
    manager->dirty = true;
    /* Each is watched by now, so one that passes this look cannot die unseen. */
    holders_sweep(manager);
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        MANAGER_LOG(manager, "%s keeps %u of the cores from the last manager",
                    holder_label(holder).text, holder->held);
    return CLAIM_OK;
}
