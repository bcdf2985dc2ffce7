/* Whole sets of cores or tiles. Each has room for every core of the machine: `words` words. */
#pragma once

#include "manager/policy/core_set.h"

#include <string.h>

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
