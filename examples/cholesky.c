/* Factors a matrix as L times its transpose with the events of cholesky.h, and multiplies back. */
#include "cholesky.h"

#include <stdio.h>

static double largest_error(const struct tiled_matrix *matrix)
{
    const size_t order = matrix->tiles * matrix->side;
    double largest = 0;
    for (size_t row = 0; row < order; row++) {
        for (size_t column = 0; column <= row; column++) {
            double error = sample_element(order, row, column);
            for (size_t k = 0; k <= column; k++)
                error -= *element_at(matrix, row, k) * *element_at(matrix, column, k);
            largest = fabs(error) <= largest || isnan(largest) ? largest : fabs(error);
        }
    }
    return largest;
}

static int app(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    const struct tiled_matrix matrix = sample_matrix(12, 24);
    if (matrix.elements == NULL)
        return 1;
    factor(&matrix);
    const bool right = largest_error(&matrix) < 1e-11;
    printf("order %zu, cores %u: the factor is %s\n", matrix.tiles * matrix.side,
           claim_cores(claim_current()), right ? "right" : "wrong");
    free(matrix.elements);
    return right ? 0 : 1;
}

int main(int argc, char **argv)
{
    claim_constraint *want = claim_constraint_parse("places(1)");
    const int result = claim_main_with(want, argc, argv, app);
    claim_constraint_free(want);
    return result;
}
