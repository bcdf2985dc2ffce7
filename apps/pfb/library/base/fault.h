/* The first failure of some piece of work. */
#pragma once

#include <claims/types.h>

struct pfb_fault {
    claim_status status;
    char why[1024];
};

/* Each keeps an earlier failure, and returns false for the caller to pass on. */
__attribute__((format(printf, 3, 4))) bool fail(struct pfb_fault *fault, claim_status status,
                                                const char *format, ...);
bool fail_errno(struct pfb_fault *fault, const char *verb, const char *name);
bool fail_memory(struct pfb_fault *fault);

/* Whether a call of Claims has succeeded. */
bool succeeded(struct pfb_fault *fault, claim_status status);
