/* Reading the values of options. Each returns whether it has understood all of `text`. */
#pragma once

#include "../claims-pfb.h"

enum { ALL_AXES = (1 << PFB_AXES) - 1 };

/* Negative indices count from the end. */
struct index_range {
    long long begin, end;
    bool has_end;
};

bool read_number(const char *text, double *value);
bool read_whole(const char *text, long long least, long long *value);

/* Appends a list, which may be typed as in Python or in Tcl. */
bool read_numbers(const char *text, double *values, size_t capacity, size_t *count);

bool read_axes(const char *text, unsigned *axes);
bool read_box(const char *text, struct index_range box[PFB_AXES]);
bool read_split(const char *text, size_t split[3]);
