#include "manager/ledger/promise.h"

#include "manager/ledger/record.h"
#include "os-shim/sleep.h"

/* No lease has such an id. Below this bit is a time, so that no manager repeats another's token. */
#define TOKEN_BIT (UINT64_C(1) << 63)

static struct core_mailbox *mailbox_of(const struct lease_record *lease, unsigned core)
{
    return holder_mailbox(lease->holder, core);
}

static bool can_pass(const struct manager *manager, unsigned core, const struct holder *heir)
{
    const struct lease_record *giver = manager->ledger.cores[core].lease;
    struct recorded_grant earlier;
    return giver->changing && !set_has(giver->now.cores, core) && giver->holder->present &&
           giver->holder != heir && !set_has(manager->ledger.lent, core) &&
           giver->holder->user == heir->user && atomic_load(&heir->shared_page->descriptor) > 0 &&
           !record_read_heir(manager->record, core, &earlier);
}

void promise_make(struct manager *manager, unsigned core, struct lease_record *heir)
{
    struct holder *holder = heir->holder;
    if (!can_pass(manager, core, holder))
        return;
    const uint64_t by_clock = TOKEN_BIT | (uint64_t)manager->now;
    manager->last_token = by_clock > manager->last_token ? by_clock : manager->last_token + 1;
    manager->promises[manager->promise_count++] =
        (struct standing_promise){core, heir, manager->last_token};
    holder->promised++;
    record_write_heir(manager->record, core, heir);

    struct core_mailbox *mailbox = mailbox_of(heir, core);
    atomic_store(&mailbox->notices, NOTICE_OFFERED);
    atomic_store(&mailbox->offered_to, manager->last_token);
    struct promise *promise = &mailbox_of(manager->ledger.cores[core].lease, core)->promise;
    atomic_store(&promise->token, 0); /* a dead manager's */
    atomic_store(&promise->lease_id, heir->id);
    atomic_store(&promise->shared_page_inode, holder->shared_page_inode);
    atomic_store(&promise->pid, holder->id.pid);
    atomic_store(&promise->descriptor, atomic_load(&holder->shared_page->descriptor));
    atomic_store(&promise->core, (unsigned)(mailbox - holder->shared_page->mailboxes));
    atomic_store(&promise->token, manager->last_token);
}

/* Whoever makes the offer wakes the heir. A second ring would wake a spare, in the heir's way. */
static void complete(struct ledger *ledger, const struct standing_promise *promise)
{
    const unsigned core = promise->core;
    struct core_mailbox *mailbox = mailbox_of(promise->heir, core);
    ledger_release(ledger, core);
    set_add(promise->heir->now.cores, core);
    ledger_book(ledger, promise->heir, core);
    ledger->cores[core].offered = true;
    if (shared_page_keep_promise(mailbox, promise->token, promise->heir->id))
        wake_sleepers(shared_page_announce_offer(promise->heir->holder->shared_page, mailbox), 1,
                      WORD_SHARED);
}

void promises_take_back(struct manager *manager)
{
    struct ledger *ledger = &manager->ledger;
    while (manager->promise_count > 0) {
        const struct standing_promise *promise = &manager->promises[--manager->promise_count];
        const unsigned core = promise->core;
        struct core_mailbox *givers = mailbox_of(ledger->cores[core].lease, core);
        if (atomic_exchange(&givers->promise.token, 0) == promise->token)
            shared_page_wipe(mailbox_of(promise->heir, core));
        else
            complete(ledger, promise);
        record_write_heir(manager->record, core, NULL);
        promise->heir->holder->promised = 0;
        manager->dirty = true;
    }
}

void promises_lose_giver(struct manager *manager)
{
    promises_take_back(manager);
    const struct ledger *ledger = &manager->ledger;
    for (unsigned core = 0; manager->last_token != 0 && core < ledger->machine->core_count;
         core++) {
        struct core_mailbox *mailbox =
            ledger->cores[core].offered ? mailbox_of(ledger->cores[core].lease, core) : NULL;
        if (mailbox != NULL && atomic_load(&mailbox->offered_to) != 0)
            wake_sleepers(
                shared_page_announce_offer(ledger->cores[core].lease->holder->shared_page, mailbox),
                1, WORD_SHARED);
    }
}

bool promise_was_to(const struct manager *manager, unsigned core, const struct holder *holder)
{
    struct recorded_grant heir;
    return manager->has_old_promises && record_read_heir(manager->record, core, &heir) &&
           heir.id.pid == holder->id.pid && heir.uid == holder->user->uid &&
           heir.shared_page_inode == holder->shared_page_inode;
}

void promises_forget_old(struct manager *manager, const struct holder *holder)
{
    for (unsigned core = 0; manager->has_old_promises && core < manager->ledger.machine->core_count;
         core++)
        if (promise_was_to(manager, core, holder))
            record_write_heir(manager->record, core, NULL);
}
