#include "manager/client/release.h"

#include "os-shim/sleep.h"

enum { KNOWN_PAGES = 16 };

/* By inode, under the client's lock. A shared page that could not be mapped is remembered too. */
static struct known_page {
    uint64_t inode;
    struct shared_page *shared_page;
} known_pages[KNOWN_PAGES];

/* Only the address is used, so its page may be unmapped meanwhile. */
static _Thread_local _Atomic uint32_t *word_to_wake;

static struct shared_page *shared_page_of(const struct handover_address *next, unsigned core_count)
{
    const uint64_t inode = atomic_load(&next->shared_page_inode);
    struct known_page *known = &known_pages[inode % KNOWN_PAGES];
    if (known->inode != inode) {
        shared_page_unmap(known->shared_page, core_count);
        known->inode = inode;
        known->shared_page = shared_page_visit(atomic_load(&next->pid),
                                               atomic_load(&next->descriptor), inode, core_count);
    }
    return known->shared_page;
}

void release_wake(void)
{
    _Atomic uint32_t *word = word_to_wake;
    word_to_wake = NULL;
    if (word != NULL)
        wake_sleepers(word, 1, WORD_SHARED);
}

/* The manager changes `next` only once it has passed the core itself, and no ticket is used twice.
 * So if the ticket fits, all that we have read belongs to it. */
static void pass(const struct handover_address *next, uint64_t ticket, unsigned core_count)
{
    struct shared_page *shared_page = shared_page_of(next, core_count);
    const unsigned core = atomic_load(&next->core);
    if (shared_page == NULL || core >= core_count ||
        !handover_pass(&shared_page->mailboxes[core].word,
                       (struct handover){HANDOVER_AWAITED, ticket}, atomic_load(&next->lease_id)))
        return;
    release_wake();
    word_to_wake = shared_page_announce_offer(shared_page, &shared_page->mailboxes[core]);
}

void release_core(struct lease *lease, unsigned core, bool idle)
{
    struct core_mailbox *mailbox = &lease->client->shared_page->mailboxes[core];
    atomic_store(&mailbox->notices, 0);
    const uint64_t ticket = handover_release(&mailbox->word, lease->id, idle);
    lease->has_released = true;
    if (ticket != 0)
        pass(&mailbox->next, ticket, lease->client->machine->core_count);
}

void release_forget(unsigned core_count)
{
    for (struct known_page *known = known_pages; known < known_pages + KNOWN_PAGES; known++) {
        shared_page_unmap(known->shared_page, core_count);
        *known = (struct known_page){0};
    }
}
