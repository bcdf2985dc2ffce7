/* The time constants of os-shim/. */
#pragma once

#include "base/timing.h"

/* Reading a large memory map takes a millisecond, and a program loads most libraries early. So the
 * interval between two reads grows by this much, up to SLOW_POLL_NS. */
#define MAP_INTERVAL_STEP_NS (4 * MILLISECONDS)

/* The longest that a read or write is taken to last, during which its thread is not paused. */
#define LONGEST_IO_NS (5 * SECONDS)
