#pragma once

#include <stdio.h>
#include <stdlib.h>

struct number_text {
    char text[32];
};

/* Text that reads back as the same double, and is short where the value allows. */
static inline struct number_text describe_number(double value)
{
    struct number_text out;
    (void)snprintf(out.text, sizeof out.text, "%.15g", value);
    if (strtod(out.text, NULL) != value)
        (void)snprintf(out.text, sizeof out.text, "%.17g", value);
    return out;
}
