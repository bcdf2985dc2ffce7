/* A progress bar on standard error, if that is a terminal. */
#pragma once

#include "plate.h"

struct progress_bar {
    bool visible;
    unsigned long first_step;
    double began, drawn; /* In seconds. */
};

/* On a clock that never jumps. */
double seconds_now(void);

struct progress_bar progress_begin(const struct plate *plate);

/* Draws at most ten times a second. */
void progress_update(struct progress_bar *progress, const struct plate *plate);

/* Leaves the line empty. */
void progress_end(const struct progress_bar *progress);
