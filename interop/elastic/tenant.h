/* The claim of an OpenMP program that knows nothing of it. The program holds a core for each thread
 * while it is parallel and one while it is serial, and changes only between outermost regions.
 * Thread-safe. Nothing here can fail the program: without a claim, it runs on where it is. */
#pragma once

#include <stdbool.h>

/* How many cores the program can use; 0 if this library is to stay out of its way. */
unsigned tenant_threads(void);

/* Takes the first claim, before any region. Like the next call, it may wait in line. */
void tenant_move_in(void);

/* Regions of several threads may overlap. True if each thread is to call tenant_spread(). */
bool tenant_region_begins(void);
void tenant_region_ends(void);

/* Move the thread to a core of its own. The kernel may wake two on one core, and then takes tens of
 * milliseconds to part them, as they sleep in turn. Pinning them would pin all that they start. */
void tenant_spread(unsigned index);
