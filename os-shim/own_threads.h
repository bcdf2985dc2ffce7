/* Telling the library's threads from the program's. */
#pragma once

#include <stdbool.h>

/* On each thread that the library starts: first, and last. */
void own_thread_begins(void);
void own_thread_ends(void);

/* Whether the main thread has ended, and all that still run are the library's. */
bool own_threads_are_alone(void);
