/* The way that the beam takes over the plate. Lengths are in metres, from the top left corner. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct path_point {
    double x, y;
};

/* The beam is off, and takes no time, between strokes that do not meet. */
struct stroke {
    struct path_point from, to;
    double start, end; /* Distance engraved so far; start < end. */
};

struct toolpath {
    double side; /* Of the square plate. */
    struct stroke *strokes;
    size_t count; /* At least 1. */
};

double toolpath_length(const struct toolpath *path);

/* Where the beam is after engraving @p distance. */
struct path_point toolpath_at(const struct toolpath *path, double distance);
