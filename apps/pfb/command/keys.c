#include "keys.h"

#include "request.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Appends `text` without the space and the quotes around it. */
static void put_word(FILE *out, const char *text, size_t length)
{
    for (; length > 0 && strchr(" \t\"", *text) != NULL; length--)
        text++;
    while (length > 0 && strchr(" \t\r\n\"", text[length - 1]) != NULL)
        length--;
    (void)fprintf(out, "%.*s%c", (int)length, text, '\0');
}

static bool read_count(FILE *in, size_t *count)
{
    char line[32], *end;
    do {
        if (fgets(line, sizeof line, in) == NULL)
            return false;
    } while (line[strspn(line, " \r\n")] == '\0');
    *count = strtoul(line, &end, 10);
    return isdigit((unsigned char)line[0]) && isspace((unsigned char)*end);
}

/* The number of keys, and then each key and each value after a line with its length. */
static bool read_database(FILE *in, FILE *out)
{
    enum { LONGEST_WORD = 1 << 24 };
    size_t count = 0, length = 0;
    bool sound = read_count(in, &count);
    for (size_t i = 0; sound && i / 2 < count; i++) {
        char *word = read_count(in, &length) && length < LONGEST_WORD ? malloc(length + 1) : NULL;
        sound = word != NULL && fread(word, 1, length, in) == length;
        if (sound)
            put_word(out, word, length);
        free(word);
    }
    return sound;
}

/* Lines such as: pfset Key "value" */
static bool read_script(FILE *in, FILE *out)
{
    static const char command[] = "pfset ";
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, in) > 0;) {
        if (strncmp(line, command, strlen(command)) != 0)
            continue;
        const char *key = line + strlen(command), *value = key + strcspn(key, " \t");
        put_word(out, key, (size_t)(value - key));
        put_word(out, value, strlen(value));
    }
    free(line);
    return !ferror(in);
}

bool keys_load(struct run_keys *keys, const char *run)
{
    static const struct {
        const char *ending;
        bool (*read)(FILE *in, FILE *out);
    } formats[] = {{".pfidb", read_database}, {".out.pftcl", read_script}};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        (void)snprintf(keys->path, sizeof keys->path, "%s%s", run, formats[i].ending);
        FILE *in = fopen(keys->path, "re");
        if (in == NULL && errno == ENOENT)
            continue;
        if (in == NULL)
            return complain("cannot open %s: %s", keys->path, strerror(errno));
        FILE *out = open_memstream(&keys->text, &keys->size);
        const bool sound = out != NULL && formats[i].read(in, out);
        (void)fclose(in);
        if (out == NULL || fclose(out) != 0)
            return complain("there is not enough memory");
        return sound || complain("%s is cut short, or holds no ParFlow keys", keys->path);
    }
    return true;
}

const char *keys_find(const struct run_keys *keys, const char *format, ...)
{
    char wanted[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(wanted, sizeof wanted, format, arguments);
    va_end(arguments);
    const char *found = NULL;
    for (size_t at = 0; at < keys->size;) {
        const char *key = keys->text + at, *value = key + strlen(key) + 1;
        found = strcmp(key, wanted) == 0 ? value : found;
        at += strlen(key) + strlen(value) + 2;
    }
    return found;
}
