/* Telling when no activity of this process can go on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* True if nothing has run, or waited for a core, since the last call with the same `*last`, which
 * starts as 0. Every thread that has ever entered a claim and still lives then waits for other
 * activities. It looks at all workers and places, so call it seldom. */
bool process_stands_still(uint64_t *last);
