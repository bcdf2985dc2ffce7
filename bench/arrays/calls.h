/* What the tables of array-calls share. */
#pragma once

#include <claimed.h>

/* The array under test, one like it, and two plain buffers of its size. */
extern claim_array array, twin;
extern claim_array_info info;
extern size_t bytes;
extern char *buffer, *other;

enum need {
    NUMBERS = 1 << 0,
    ORDERED = 1 << 1,
    REAL = 1 << 2,
    F64 = 1 << 3, /* in one dimension */
    VECTOR = 1 << 4,
    GRID = 1 << 5,
    HALO = 1 << 6,
    SPREAD = 1 << 7,
    ONE_COPY = 1 << 8,
    FIRST_ARRAY = 1 << 9,
};

/* A table ends with a call that has no name. */
struct call {
    const char *name;
    void (*ours)(void), (*floor)(void); /* NULL where there is no work but the call's own */
    unsigned needs;
    void (*before)(void), (*after)(void);
};

extern const struct call irregular_calls[];

/* Keeps the compiler from dropping a floor's writes. */
static inline void publish(const void *memory)
{
    __asm__ volatile("" : : "r"(memory) : "memory");
}

/* Call an inline function with the size of an element, which plain C would know when compiled. */
#define WITH_CONSTANT_SIZE(fn)                                                                     \
    (info.element_size == 1    ? fn(1)                                                             \
     : info.element_size == 2  ? fn(2)                                                             \
     : info.element_size == 4  ? fn(4)                                                             \
     : info.element_size == 8  ? fn(8)                                                             \
     : info.element_size == 12 ? fn(12)                                                            \
                               : fn(16))
