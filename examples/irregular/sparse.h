/* Square sparse matrices, by rows. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Row i has the entries from starts[i] up to starts[i + 1]. */
struct sparse {
    size_t rows;
    size_t *starts;
    int32_t *columns;
    double *values;
};

/* `source` is a Matrix Market file, or a number n for the 27-point stencil on n * n * n points.
 * A bad one ends the program, with the cause. */
struct sparse sparse_read(const char *source);
void sparse_free(struct sparse *matrix);
