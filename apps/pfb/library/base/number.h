/* Numbers as text. Each call writes at most NUMBER_BYTES, and returns the end, without a NUL. */
#pragma once

#include <stdint.h>

enum { NUMBER_BYTES = 32 };

char *put_count(char *out, uint64_t count);

/* As "%.15g" if that reads back as the same double, and otherwise as "%.17g". */
char *put_number(char *out, double value);

struct number_text {
    char text[NUMBER_BYTES];
};

static inline struct number_text describe_number(double value)
{
    struct number_text out;
    *put_number(out.text, value) = '\0';
    return out;
}
