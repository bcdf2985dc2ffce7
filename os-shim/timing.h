/* The time constants of os-shim/. */
#pragma once

#include "base/timing.h"

/* Reading a large memory map takes a millisecond, and a program loads most libraries early. So the
 * interval between two reads grows by the first of these, up to the second. */
#define MAP_INTERVAL_STEP_NS (4 * MILLISECONDS)
#define LONGEST_MAP_INTERVAL_NS (250 * MILLISECONDS)

/* The longest that a read or write is taken to last, during which its thread is not paused. */
#define LONGEST_IO_NS (5 * SECONDS)

/* hwloc guesses when it cannot read a file, so a cached machine is dropped after this long. */
#define CACHE_LIFETIME_NS (600 * SECONDS)
