/* The claim of an OpenMP program that knows nothing of it. The program holds a core for each thread
 * while it is parallel and one while it is serial, and changes only between outermost regions.
 * Thread-safe. Nothing here can fail the program: without a claim, it runs on where it is. */
#pragma once

/* How many cores the program can use; 0 if this library is to stay out of its way. */
unsigned tenant_threads(void);

/* Both may wait in line. Regions of several threads may overlap. */
void tenant_region_begins(void);
void tenant_region_ends(void);
