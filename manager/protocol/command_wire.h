/* What both ends of a command's connection agree on, beside the fields in wire.h. */
#pragma once

#include "manager/protocol/bounds.h"

#include <limits.h>

enum order {
    ORDER_SAMPLE = 1,
    ORDER_MEASURE = 2, /* also report the CPU time used */
    ORDER_PAUSE = 4,
    ORDER_END = 8,
};

#define USE_UNKNOWN UINT_MAX
