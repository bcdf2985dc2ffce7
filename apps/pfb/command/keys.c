#include "keys.h"

#include "request.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A key that is passed over would give a wrong result with no sign, so all of a file must be
 * understood. Each reader returns what it expected at `*at`, or NULL at the end of the text. */
typedef const char *keys_reader(const char **at, FILE *out);

/* Appends `text` without the space and the quotes around it. */
static void put_word(FILE *out, const char *text, size_t length)
{
    for (; length > 0 && strchr(BLANKS LINE_ENDS "\"", *text) != NULL; length--)
        text++;
    while (length > 0 && strchr(BLANKS LINE_ENDS "\"", text[length - 1]) != NULL)
        length--;
    (void)fwrite(text, 1, length, out);
    (void)fputc('\0', out);
}

static bool skip_any(const char **at, const char *characters)
{
    const size_t length = strspn(*at, characters);
    *at += length;
    return length > 0;
}

static bool take_line_end(const char **at)
{
    skip_any(at, BLANKS);
    const char *start = *at;
    *at += **at == '\r';
    *at += **at == '\n';
    return *at > start || **at == '\0';
}

static bool take_count(const char **at, size_t *count)
{
    skip_any(at, BLANKS LINE_ENDS);
    if (!isdigit((unsigned char)**at))
        return false;
    *count = strtoul(*at, NULL, 10);
    skip_any(at, "0123456789");
    return take_line_end(at);
}

/* The number of keys, and then each key and each value after a line with its length. */
static const char *read_database(const char **at, FILE *out)
{
    size_t count = 0, length = 0;
    if (!take_count(at, &count))
        return "the number of keys";
    for (size_t i = 0; i / 2 < count; i++) {
        if (!take_count(at, &length))
            return "the length of a key or a value";
        const char *end = *at + strnlen(*at, length);
        if ((size_t)(end - *at) != length || !take_line_end(&end))
            return "as many bytes as the line before says";
        put_word(out, *at, length);
        *at = end;
    }
    skip_any(at, BLANKS LINE_ENDS);
    return **at == '\0' ? NULL : "no more keys than the first line says";
}

/* One word, or any lines between quotes. */
static bool take_word(const char **at, FILE *out)
{
    const bool is_quoted = **at == '"';
    const char *start = *at + is_quoted;
    const size_t length = strcspn(start, is_quoted ? "\"" : BLANKS LINE_ENDS "\"");
    if (is_quoted ? start[length] != '"' : length == 0)
        return false;
    put_word(out, start, length);
    *at = start + length + is_quoted;
    return true;
}

/* Comments, and lines such as: pfset Key "value" */
static const char *read_script(const char **at, FILE *out)
{
    static const char command[] = "pfset", expected[] = "pfset KEY \"VALUE\"";
    while (**at != '\0') {
        if (skip_any(at, BLANKS LINE_ENDS))
            continue;
        if (**at == '#') {
            *at += strcspn(*at, LINE_ENDS);
            continue;
        }
        if (strncmp(*at, command, strlen(command)) != 0)
            return expected;
        const char *rest = *at + strlen(command);
        if (!skip_any(&rest, BLANKS) || !take_word(&rest, out) || !skip_any(&rest, BLANKS) ||
            !take_word(&rest, out) || !take_line_end(&rest))
            return expected;
        *at = rest;
    }
    return NULL;
}

static size_t line_of(const char *text, const char *at)
{
    size_t line = 1;
    for (; text < at; text++)
        line += *text == '\n' || (*text == '\r' && text[1] != '\n');
    return line;
}

static bool parse_keys(struct run_keys *keys, const char *text, keys_reader *read)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);
    const char *at = strncmp(text, BYTE_ORDER_MARK, mark) == 0 ? text + mark : text;
    FILE *out = open_memstream(&keys->text, &keys->size);
    const char *expected = out != NULL ? read(&at, out) : NULL;
    if (out == NULL || fclose(out) != 0)
        return complain("there is not enough memory");
    if (expected != NULL && *at == '\0')
        return complain("%s is cut short", keys->path);
    if (expected != NULL)
        return complain("%s, line %zu: expected %s", keys->path, line_of(text, at), expected);
    return keys->size > 0 || complain("%s holds no ParFlow keys", keys->path);
}

static bool read_keys(struct run_keys *keys, FILE *in, keys_reader *read)
{
    char *text = NULL;
    size_t capacity = 0;
    const ssize_t length = getdelim(&text, &capacity, '\0', in);
    bool sound;
    if (length < 0 && !feof(in))
        sound = complain("cannot read %s: %s", keys->path, strerror(errno));
    else if (length > 0 && text[length - 1] == '\0')
        sound = complain("%s is no text in ASCII or UTF-8", keys->path);
    else
        sound = parse_keys(keys, length > 0 ? text : "", read);
    free(text);
    return sound;
}

bool keys_load(struct run_keys *keys, const char *run)
{
    static const struct {
        const char *ending;
        keys_reader *read;
    } formats[] = {{".pfidb", read_database}, {".out.pftcl", read_script}};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        (void)snprintf(keys->path, sizeof keys->path, "%s%s", run, formats[i].ending);
        struct stat status;
        if (lstat(keys->path, &status) != 0 && errno == ENOENT)
            continue;
        FILE *in = fopen(keys->path, "re");
        if (in == NULL)
            return complain("cannot open %s: %s", keys->path, strerror(errno));
        const bool sound = read_keys(keys, in, formats[i].read);
        (void)fclose(in);
        return sound;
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
