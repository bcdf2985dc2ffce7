#include "numba_runtime.h"

#include <stdlib.h>
#include <sys/mman.h>

/* The data follows on the next cache line. Large arrays get huge pages, as NumPy's do. */
enum { LINE = 64, HUGE_PAGE = 2 << 20 };

struct memory_info *NRT_MemInfo_alloc(size_t size)
{
    const size_t alignment = size >= (size_t)2 * HUGE_PAGE ? HUGE_PAGE : LINE;
    void *memory = NULL;
    if (size > SIZE_MAX / 2 || posix_memalign(&memory, alignment, LINE + size) != 0)
        return NULL;
    if (alignment == HUGE_PAGE)
        (void)madvise(memory, LINE + size, MADV_HUGEPAGE);
    struct memory_info *info = memory;
    *info = (struct memory_info){.references = 1, .data = (char *)memory + LINE, .size = size};
    return info;
}

/* Numba asks for at most 32. */
struct memory_info *NRT_MemInfo_alloc_aligned(size_t size, unsigned alignment)
{
    return alignment <= LINE ? NRT_MemInfo_alloc(size) : NULL;
}

struct memory_info *NRT_MemInfo_alloc_dtor(size_t size, void (*destroy)(void *, size_t, void *))
{
    struct memory_info *info = NRT_MemInfo_alloc(size);
    if (info != NULL)
        info->destroy = destroy;
    return info;
}

void NRT_MemInfo_call_dtor(struct memory_info *info)
{
    if (info->destroy != NULL)
        info->destroy(info->data, info->size, info->arg);
    free(info);
}

void *NRT_Allocate(size_t size)
{
    return malloc(size);
}

void NRT_Free(void *memory)
{
    free(memory);
}

/* Numba reshapes only contiguous arrays. Returns 0 if this one is not so in the given order. */
int numba_attempt_nocopy_reshape(intptr_t dims, const intptr_t *shape, const intptr_t *strides,
                                 intptr_t new_dims, const intptr_t *new_shape,
                                 intptr_t *new_strides, intptr_t item_size, int is_fortran)
{
    intptr_t bytes = item_size;
    int is_contiguous = 1;
    for (intptr_t i = 0; i < dims; i++) {
        const intptr_t dim = is_fortran ? i : dims - 1 - i;
        is_contiguous &= shape[dim] == 1 || strides[dim] == bytes;
        bytes *= shape[dim];
    }
    if (!is_contiguous && bytes > 0)
        return 0;
    bytes = item_size;
    for (intptr_t i = 0; i < new_dims; i++) {
        const intptr_t dim = is_fortran ? i : new_dims - 1 - i;
        new_strides[dim] = bytes;
        bytes *= new_shape[dim];
    }
    return 1;
}

/* Older versions call these, which differ only in filling the memory for a debugger. */
__typeof__(NRT_MemInfo_alloc) NRT_MemInfo_alloc_safe __attribute__((alias("NRT_MemInfo_alloc")));
__typeof__(NRT_MemInfo_alloc_aligned) NRT_MemInfo_alloc_safe_aligned
    __attribute__((alias("NRT_MemInfo_alloc_aligned")));
__typeof__(NRT_MemInfo_alloc_dtor) NRT_MemInfo_alloc_dtor_safe
    __attribute__((alias("NRT_MemInfo_alloc_dtor")));
