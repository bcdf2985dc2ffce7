/* What the command's pictures share. Writes are checked once, by svg_close(). */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Open the file before the work, so that a bad path costs no run, and empty it after, so that a
 * run which fails costs no picture. Each leaves the cause of a failure in errno. */
FILE *svg_open(const char *path);
bool svg_empty(FILE *svg);
bool svg_close(FILE *svg);

__attribute__((format(printf, 2, 3))) void svg_emit(FILE *svg, const char *format, ...);

/* Text from text_escape(), cut to so many columns. */
void svg_text(FILE *svg, const char *text, unsigned columns);

/* Up to the heading, which begins at `left`. */
void svg_begin(FILE *svg, int width, int height, int left, const char *heading);

/* The smallest of 1, 2 and 5 times a power of ten that gives at most ten steps. */
double svg_tick_step(double length);
