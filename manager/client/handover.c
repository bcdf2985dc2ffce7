#include "manager/client/handover.h"

#include "os-shim/sleep.h"

#include <string.h>

/* The commit follows an eviction within a microsecond or two, unless its thread is preempted. */
enum { SEE_OFF_NS = 10000, KNOWN_HEIRS = 16 };

/* Under the client's lock. A shared page that could not be mapped is remembered too. */
static struct heir {
    uint64_t inode;
    struct shared_page *shared_page;
} heirs[KNOWN_HEIRS];
static unsigned heir_count;

/* By core: NULL; `&no_word_yet` once a thread there will see it off; then the word that
 * it is to wake. Only the address is used, so the shared page may be unmapped meanwhile. */
static _Atomic uint32_t *_Atomic errands[MACHINE_MAX_CPUS];
static _Atomic uint32_t no_word_yet;

static struct shared_page *shared_page_of_heir(const struct promise *promise, unsigned core_count)
{
    const uint64_t inode = atomic_load(&promise->shared_page_inode);
    for (unsigned i = 0; i < smaller(heir_count, KNOWN_HEIRS); i++)
        if (heirs[i].inode == inode)
            return heirs[i].shared_page;
    struct heir *oldest = &heirs[heir_count++ % KNOWN_HEIRS];
    shared_page_unmap(oldest->shared_page, core_count);
    oldest->inode = inode;
    oldest->shared_page = shared_page_visit(atomic_load(&promise->pid),
                                            atomic_load(&promise->descriptor), inode, core_count);
    return oldest->shared_page;
}

void handover_pass(struct client *client, unsigned core)
{
    struct promise *promise = &client->shared_page->mailboxes[core].promise;
    uint64_t token = atomic_load(&promise->token);
    if (token == 0)
        return;
    const unsigned core_count = client->machine->core_count;
    struct shared_page *shared_page = shared_page_of_heir(promise, core_count);
    const uint64_t id = atomic_load(&promise->lease_id);
    const unsigned heirs_core = atomic_load(&promise->core);
    /* No token is used twice, so if it is still there, all that we have read belongs to it. */
    if (shared_page == NULL || heirs_core >= core_count ||
        !atomic_compare_exchange_strong(&promise->token, &token, 0) ||
        !shared_page_keep_promise(&shared_page->mailboxes[heirs_core], token, id))
        return;
    _Atomic uint32_t *word =
        shared_page_announce_offer(shared_page, &shared_page->mailboxes[heirs_core]);
    _Atomic uint32_t *waiting = &no_word_yet;
    if (!atomic_compare_exchange_strong(&errands[core], &waiting, word))
        wake_sleepers(word, 1, WORD_SHARED);
}

bool handover_expect(unsigned core)
{
    _Atomic uint32_t *none = NULL;
    return atomic_compare_exchange_strong(&errands[core], &none, &no_word_yet);
}

void handover_finish(unsigned core)
{
    for (const int64_t end = clock_now_ns() + SEE_OFF_NS;
         atomic_load(&errands[core]) == &no_word_yet && clock_now_ns() < end;)
        spin_pause();
    _Atomic uint32_t *word = atomic_exchange(&errands[core], NULL);
    if (word != &no_word_yet)
        wake_sleepers(word, 1, WORD_SHARED);
}

void handover_forget(unsigned core_count)
{
    for (unsigned core = 0; core < core_count; core++)
        if (atomic_load(&errands[core]) != NULL)
            atomic_store(&errands[core], NULL);
    for (unsigned i = 0; i < smaller(heir_count, KNOWN_HEIRS); i++)
        shared_page_unmap(heirs[i].shared_page, core_count);
    heir_count = 0;
    memset(heirs, 0, sizeof heirs);
}
