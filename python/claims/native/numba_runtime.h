/* What Numba's code needs of Numba's library for arrays and strings: an allocator, and reshape. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Numba's NRT_MemInfo. Its code counts the references, and reads `data` and `size`. */
struct memory_info {
    size_t references;
    void (*destroy)(void *data, size_t size, void *arg);
    void *arg, *data;
    size_t size;
    void *allocator;
};

struct memory_info *NRT_MemInfo_alloc(size_t size);
struct memory_info *NRT_MemInfo_alloc_aligned(size_t size, unsigned alignment);
struct memory_info *NRT_MemInfo_alloc_dtor(size_t size, void (*destroy)(void *, size_t, void *));
void NRT_MemInfo_call_dtor(struct memory_info *info);
void *NRT_Allocate(size_t size);
void NRT_Free(void *memory);
int numba_attempt_nocopy_reshape(intptr_t dims, const intptr_t *shape, const intptr_t *strides,
                                 intptr_t new_dims, const intptr_t *new_shape,
                                 intptr_t *new_strides, intptr_t item_size, int is_fortran);
