#include "fault.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool fail(struct pfb_fault *fault, claim_status status, const char *format, ...)
{
    if (fault->status != CLAIM_OK)
        return false;
    fault->status = status;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fault->why, sizeof fault->why, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_errno(struct pfb_fault *fault, const char *verb, const char *name)
{
    return fail(fault, CLAIM_SYSTEM, "cannot %s %s: %s", verb, name, strerror(errno));
}

bool fail_memory(struct pfb_fault *fault)
{
    return fail(fault, CLAIM_NO_MEMORY, "there is not enough memory");
}

bool succeeded(struct pfb_fault *fault, claim_status status)
{
    return status == CLAIM_OK || fail(fault, status, "%s", claim_error());
}
