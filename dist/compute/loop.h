/* Cutting a part into pieces for the cores of its place. */
#pragma once

#include <claims/part.h>

/* `count` slices along `dim`, each `unit` indices thick but for the last. */
struct part_slicing {
    unsigned dim;
    size_t unit, count;
};

/* For parts of which the first is not empty: along a dimension in which all have the same count. */
struct part_slicing slicing_of(const claim_part *parts, size_t count);

/* Slices [begin, end). */
claim_part slicing_piece(const struct part_slicing *slicing, const claim_part *part, size_t begin,
                         size_t end);
