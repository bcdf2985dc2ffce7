#include "manager/protocol/board.h"

#include "base/error.h"
#include "manager/protocol/descriptor.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static size_t board_size(unsigned core_count)
{
    return sizeof(struct board) + core_count * sizeof(struct core_post);
}

claim_status board_create(unsigned core_count, int *descriptor, struct board **out)
{
    uint64_t inode;
    claim_status status;
    const int file =
        descriptor_above_streams(memfd_create(BOARD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (file < 0 || ftruncate(file, (off_t)board_size(core_count)) != 0 ||
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        status = FAIL(CLAIM_SYSTEM, "memory to share with the manager cannot be made: %s",
                      strerror(errno));
    else
        status = board_map(file, core_count, &inode, out);
    if (status == CLAIM_OK)
        (*out)->descriptor = *descriptor = file;
    else if (file >= 0)
        close(file);
    return status;
}

claim_status board_map(int descriptor, unsigned core_count, uint64_t *inode, struct board **out)
{
    /* Huge pages can be sealed too, but touching one may raise SIGBUS. */
    struct statfs system;
    struct stat file;
    const int seals = fcntl(descriptor, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(descriptor, &system) != 0 ||
        system.f_type != TMPFS_MAGIC || fstat(descriptor, &file) != 0 ||
        (size_t)file.st_size != board_size(core_count))
        return FAIL(CLAIM_INVALID, "the board is not a sealed memory file of the right size");
    void *board =
        mmap(NULL, board_size(core_count), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (board == MAP_FAILED)
        return FAIL(CLAIM_SYSTEM, "the board cannot be mapped: %s", strerror(errno));
    *inode = file.st_ino;
    *out = board;
    return CLAIM_OK;
}

struct board *board_visit(pid_t pid, int descriptor, uint64_t inode, unsigned core_count)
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
    struct board *board = NULL;
    uint64_t mapped = inode;
    (void)board_map(file, core_count, &mapped, &board);
    close(file);
    if (mapped == inode)
        return board;
    board_unmap(board, core_count);
    return NULL;
}

void board_unmap(struct board *board, unsigned core_count)
{
    if (board != NULL)
        munmap(board, board_size(core_count));
}

void board_disown(struct board *board, unsigned core_count)
{
    (void)mmap(board, board_size(core_count), PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

/* Sequentially consistent throughout: each of these is next to a system call or a cache miss. */
static _Atomic uint32_t *advance_bell(struct core_post *post)
{
    atomic_fetch_add(&post->bell, 1);
    return &post->bell;
}

claim_status board_renew(struct board *board, unsigned core_count, uint64_t former_inode,
                         int *descriptor)
{
    const size_t size = board_size(core_count);
    int file;
    struct board *copy;
    const claim_status status = board_create(core_count, &file, &copy);
    if (status != CLAIM_OK)
        return status;
    /* The kernel copies, as other threads may be storing. The greeting sets right what it misses.
     */
    const bool copied = pwrite(file, board, size, 0) == (ssize_t)size;
    copy->descriptor = file;
    copy->former_inode = former_inode;
    /* Threads that sleep on the old board can be woken only through a mapping of it. */
    struct board *old = copied ? mremap(board, 0, size, MREMAP_MAYMOVE) : MAP_FAILED;
    if (old == MAP_FAILED ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, board) == MAP_FAILED) {
        error_record("the board cannot be renewed: %s", strerror(errno));
        board_unmap(old != MAP_FAILED ? old : NULL, core_count);
        board_unmap(copy, core_count);
        close(file);
        return CLAIM_SYSTEM;
    }
    for (unsigned core = 0; core < core_count; core++) {
        struct core_post *posts[] = {&board->posts[core], &old->posts[core]};
        for (size_t i = 0; i < sizeof posts / sizeof *posts; i++) {
            atomic_store(&posts[i]->paused, 0);
            wake_sleepers(&posts[i]->paused, INT_MAX, WORD_SHARED);
            wake_sleepers(advance_bell(posts[i]), INT_MAX, WORD_SHARED);
        }
    }
    board_ask_usage(board);
    board_ask_usage(old);
    board_unmap(old, core_count);
    *descriptor = file;
    return CLAIM_OK;
}

_Atomic uint32_t *board_announce_offer(struct core_post *post)
{
    return atomic_exchange(&post->paused, 0) != 0 ? &post->paused : advance_bell(post);
}

void board_post(struct core_post *post, uint32_t raised, uint32_t lowered, uint64_t offer_to)
{
    if (lowered != 0)
        atomic_fetch_and(&post->notices, ~lowered);
    if (offer_to != 0)
        raised |= NOTICE_OFFERED;
    if (raised == 0)
        return;
    /* The notice comes before the offer, so that whoever takes the offer clears it for good. */
    atomic_fetch_or(&post->notices, raised);
    if (offer_to != 0)
        atomic_store(&post->offered_to, offer_to);
    wake_sleepers(offer_to != 0 ? board_announce_offer(post) : advance_bell(post), 1, WORD_SHARED);
}

bool board_keep_promise(struct core_post *post, uint64_t token, uint64_t id)
{
    return atomic_compare_exchange_strong(&post->offered_to, &token, id);
}

bool board_take_offer(struct core_post *post, uint64_t id)
{
    if (!atomic_compare_exchange_strong(&post->offered_to, &id, 0))
        return false;
    atomic_fetch_and(&post->notices, ~(uint32_t)NOTICE_OFFERED);
    return true;
}

void board_wipe(struct core_post *post)
{
    atomic_store(&post->offered_to, 0);
    atomic_store(&post->notices, 0);
}

void board_ask_usage(struct board *board)
{
    atomic_fetch_add(&board->usage.bell, 1);
    wake_sleepers(&board->usage.bell, 1, WORD_SHARED);
}
