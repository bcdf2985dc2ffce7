/* The longer examples stop at the first failure. */
#pragma once

#include <claims.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(claim_status status)
{
    if (status == CLAIM_OK)
        return;
    (void)fprintf(stderr, "%s\n", claim_error());
    exit(EXIT_FAILURE);
}
