/* A thread that an activity starts inherits a mask that Claims has narrowed, and may outlive the
 * claim, as the pool of OpenMP does. These calls find such threads and give them the job's CPUs.
 *
 * The kernel does not say which thread started another. So we take those that began while the
 * process had a place, and whose mask lies within cores that it has just given up. Thread-safe. */
#pragma once

#include <stdbool.h>

/* The process is about to have one more place. */
void inherited_masks_add_place(void);

/* A place on `tile` has gone. `is_held` says whether another still has a core. */
void inherited_masks_remove_place(unsigned tile, bool (*is_held)(unsigned core));

/* For a thread whose mask the library keeps setting. */
void inherited_masks_exempt_self(void);
