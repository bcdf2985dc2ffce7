/* The library is built without AddressSanitizer, but the program may have it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* These exist only if program_has_asan(). */
void asan_poison(const void *start, size_t size) __asm__("__asan_poison_memory_region")
    __attribute__((weak));
void asan_unpoison(const void *start, size_t size) __asm__("__asan_unpoison_memory_region")
    __attribute__((weak));

static inline bool program_has_asan(void)
{
    return asan_poison != NULL;
}
