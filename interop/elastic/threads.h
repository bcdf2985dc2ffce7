/* The threads of this process, whoever started them. */
#pragma once

#include <claims/types.h>

/* Confine them all to `cores`. */
void threads_confine(const unsigned *cores, size_t count);

/* Whether two of them besides the caller are running, or waiting for a CPU. */
bool threads_are_parallel(void);

/* Whether all the program's own have ended, the first by pthread_exit(). */
bool threads_have_ended(void);
