#include "os-shim/pages.h"

#include "base/error.h"
#include "os-shim/linux.h"
#include "os-shim/machine.h"

#include <errno.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS, USABLE = PROT_READ | PROT_WRITE };

size_t pages_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* Maps more than `size`, and cuts off what lies around the aligned part. */
char *pages_map(size_t size, size_t alignment, int protection)
{
    char *start = mmap(NULL, size + alignment, protection, ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (alignment == 0)
        return start;
    const size_t slack = -(uintptr_t)start % alignment;
    if (slack > 0)
        munmap(start, slack);
    munmap(start + slack + size, alignment - slack);
    return start + slack;
}

static bool bind_to(void *piece, size_t size, unsigned node, unsigned flags)
{
    enum { MOST_NODES = 1024, WORD_BITS = CHAR_BIT * sizeof(long) }; /* as Linux has it */
    const struct machine *machine;
    if (machine_of_process(&machine) != CLAIM_OK || machine->simulated ||
        node >= machine->node_count || machine->nodes[node].os_index >= MOST_NODES)
        return false;
    const unsigned os_index = machine->nodes[node].os_index;
    unsigned long nodes[MOST_NODES / WORD_BITS] = {0};
    nodes[os_index / WORD_BITS] = 1UL << os_index % WORD_BITS;
    /* The kernel reads one bit fewer than it is told. Loading libnuma for this one call would add
     * 0.3 ms to the start of every program. */
    return syscall(SYS_mbind, piece, size, (long)MPOL_PREFERRED, nodes, os_index + 2UL, flags) == 0;
}

bool pages_prefer(void *piece, size_t size, unsigned node)
{
    return bind_to(piece, size, node, 0);
}

void pages_migrate(char *piece, size_t size, unsigned node)
{
    bind_to(piece, size, node, MPOL_MF_MOVE);
}

/* A range ends with a guard page, which is_one_mapping() relies on. */
char *pages_reserve(size_t size)
{
    char *range = pages_map(size + pages_size(), PAGES_HUGE, PROT_NONE);
    if (range == NULL)
        error_record("there are no free addresses for %zu bytes of an array", size);
    return range;
}

void pages_unreserve(char *range, size_t size)
{
    munmap(range, size + pages_size());
}

claim_status pages_back(char *piece, size_t size, unsigned node)
{
    if (mprotect(piece, size, USABLE) != 0)
        return FAIL(CLAIM_NO_MEMORY, "there is no memory for %zu bytes of an array", size);
    madvise(piece, size, MADV_HUGEPAGE);
    pages_prefer(piece, size, node);
    return CLAIM_OK;
}

void pages_release(char *piece, size_t size)
{
    /* A fresh mapping also returns the commit charge. It fails at the limit on mappings. */
    if (mmap(piece, size, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        madvise(piece, size, MADV_DONTNEED);
}

/* Before Linux 6.17, mremap takes one mapping at a time, and finds that out only after it has
 * unmapped the target. So ask first, by trying to grow the piece in place: that always fails, since
 * the next page is ours, but with EFAULT only if the piece spans several mappings. */
static bool is_one_mapping(char *piece, size_t size)
{
    return mremap(piece, size, size + pages_size(), 0) != MAP_FAILED || errno != EFAULT;
}

/* The longest run of huge pages at the start of a piece that is one mapping. */
static size_t first_mapping(char *piece, size_t size)
{
    if (is_one_mapping(piece, size))
        return size;
    size_t whole = 0, split = size / PAGES_HUGE;
    while (split - whole > 1) {
        const size_t middle = (whole + split) / 2;
        if (is_one_mapping(piece, middle * PAGES_HUGE))
            whole = middle;
        else
            split = middle;
    }
    return whole * PAGES_HUGE;
}

/* The source stays mapped, or another thread's mmap could land in the middle of our range. */
static bool remap(char *to, char *from, size_t size)
{
    if (mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED | LINUX_MREMAP_DONTUNMAP, to) == to)
        return true;
    /* If the target was unmapped before the failure, put it back. Only kernels that know
     * MREMAP_DONTUNMAP get that far; older ones say EINVAL. */
    if (errno != EINVAL && mmap(to, size, USABLE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == to)
        madvise(to, size, MADV_HUGEPAGE);
    return false;
}

size_t pages_move(char *to, char *from, size_t size)
{
    size_t remapped = 0;
    for (size_t done = 0; done < size;) {
        const size_t piece = first_mapping(from + done, size - done);
        if (piece > 0 && remap(to + done, from + done, piece)) {
            remapped += piece;
            done += piece;
            continue;
        }
        for (const size_t end = done + (piece > 0 ? piece : PAGES_HUGE); done < end;
             done += PAGES_HUGE) {
            memcpy(to + done, from + done, PAGES_HUGE);
            madvise(from + done, PAGES_HUGE, MADV_DONTNEED);
        }
    }
    return remapped;
}

static size_t whole_pages(size_t size)
{
    const size_t page = pages_size();
    return size == 0 ? page : (size + page - 1) / page * page;
}

void *memory_alloc(size_t size, unsigned node)
{
    const bool huge = size >= PAGES_HUGE;
    char *memory = size <= PTRDIFF_MAX
                       ? pages_map(whole_pages(size), huge ? PAGES_HUGE : 0, PROT_READ | PROT_WRITE)
                       : NULL;
    if (memory == NULL) {
        error_record("there is no memory for %zu bytes", size);
        return NULL;
    }
    if (huge)
        madvise(memory, size, MADV_HUGEPAGE);
    pages_prefer(memory, size, node);
    return memory;
}

void memory_free(void *memory, size_t size)
{
    if (memory != NULL)
        munmap(memory, whole_pages(size));
}
