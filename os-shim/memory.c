#include "os-shim/memory.h"

#include "base/error.h"
#include "os-shim/machine.h"

#include <numaif.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE = 2 << 20,
    MAX_NODES = 1024, /* the most that Linux supports */
    WORD_BITS = CHAR_BIT * sizeof(long),
};

bool memory_prefer(void *memory, size_t size, unsigned node)
{
    const struct machine *machine;
    if (machine_of_process(&machine) != CLAIM_OK || machine->simulated ||
        node >= machine->node_count || machine->nodes[node].os_index >= MAX_NODES)
        return false;
    unsigned os_index = machine->nodes[node].os_index;
    unsigned long nodes[MAX_NODES / WORD_BITS] = {0};
    nodes[os_index / WORD_BITS] = 1UL << os_index % WORD_BITS;
    /* The kernel reads one bit fewer than it is told. */
    return mbind(memory, size, MPOL_PREFERRED, nodes, os_index + 2, 0) == 0;
}

static size_t whole_pages(size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return size == 0 ? page : (size + page - 1) / page * page;
}

/* Maps more than `size`, and cuts off what lies around the aligned part. */
static char *map_aligned(size_t size, size_t alignment)
{
    char *start =
        mmap(NULL, size + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (alignment == 0)
        return start;
    size_t before = -(uintptr_t)start % alignment;
    if (before > 0)
        munmap(start, before);
    munmap(start + before + size, alignment - before);
    return start + before;
}

void *memory_alloc(size_t size, unsigned node)
{
    bool huge = size >= HUGE_PAGE;
    char *memory =
        size <= PTRDIFF_MAX ? map_aligned(whole_pages(size), huge ? HUGE_PAGE : 0) : NULL;
    if (memory == NULL) {
        error_record("there is no memory for %zu bytes", size);
        return NULL;
    }
    if (huge)
        madvise(memory, size, MADV_HUGEPAGE);
    memory_prefer(memory, size, node);
    return memory;
}

void memory_free(void *memory, size_t size)
{
    if (memory != NULL)
        munmap(memory, whole_pages(size));
}
