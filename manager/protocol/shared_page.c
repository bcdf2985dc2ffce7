#include "manager/protocol/shared_page.h"

#include "base/error.h"
#include "os-shim/descriptor.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static size_t shared_page_size(unsigned core_count)
{
    return sizeof(struct shared_page) + core_count * sizeof(struct core_mailbox);
}

claim_status shared_page_create(unsigned core_count, int *descriptor, struct shared_page **out)
{
    uint64_t inode;
    claim_status status;
    const int file =
        descriptor_above_streams(memfd_create(SHARED_PAGE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (file < 0 || ftruncate(file, (off_t)shared_page_size(core_count)) != 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        status = FAIL(CLAIM_SYSTEM, "memory to share with the manager cannot be made: %s",
                      strerror(errno));
    else
        status = shared_page_map(file, core_count, &inode, out);
    if (status == CLAIM_OK)
        (*out)->descriptor = *descriptor = file;
    else if (file >= 0)
        close(file);
    return status;
}

claim_status shared_page_map(int descriptor, unsigned core_count, uint64_t *inode,
                             struct shared_page **out)
{
    /* Huge pages can be sealed too, but touching one may raise SIGBUS. */
    struct statfs system;
    struct stat file;
    const int seals = fcntl(descriptor, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(descriptor, &system) != 0 ||
        system.f_type != TMPFS_MAGIC || fstat(descriptor, &file) != 0 ||
        (size_t)file.st_size != shared_page_size(core_count))
        return FAIL(CLAIM_INVALID, "the shared page is not a sealed memory file of the right size");
    void *shared_page =
        mmap(NULL, shared_page_size(core_count), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (shared_page == MAP_FAILED)
        return FAIL(CLAIM_SYSTEM, "the shared page cannot be mapped: %s", strerror(errno));
    *inode = file.st_ino;
    *out = shared_page;
    return CLAIM_OK;
}

struct shared_page *shared_page_visit(pid_t pid, int descriptor, uint64_t inode,
                                      unsigned core_count)
{
    char path[48];
    struct stat facts;
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, descriptor);
    /* Merely opening some other file could have effects. */
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_ino != inode)
        return NULL;
    const int file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return NULL;
    struct shared_page *shared_page = NULL;
    uint64_t mapped = inode;
    (void)shared_page_map(file, core_count, &mapped, &shared_page);
    close(file);
    if (mapped == inode)
        return shared_page;
    shared_page_unmap(shared_page, core_count);
    return NULL;
}

void shared_page_unmap(struct shared_page *shared_page, unsigned core_count)
{
    if (shared_page != NULL)
        munmap(shared_page, shared_page_size(core_count));
}

void shared_page_disown(struct shared_page *shared_page, unsigned core_count)
{
    (void)mmap(shared_page, shared_page_size(core_count), PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

/* Sequentially consistent throughout: each of these is next to a system call or a cache miss. */
static _Atomic uint32_t *advance(_Atomic uint32_t *word)
{
    atomic_fetch_add(word, 1);
    return word;
}

claim_status shared_page_renew(struct shared_page *shared_page, unsigned core_count,
                               uint64_t former_inode, int *descriptor)
{
    const size_t size = shared_page_size(core_count);
    int file;
    struct shared_page *copy;
    const claim_status status = shared_page_create(core_count, &file, &copy);
    if (status != CLAIM_OK)
        return status;
    /* The kernel copies, as other threads may be storing. The greeting sets right what it misses.
     */
    const bool copied = pwrite(file, shared_page, size, 0) == (ssize_t)size;
    copy->descriptor = file;
    copy->former_inode = former_inode;
    /* Threads that sleep on the old shared page can be woken only through a mapping of it. */
    struct shared_page *old = copied ? mremap(shared_page, 0, size, MREMAP_MAYMOVE) : MAP_FAILED;
    if (old == MAP_FAILED ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, shared_page) == MAP_FAILED) {
        error_record("the shared page cannot be renewed: %s", strerror(errno));
        shared_page_unmap(old != MAP_FAILED ? old : NULL, core_count);
        shared_page_unmap(copy, core_count);
        close(file);
        return CLAIM_SYSTEM;
    }
    for (unsigned core = 0; core < core_count; core++) {
        /* The manager would not see a ticket being used here. */
        handover_reclaim(&shared_page->mailboxes[core].word);
        struct core_mailbox *mailboxes[] = {&shared_page->mailboxes[core], &old->mailboxes[core]};
        for (size_t i = 0; i < sizeof mailboxes / sizeof *mailboxes; i++) {
            atomic_store(&mailboxes[i]->paused, 0);
            wake_sleepers(&mailboxes[i]->paused, INT_MAX, WORD_SHARED);
            wake_sleepers(advance(&mailboxes[i]->futex_word), INT_MAX, WORD_SHARED);
        }
    }
    wake_sleepers(advance(&shared_page->unattended_word), 1, WORD_SHARED);
    wake_sleepers(advance(&old->unattended_word), 1, WORD_SHARED);
    shared_page_ask_usage(shared_page);
    shared_page_ask_usage(old);
    shared_page_unmap(old, core_count);
    *descriptor = file;
    return CLAIM_OK;
}

_Atomic uint32_t *shared_page_announce_offer(struct shared_page *shared_page,
                                             struct core_mailbox *mailbox)
{
    if (atomic_exchange(&mailbox->paused, 0) != 0)
        return &mailbox->paused;
    return advance(atomic_load(&mailbox->is_unattended) ? &shared_page->unattended_word
                                                        : &mailbox->futex_word);
}

void shared_page_notify(struct core_mailbox *mailbox, uint32_t raised, uint32_t lowered)
{
    if (lowered != 0)
        atomic_fetch_and(&mailbox->notices, ~lowered);
    if (raised == 0)
        return;
    atomic_fetch_or(&mailbox->notices, raised);
    wake_sleepers(advance(&mailbox->futex_word), 1, WORD_SHARED);
}

void shared_page_wipe(struct core_mailbox *mailbox)
{
    atomic_store(&mailbox->notices, 0);
    /* An awaited core may become an offered one meanwhile. */
    struct handover seen;
    do
        seen = handover_read(&mailbox->word);
    while ((seen.state == HANDOVER_AWAITED || seen.state == HANDOVER_OFFERED) &&
           !handover_withdraw(&mailbox->word, seen));
}

void shared_page_ask_usage(struct shared_page *shared_page)
{
    atomic_fetch_add(&shared_page->usage.futex_word, 1);
    wake_sleepers(&shared_page->usage.futex_word, 1, WORD_SHARED);
}
