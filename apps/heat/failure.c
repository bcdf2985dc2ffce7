#include "failure.h"

#include <stdarg.h>
#include <stdio.h>

enum { SENTENCE = 1024 };

claim_status failure(claim_status status, const char *format, ...)
{
    char why[SENTENCE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);

    claim_scope scope;
    claim_finish_begin(&scope);
    claim_fail(status, why);
    claim_finish_end(&scope);
    return status;
}

void complain(const char *format, ...)
{
    char why[SENTENCE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);

    for (char *c = why; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    fprintf(stderr, "claims-heat: %s\n", why);
}
