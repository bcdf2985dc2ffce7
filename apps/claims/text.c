#include "apps/claims/text.h"

#include <inttypes.h>
#include <locale.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

struct character {
    size_t length;
    int columns; /* negative unless it may be shown */
};

void text_use_utf8(void)
{
    static bool is_set;
    if (!is_set)
        (void)setlocale(LC_CTYPE, "C.UTF-8");
    is_set = true;
}

/* These count as printable, but turn round the text that follows them. */
static bool changes_direction(wchar_t code)
{
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static struct character first_character(const char *text)
{
    enum { LONGEST = 4 };
    if (*text >= ' ' && *text <= '~')
        return (struct character){.length = 1, .columns = 1};
    text_use_utf8();
    wchar_t code;
    size_t length = mbrtowc(&code, text, strnlen(text, LONGEST), &(mbstate_t){0});
    if (length > LONGEST || !iswprint((wint_t)code) || changes_direction(code))
        return (struct character){.length = 1, .columns = -1};
    return (struct character){.length = length, .columns = wcwidth(code)};
}

char *text_escape(const char *raw, char *out, size_t size)
{
    size_t used = 0;
    while (*raw && used + ESCAPE_GROWTH < size) {
        struct character next = first_character(raw);
        if (next.columns < 0) {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", (unsigned char)*raw);
        } else {
            memcpy(out + used, raw, next.length);
            used += next.length;
        }
        raw += next.length;
    }
    out[used] = '\0';
    return out;
}

/* Goes through as much as fits in `*columns`, which it leaves at what that takes. */
static size_t measure(const char *text, unsigned *columns)
{
    size_t length = 0;
    unsigned taken = 0;
    while (text[length]) {
        struct character next = first_character(text + length);
        unsigned width = next.columns < 0 ? 1 : (unsigned)next.columns;
        if (width > *columns - taken)
            break;
        taken += width;
        length += next.length;
    }
    *columns = taken;
    return length;
}

unsigned text_columns(const char *text)
{
    unsigned columns = UINT32_MAX;
    measure(text, &columns);
    return columns;
}

size_t text_fitting(const char *text, unsigned columns)
{
    return measure(text, &columns);
}

char *text_duration(int64_t ns, char out[BRIEF_SIZE])
{
    int64_t ms = ns / 1000000, seconds = ms / 1000, minutes = seconds / 60, hours = minutes / 60;
    if (seconds < 1)
        (void)snprintf(out, BRIEF_SIZE, "%" PRId64 " ms", ms);
    else if (minutes < 1)
        (void)snprintf(out, BRIEF_SIZE, "%" PRId64 ".%" PRId64 " s", seconds, ms % 1000 / 100);
    else if (hours < 1)
        (void)snprintf(out, BRIEF_SIZE, "%" PRId64 "m%02" PRId64 "s", minutes, seconds % 60);
    else if (hours < 24)
        (void)snprintf(out, BRIEF_SIZE, "%" PRId64 "h%02" PRId64 "m", hours, minutes % 60);
    else
        (void)snprintf(out, BRIEF_SIZE, "%" PRId64 "d%02" PRId64 "h", hours / 24, hours % 24);
    return out;
}

const char *text_user(uid_t user)
{
    /* A look-up may go over the network, and rows repeat a few users. */
    enum { REMEMBERED = 64 };
    static char names[REMEMBERED][NAME_SIZE];
    static uid_t users[REMEMBERED];
    char *name = names[user % REMEMBERED];
    if (name[0] && users[user % REMEMBERED] == user)
        return name;
    users[user % REMEMBERED] = user;
    const struct passwd *entry = getpwuid(user);
    if (entry)
        return text_escape(entry->pw_name, name, NAME_SIZE);
    (void)snprintf(name, NAME_SIZE, "%u", user);
    return name;
}

char *text_ranges(const unsigned *numbers, unsigned count, char *out, size_t size)
{
    static const char more[] = "...";
    size_t used = 0;
    out[0] = '\0';
    for (unsigned first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && numbers[last + 1] == numbers[last] + 1)
            last++;
        char range[BRIEF_SIZE];
        int length = snprintf(range, sizeof range, "%s%u", first ? "," : "", numbers[first]);
        if (last > first)
            length += snprintf(range + length, sizeof range - (size_t)length, "-%u", numbers[last]);
        bool fits = used + (size_t)length + sizeof more <= size;
        used += (size_t)snprintf(out + used, size - used, "%s", fits ? range : more);
        if (!fits)
            break;
    }
    return out;
}
