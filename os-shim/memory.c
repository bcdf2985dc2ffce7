#include "os-shim/memory.h"

#include "base/error.h"
#include "os-shim/pages.h"

#include <sys/mman.h>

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
