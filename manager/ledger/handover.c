#include "manager/ledger/handover.h"

#include "manager/ledger/record.h"
#include "os-shim/sleep.h"

static struct handover_word *word_of(const struct lease_record *lease, unsigned core)
{
    return &holder_mailbox(lease->holder, core)->word;
}

static void record_next(const struct manager *manager, unsigned core,
                        const struct lease_record *next)
{
    if (manager->record != NULL)
        record_write_next(manager->record, core, next);
}

/* Only processes of one user write to each other's pages. */
static bool can_pass(const struct ledger *ledger, unsigned core, const struct holder *next)
{
    const struct holder *giver = ledger->cores[core].lease->holder;
    return giver->present && giver != next && giver->user == next->user &&
           !set_has(ledger->lent, core);
}

void handover_arrange(struct manager *manager, unsigned core, struct lease_record *next)
{
    struct arrangements *arrangements = &manager->arrangements;
    struct holder *holder = next->holder;
    if (arrangements->next[core] != NULL || !can_pass(&manager->ledger, core, holder))
        return;
    struct ledger_core *entry = &manager->ledger.cores[core];
    struct core_mailbox *givers = holder_mailbox(entry->lease->holder, core);
    const struct handover seen = handover_read(&givers->word);
    if (seen.state == HANDOVER_OFFERED || handover_is_released(seen))
        return;
    entry->offered = false;
    /* A time, so that no manager repeats the ticket of another. */
    if (arrangements->count == 0)
        arrangements->ticket =
            manager->now > arrangements->ticket ? manager->now : arrangements->ticket + 1;
    const uint64_t ticket = (uint64_t)arrangements->ticket;
    arrangements->next[core] = next;
    arrangements->cores[arrangements->count++] = core;
    holder->awaited++;

    record_next(manager, core, next);
    /* The next holder may keep the giver off the CPU, so that we hear of the pass only late. */
    const bool is_recalled = entry->leaving_since != 0 && !entry->lease->changing;
    atomic_store(&holder_mailbox(holder, core)->notices, is_recalled ? NOTICE_WANTED : 0);
    handover_set(word_of(next, core), (struct handover){HANDOVER_AWAITED, ticket});
    atomic_store(&givers->next.lease_id, next->id);
    atomic_store(&givers->next.shared_page_inode, holder->shared_page_inode);
    atomic_store(&givers->next.pid, holder->id.pid);
    atomic_store(&givers->next.descriptor, atomic_load(&holder->shared_page->descriptor));
    atomic_store(&givers->next.core, numbering_to_client(&holder->profile.numbering, core));
    /* If the core has just been released, this fails, and it is passed on when we collect. */
    handover_change(&givers->word, seen, (struct handover){HANDOVER_ARRANGED, ticket});
}

static void book_as_offered(struct ledger *ledger, struct lease_record *lease, unsigned core)
{
    set_add(lease->now.cores, core);
    ledger_book(ledger, lease, core);
    ledger->cores[core].offered = true;
    ledger->cores[core].notices =
        atomic_load(&holder_mailbox(lease->holder, core)->notices) & NOTICE_WANTED;
}

static void wake_for_offer(const struct holder *holder, unsigned core)
{
    struct core_mailbox *mailbox = holder_mailbox(holder, core);
    if (mailbox_offered_to(mailbox) != 0)
        wake_sleepers(shared_page_announce_offer(holder->shared_page, mailbox), 1, WORD_SHARED);
}

void handover_offer_core(struct ledger *ledger, struct lease_record *lease, unsigned core)
{
    book_as_offered(ledger, lease, core);
    handover_offer(word_of(lease, core), lease->id);
    wake_for_offer(lease->holder, core);
}

bool handover_withdraw_offer(struct ledger *ledger, struct lease_record *lease, unsigned core)
{
    if (!ledger->cores[core].offered)
        return false;
    ledger->cores[core].offered = false;
    if (!handover_withdraw(word_of(lease, core), (struct handover){HANDOVER_OFFERED, lease->id}))
        return false;
    ledger_release(ledger, core);
    return true;
}

static void enter_release(struct ledger *ledger, struct lease_record *lease, unsigned core)
{
    /* It gave back a core that was not recalled, so it may now need those that were. */
    if (ledger->cores[core].leaving_since == 0)
        ledger_cancel_recalls(ledger, lease);
    if (handover_reclaim(word_of(lease, core)).state == HANDOVER_RELEASED_IDLE)
        set_add(lease->idle_tiles, holder_tile(ledger, lease->holder, core));
    ledger_let_go(ledger, lease, core);
}

static void end_arrangement(struct manager *manager, unsigned core, struct lease_record *next)
{
    struct ledger *ledger = &manager->ledger;
    struct lease_record *giver = ledger->cores[core].lease;
    const uint64_t ticket = (uint64_t)manager->arrangements.ticket;
    if (handover_withdraw(word_of(giver, core), (struct handover){HANDOVER_ARRANGED, ticket})) {
        shared_page_wipe(holder_mailbox(next->holder, core));
    } else {
        /* The giver may have died or stopped at any step, so each is done again. */
        enter_release(ledger, giver, core);
        book_as_offered(ledger, next, core);
        handover_pass(word_of(next, core), (struct handover){HANDOVER_AWAITED, ticket}, next->id);
        wake_for_offer(next->holder, core);
    }
    record_next(manager, core, NULL);
    next->holder->awaited = 0;
}

static void collect_releases(struct manager *manager, struct holder *holder)
{
    if (holder == NULL || !holder->present ||
        !(atomic_exchange(&holder->shared_page->releases, 0) & RELEASES_MARKED))
        return;
    manager->dirty = true;
    struct ledger *ledger = &manager->ledger;
    struct lease_record *lease;
    TAILQ_FOREACH (lease, &holder->leases, link)
        for (unsigned word = 0; lease->request == NULL && word < ledger->words; word++)
            for (core_word bits = lease_record_cores(lease, word); bits; bits &= bits - 1)
                if (handover_is_released(handover_read(word_of(lease, word_first(word, bits)))))
                    enter_release(ledger, lease, word_first(word, bits));
}

void handover_collect(struct manager *manager, struct holder *sender)
{
    struct arrangements *arrangements = &manager->arrangements;
    manager->dirty |= arrangements->count > 0;
    while (arrangements->count > 0) {
        const unsigned core = arrangements->cores[--arrangements->count];
        end_arrangement(manager, core, arrangements->next[core]);
        arrangements->next[core] = NULL;
    }
    collect_releases(manager, manager->unheard);
    manager->unheard = NULL;
    collect_releases(manager, sender);
}

void handover_stop_listening(struct manager *manager, struct holder *holder)
{
    if (manager->ledger.claim_count > 1 || manager->commands.count > 0 ||
        !LIST_EMPTY(&manager->followers))
        return;
    manager->unheard = holder;
    atomic_fetch_or(&holder->shared_page->releases, RELEASES_UNHEARD);
}
