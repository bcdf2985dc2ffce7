/* For programs that stop at the first failure. */
#pragma once

#include <claims/types.h>
#include <stdio.h>
#include <stdlib.h>

/** Unless @p status is CLAIM_OK, print claim_error() on standard error and exit with status 1. */
static inline void claim_check(claim_status status)
{
    if (status == CLAIM_OK)
        return;
    (void)fprintf(stderr, "%s\n", claim_error());
    exit(EXIT_FAILURE);
}
