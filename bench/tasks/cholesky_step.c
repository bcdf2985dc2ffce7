#include "cholesky_step.h"

void shared_factor_step(const struct tiled_matrix *matrix, size_t i, size_t j, size_t k)
{
    factor_step(matrix, i, j, k);
}
