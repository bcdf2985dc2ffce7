/* The library is built without sanitizers, but the program may have one. */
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

void tsan_release(const volatile void *address) __asm__("__tsan_release") __attribute__((weak));
void tsan_acquire(const volatile void *address) __asm__("__tsan_acquire") __attribute__((weak));
void tsan_benign(const char *file, int line, const volatile void *start, size_t size,
                 const char *why) __asm__("AnnotateBenignRaceSized") __attribute__((weak));

/* In a library built without it, ThreadSanitizer sees locks and copies, but not atomics. So where
 * an atomic passes work or memory to another thread, the giver calls note_release() just before,
 * and the taker note_acquire() just after, with the same address. In a library built with it, both
 * do nothing. */
#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define LIBRARY_HAS_TSAN
#endif
#endif

static inline bool program_alone_has_tsan(void)
{
#if defined(__SANITIZE_THREAD__) || defined(LIBRARY_HAS_TSAN)
    return false;
#else
    return __builtin_expect(tsan_release != NULL, 0);
#endif
}

static inline void note_release(const volatile void *address)
{
    if (program_alone_has_tsan())
        tsan_release(address);
}

static inline void note_acquire(const volatile void *address)
{
    if (program_alone_has_tsan())
        tsan_acquire(address);
}

/* For a record of the library's own that is never freed, and that threads find through atomics. */
static inline void note_shared_for_good(const void *start, size_t size)
{
    if (program_alone_has_tsan() && tsan_benign != NULL && start != NULL)
        tsan_benign(__FILE__, __LINE__, start, size, "a record of Claims");
}
