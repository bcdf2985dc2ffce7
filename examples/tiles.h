/* A symmetric matrix in square tiles, and the steps of its Cholesky factorization. A real program
 * would call BLAS and LAPACK for the tiles. */
#pragma once

#include <math.h>
#include <stdlib.h>

struct tiled_matrix {
    size_t tiles, side; /* tiles in a row, and elements in a tile's row */
    double *elements;
};

static inline double *tile_at(const struct tiled_matrix *matrix, size_t row, size_t column)
{
    return matrix->elements + (row * matrix->tiles + column) * matrix->side * matrix->side;
}

static inline double *element_at(const struct tiled_matrix *matrix, size_t row, size_t column)
{
    const size_t side = matrix->side;
    return tile_at(matrix, row / side, column / side) + row % side * side + column % side;
}

/* Of the lower triangle of a matrix that is positive definite. */
static inline double sample_element(size_t order, size_t row, size_t column)
{
    return row == column ? (double)order : 1 / (double)(1 + row - column);
}

/* Its elements are NULL if there is no memory. */
static inline struct tiled_matrix sample_matrix(size_t tiles, size_t side)
{
    const size_t order = tiles * side;
    const struct tiled_matrix matrix = {tiles, side, calloc(order * order, sizeof(double))};
    for (size_t row = 0; matrix.elements != NULL && row < order; row++)
        for (size_t column = 0; column <= row; column++)
            *element_at(&matrix, row, column) = sample_element(order, row, column);
    return matrix;
}

static inline double dot(const double *a, const double *b, size_t count)
{
    double sums[8] = {0};
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
#pragma GCC unroll 8
        for (size_t lane = 0; lane < 8; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}

/* Step k for tile (i, j), where k <= j <= i. It reads tiles (i, k) and (j, k) as they are after
 * their own step k. Step j is a tile's last, which leaves its part of the factor. */
static inline void factor_step(const struct tiled_matrix *matrix, size_t i, size_t j, size_t k)
{
    const size_t side = matrix->side;
    double *tile = tile_at(matrix, i, j);
    const double *left = tile_at(matrix, i, k), *upper = tile_at(matrix, j, k);
    for (size_t row = 0; row < side; row++) {
        for (size_t column = 0; column < (i == j ? row + 1 : side); column++) {
            double *element = &tile[row * side + column];
            *element -= dot(left + row * side, upper + column * side, k < j ? side : column);
            if (k == j && i == j && row == column)
                *element = sqrt(*element);
            else if (k == j)
                *element /= upper[column * side + column];
        }
    }
}
