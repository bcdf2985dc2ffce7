/* Names, times and lists as people read them. Each function returns the buffer that it filled. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { ESCAPE_GROWTH = 4, NAME_SIZE = 256, BRIEF_SIZE = 32 };

/* Names are taken as UTF-8 whatever the locale, since JSON and SVG are. The calls below see to that
 * when they first need it. */
void text_use_utf8(void);

/* Valid UTF-8 that a terminal only prints: every byte of anything else becomes \xNN. */
char *text_escape(const char *raw, char *out, size_t size);

/* Of escaped text: the columns that it takes, and the bytes that fit in so many columns. */
unsigned text_columns(const char *text);
size_t text_fitting(const char *text, unsigned columns);

/* Such as "250 ms", "3.2 s", "5m07s" or "2d03h". */
char *text_duration(int64_t ns, char out[BRIEF_SIZE]);

/* The user's name, or else the number. Valid until the next call. */
const char *text_user(uid_t user);

/* Rising numbers as "0-3,8", ending in "..." if there is no room for all. */
char *text_ranges(const unsigned *numbers, unsigned count, char *out, size_t size);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
