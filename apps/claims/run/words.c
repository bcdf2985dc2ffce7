#include "apps/claims/run/words.h"

#include "apps/claims/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void words_add(struct words *list, const char *prefix, const char *word, size_t length)
{
    char **grown = reallocarray(list->words, list->count + 2, sizeof *grown);
    if (grown == NULL || asprintf(&grown[list->count], "%s%.*s", prefix, (int)length, word) < 0)
        exit(command_failure("there is no memory for mpirun's arguments"));
    list->words = grown;
    list->words[++list->count] = NULL;
}

void words_add_all(struct words *list, const char *prefix, const char *const *words)
{
    for (; *words != NULL; words++)
        words_add(list, prefix, *words, strlen(*words));
}

void words_add_joined(struct words *list, const struct words *parts)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    for (size_t i = 0; stream != NULL && i < parts->count; i++)
        (void)fprintf(stream, "%s%s", i > 0 ? "," : "", parts->words[i]);
    if (stream == NULL || fclose(stream) != 0)
        exit(command_failure("there is no memory for a list of hosts"));
    words_add(list, "", text, length);
    free(text);
}

size_t words_find(const struct words *list, const char *word)
{
    size_t index = 0;
    while (index < list->count && strcmp(list->words[index], word) != 0)
        index++;
    return index;
}

void words_free(struct words *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->words[i]);
    free(list->words);
    *list = (struct words){0};
}
