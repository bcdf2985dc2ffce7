/* What the command's pictures share. Writes are checked once, by svg_close(). */
#pragma once

#include <stdio.h>

__attribute__((format(printf, 2, 3))) void svg_emit(FILE *svg, const char *format, ...);

/* Text from text_escape(), cut to so many columns. */
void svg_text(FILE *svg, const char *text, unsigned columns);

/* Up to the heading, which begins at `left`. */
void svg_begin(FILE *svg, int width, int height, int left, const char *heading);

/* The smallest of 1, 2 and 5 times a power of ten that gives at most ten steps. */
double svg_tick_step(double length);
