/* A growing list of strings. The program ends if there is no memory. */
#pragma once

#include <stddef.h>

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct words {
    char **words; /* and then NULL */
    size_t count;
};

void words_add(struct words *list, const char *prefix, const char *word, size_t length);

/* Each of `words`, up to a NULL. */
void words_add_all(struct words *list, const char *prefix, const char *const *words);

/* One word: those of `parts`, between commas. */
void words_add_joined(struct words *list, const struct words *parts);

/* The first index of a word, or the count. */
size_t words_find(const struct words *list, const char *word);

void words_free(struct words *list);
