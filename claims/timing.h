/* The time constants of claims/. */
#pragma once

#include "base/timing.h"

/* A request across hosts stays in one host's queue this long, in which other claims can hear of it
 * and reinvade. */
#define QUEUE_FOR_NS (250 * MILLISECONDS)
