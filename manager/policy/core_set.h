/* Sets of cores, or of tiles, as plain words. hwloc's bitmaps cost a call for each bit. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A set of cores is (core_count + 63) / 64 words: core c is bit c % 64 of word c / 64. */
typedef uint64_t core_word;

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

#define SET_END UINT_MAX

static inline void set_clear(core_word *set, unsigned words)
{
    memset(set, 0, words * sizeof *set);
}

static inline void set_copy(core_word *to, const core_word *from, unsigned words)
{
    memcpy(to, from, words * sizeof *to);
}

static inline bool set_within(const core_word *part, const core_word *whole, unsigned words)
{
    for (unsigned word = 0; word < words; word++)
        if (part[word] & ~whole[word])
            return false;
    return true;
}

static inline unsigned set_size(const core_word *set, unsigned words)
{
    unsigned size = 0;
    for (unsigned word = 0; word < words; word++)
        size += word_size(set[word]);
    return size;
}

/* The lowest member that is at least `from`, or SET_END. */
static inline unsigned set_next(const core_word *set, unsigned words, unsigned from)
{
    unsigned word = from / WORD_BITS;
    if (word >= words)
        return SET_END;
    core_word bits = set[word] & ~(core_word)0 << from % WORD_BITS;
    while (bits == 0 && ++word < words)
        bits = set[word];
    return bits != 0 ? word_first(word, bits) : SET_END;
}

/* The body may remove members. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `member` is declared here. */
#define SET_FOREACH(member, set, words)                                                            \
    for (unsigned member = set_next(set, words, 0); (member) != SET_END;                           \
         (member) = set_next(set, words, (member) + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Writes the members in rising order, and returns how many there are. */
static inline unsigned set_list(const core_word *set, unsigned words, unsigned *members)
{
    unsigned count = 0;
    SET_FOREACH (member, set, words)
        members[count++] = member;
    return count;
}

static inline void set_assign(core_word *set, unsigned words, const unsigned *members,
                              unsigned count)
{
    set_clear(set, words);
    for (unsigned i = 0; i < count; i++)
        set_add(set, members[i]);
}
