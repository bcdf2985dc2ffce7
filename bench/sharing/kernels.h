/* The programs of the corun rows: one set of kernels, and two loops that each runtime supplies. */
#pragma once

#include <stddef.h>

enum role { STENCIL, FOREGROUND, BACKGROUND };
enum { STENCIL_ROWS = 64 };

void sweep_rows(long step, size_t begin, size_t end);
void crunch(size_t begin, size_t end, void *results);

/* The loops below are called from within `body`. */
void run_as(enum role role, void (*body)(void *arg), void *arg);

/* sweep_rows() on all rows for each step, with a barrier after each. */
void parallel_sweeps(long steps);

/* crunch() on [0, count). */
void parallel_crunch(size_t count, double *results);
