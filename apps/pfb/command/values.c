#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"

static const char *after(const char *text, const char *ignored)
{
    return text + strspn(text, ignored);
}

static bool take_number(const char **text, double *value)
{
    char *end;
    errno = 0;
    *value = strtod(*text, &end);
    const bool taken = end != *text && !(errno == ERANGE && isinf(*value));
    *text = end;
    return taken;
}

static bool take_whole(const char **text, long long *value)
{
    char *end;
    errno = 0;
    const long long taken = strtoll(*text, &end, 10);
    if (end == *text || errno != 0)
        return false;
    *value = taken;
    *text = end;
    return true;
}

/* Takes one of `marks`, and the spaces around it. */
static bool take_mark(const char **text, const char *marks)
{
    const char *mark = after(*text, SPACES);
    if (*mark == '\0' || strchr(marks, *mark) == NULL)
        return false;
    *text = after(mark + 1, SPACES);
    return true;
}

static bool at_end(const char *text)
{
    return *after(text, SPACES ")]}") == '\0';
}

static const char *inside_brackets(const char *text)
{
    return after(text, SPACES "([{");
}

bool read_number(const char *text, double *value)
{
    return take_number(&text, value) && *after(text, SPACES) == '\0';
}

bool read_whole(const char *text, long long least, long long *value)
{
    return take_whole(&text, value) && *after(text, SPACES) == '\0' && *value >= least;
}

bool read_numbers(const char *text, double *values, size_t capacity, size_t *count)
{
    text = inside_brackets(text);
    do {
        if (*count == capacity || !take_number(&text, &values[*count]))
            return false;
        ++*count;
    } while ((take_mark(&text, ",") || isspace((unsigned char)*text)) && !at_end(text));
    return at_end(text);
}

bool read_axes(const char *text, unsigned *axes)
{
    static const char letters[] = "xyzt";
    *axes = strcasecmp(text, "all") == 0    ? ALL_AXES
            : strcasecmp(text, "time") == 0 ? 1 << PFB_T
                                            : 0;
    if (*axes != 0)
        return true;
    for (; *(text = after(text, SPACES ",")) != '\0'; text++) {
        const char *letter = strchr(letters, tolower((unsigned char)*text));
        if (letter == NULL)
            return false;
        *axes |= 1U << (letter - letters);
    }
    return *axes != 0;
}

bool read_box(const char *text, struct index_range box[PFB_AXES])
{
    text = inside_brackets(text);
    unsigned axis = 0;
    do {
        struct index_range *range = &box[axis++];
        const bool has_begin = take_whole(&text, &range->begin);
        if (take_mark(&text, ":"))
            range->has_end = take_whole(&text, &range->end);
        else if (!has_begin || __builtin_add_overflow(range->begin, 1, &range->end))
            return false;
        else
            range->has_end = range->end != 0;
    } while (axis < PFB_AXES && take_mark(&text, ","));
    return at_end(text);
}

bool read_split(const char *text, size_t split[3])
{
    text = inside_brackets(text);
    unsigned axis = 0;
    do {
        long long count;
        if (!take_whole(&text, &count) || count < 1)
            return false;
        split[axis++] = (size_t)count;
    } while (axis < 3 && (take_mark(&text, ",xX") || !at_end(text)));
    return at_end(text);
}
