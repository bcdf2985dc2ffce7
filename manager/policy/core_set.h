/* Sets of cores, or of tiles, as plain words. hwloc's bitmaps cost a call for each bit. */
#pragma once

#include "manager/policy/policy.h"

enum { WORD_BITS = 64 };

static inline unsigned set_words(unsigned members)
{
    return (members + WORD_BITS - 1) / WORD_BITS;
}

static inline bool set_has(const core_word *set, unsigned member)
{
    return (set[member / WORD_BITS] >> (member % WORD_BITS)) & 1;
}

static inline void set_add(core_word *set, unsigned member)
{
    set[member / WORD_BITS] |= (core_word)1 << (member % WORD_BITS);
}

static inline void set_remove(core_word *set, unsigned member)
{
    set[member / WORD_BITS] &= ~((core_word)1 << (member % WORD_BITS));
}

/* The lowest member in `bits`, which is word `word` of a set and is not 0. */
static inline unsigned word_first(unsigned word, core_word bits)
{
    return word * WORD_BITS + (unsigned)__builtin_ctzll(bits);
}

static inline unsigned word_size(core_word bits)
{
    return bits ? (unsigned)__builtin_popcountll(bits) : 0;
}

static inline unsigned smaller(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

static inline unsigned larger(unsigned a, unsigned b)
{
    return a > b ? a : b;
}

/* a - b, but no less than 0. */
static inline unsigned excess(unsigned a, unsigned b)
{
    return a > b ? a - b : 0;
}
