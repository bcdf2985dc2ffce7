#include "spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct spelling {
    const char *typed, *plain;
};

static const struct spelling symbols[] = {
    {"**", "^"},     {"<=", "<="},    {">=", ">="},    {"==", "=="},    {"!=", "!="},
    {"[", "("},      {"]", ")"},      {"{", "("},      {"}", ")"},      {"\u2212", "-"},
    {"\u2010", "-"}, {"\u2011", "-"}, {"\u2013", "-"}, {"\u2014", "-"}, {"×", "*"},
    {"\u00b7", "*"}, {"\u22c5", "*"}, {"\u2217", "*"}, {"÷", "/"},      {"\u2215", "/"},
    {"≤", "<="},     {"≥", ">="},     {"≠", "!="},     {"π", "pi"},     {"∞", "inf"},
    {"√", "sqrt"},   {"\t", " "},     {"\r", " "},     {"\n", " "},     {"\u00a0", " "},
    {"\u2009", " "}, {"\u202f", " "}, {"\u200b", ""},  {"\ufeff", ""},  {NULL, NULL},
};

static const struct spelling superscripts[] = {
    {"⁰", "0"}, {"¹", "1"}, {"²", "2"}, {"³", "3"}, {"⁴", "4"}, {"⁵", "5"},
    {"⁶", "6"}, {"⁷", "7"}, {"⁸", "8"}, {"⁹", "9"}, {"⁻", "-"}, {NULL, NULL},
};

/* If `*text` starts with an entry of the table, step over it and return its plain form. */
static const char *take(const char **text, const struct spelling *table)
{
    for (; table->typed != NULL; table++) {
        const size_t length = strlen(table->typed);
        if (strncmp(*text, table->typed, length) == 0) {
            *text += length;
            return table->plain;
        }
    }
    return NULL;
}

/* muparser takes "sin (x)" for an unknown variable, so spaces before a bracket go. */
static char *append(const char *start, char *end, const char *plain)
{
    while (plain[0] == '(' && end > start && end[-1] == ' ')
        end--;
    return stpcpy(end, plain);
}

static void refuse(const char *text, const char *bad, char message[MESSAGE_SIZE])
{
    size_t position = 1;
    for (; text < bad; text++)
        position += (*text & 0xc0) != 0x80;
    if (isgraph((unsigned char)*bad))
        (void)snprintf(message, MESSAGE_SIZE, "'%c' at position %zu has no meaning in a formula",
                       *bad, position);
    else
        (void)snprintf(message, MESSAGE_SIZE,
                       "the character at position %zu has no meaning in a formula", position);
}

char *respell(const char *text, char message[MESSAGE_SIZE])
{
    const size_t length = strlen(text);
    if (length > LONGEST_FORMULA) {
        (void)snprintf(message, MESSAGE_SIZE, "it is longer than %d bytes", LONGEST_FORMULA);
        return NULL;
    }
    char *out = calloc(2 * length + 1, 1), *end = out;
    if (out == NULL) {
        (void)snprintf(message, MESSAGE_SIZE, "out of memory");
        return NULL;
    }
    bool raised = false;
    for (const char *next = text; *next != '\0';) {
        const char *plain = take(&next, superscripts);
        if (plain != NULL && !raised)
            end = append(out, end, "^");
        /* A digit that follows is no part of the power. */
        if (plain == NULL && raised)
            end = append(out, end, " ");
        raised = plain != NULL;
        if (plain == NULL)
            plain = take(&next, symbols);
        if (plain != NULL) {
            end = append(out, end, plain);
        } else if (isalnum((unsigned char)*next) || strchr(" _.,+-*/^()<>?:&|", *next) != NULL) {
            end = append(out, end, (char[]){(char)tolower((unsigned char)*next++), '\0'});
        } else {
            refuse(text, next, message);
            free(out);
            return NULL;
        }
    }
    return out;
}
