#pragma once

#include "os-shim/sleep.h"

#include <claims/types.h>

static inline double clock_read(claim_clock *clock)
{
    return clock != NULL ? clock() : (double)clock_now_ns() * 1e-9;
}
