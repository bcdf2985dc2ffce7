#include "manager/client/release.h"

#include "os-shim/sleep.h"

#include <string.h>

/* The commit follows an eviction within a microsecond or two, unless its thread is preempted. */
enum { SEE_OFF_NS = 10000, KNOWN_PAGES = 16 };

/* Under the client's lock. A shared page that could not be mapped is remembered too. */
static struct known_page {
    uint64_t inode;
    struct shared_page *shared_page;
} known_pages[KNOWN_PAGES];
static unsigned known_count;

/* Futex words of next holders. Only the address is used, so the page may be unmapped meanwhile.
 * By core: NULL; `&no_word_yet` once a thread there will see it off; then the word to wake. */
static _Atomic uint32_t *_Atomic wakes_by_core[MACHINE_MAX_CPUS];
static _Atomic uint32_t no_word_yet;
static _Thread_local _Atomic uint32_t *own_wake;

static struct shared_page *shared_page_of(const struct handover_address *next, unsigned core_count)
{
    const uint64_t inode = atomic_load(&next->shared_page_inode);
    for (unsigned i = 0; i < smaller(known_count, KNOWN_PAGES); i++)
        if (known_pages[i].inode == inode)
            return known_pages[i].shared_page;
    struct known_page *oldest = &known_pages[known_count++ % KNOWN_PAGES];
    shared_page_unmap(oldest->shared_page, core_count);
    oldest->inode = inode;
    oldest->shared_page = shared_page_visit(atomic_load(&next->pid), atomic_load(&next->descriptor),
                                            inode, core_count);
    return oldest->shared_page;
}

void release_wake(void)
{
    _Atomic uint32_t *word = own_wake;
    own_wake = NULL;
    if (word != NULL)
        wake_sleepers(word, 1, WORD_SHARED);
}

/* Returns the futex word to wake, or NULL. The manager changes `next` only once it has passed the
 * core itself, and no ticket is used twice. So if the ticket fits, all that we read belongs to it.
 */
static _Atomic uint32_t *pass(const struct handover_address *next, uint64_t ticket,
                              unsigned core_count)
{
    struct shared_page *shared_page = shared_page_of(next, core_count);
    const unsigned core = atomic_load(&next->core);
    if (shared_page == NULL || core >= core_count ||
        !handover_pass(&shared_page->mailboxes[core].word,
                       (struct handover){HANDOVER_AWAITED, ticket}, atomic_load(&next->lease_id)))
        return NULL;
    return shared_page_announce_offer(shared_page, &shared_page->mailboxes[core]);
}

void release_core(const struct lease *lease, unsigned core, bool idle)
{
    const struct client *client = lease->client;
    struct core_mailbox *mailbox = &client->shared_page->mailboxes[core];
    atomic_store(&mailbox->notices, 0);
    const uint64_t ticket = handover_release(&mailbox->word, lease->id, idle);
    _Atomic uint32_t *word =
        ticket != 0 ? pass(&mailbox->next, ticket, client->machine->core_count) : NULL;
    _Atomic uint32_t *waiting = &no_word_yet;
    if (word == NULL || atomic_compare_exchange_strong(&wakes_by_core[core], &waiting, word))
        return;
    release_wake();
    own_wake = word;
}

bool release_expect(unsigned core)
{
    _Atomic uint32_t *none = NULL;
    return atomic_compare_exchange_strong(&wakes_by_core[core], &none, &no_word_yet);
}

void release_await(unsigned core)
{
    for (const int64_t end = clock_now_ns() + SEE_OFF_NS;
         atomic_load(&wakes_by_core[core]) == &no_word_yet && clock_now_ns() < end;)
        spin_pause();
    _Atomic uint32_t *word = atomic_exchange(&wakes_by_core[core], NULL);
    if (word != &no_word_yet)
        wake_sleepers(word, 1, WORD_SHARED);
}

void release_forget(unsigned core_count)
{
    for (unsigned core = 0; core < core_count; core++)
        if (atomic_load(&wakes_by_core[core]) != NULL)
            atomic_store(&wakes_by_core[core], NULL);
    for (unsigned i = 0; i < smaller(known_count, KNOWN_PAGES); i++)
        shared_page_unmap(known_pages[i].shared_page, core_count);
    known_count = 0;
    memset(known_pages, 0, sizeof known_pages);
}
