/* Where bytes of an array, in row-major order, lie in this process. A file can then be read or
 * written with no copy in between. */
#pragma once

#include "dist/storage/array.h"

#include <sys/uio.h>

/* With more, and so shorter, runs a copy costs less than the kernel's walk over them. */
enum { MOST_RUNS = 256 };

/* The runs of memory that hold bytes [begin, end) of a pinned array; of one replica, if it has
 * several. Returns how many, or 0 if they are too many or any is on another host. */
int local_runs(const struct array *array, size_t begin, size_t end, struct iovec runs[MOST_RUNS]);
