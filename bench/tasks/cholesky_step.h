#pragma once

#include "../../examples/tiles.h"

/* factor_step(), compiled once so that every side runs the same machine code. */
void shared_factor_step(const struct tiled_matrix *matrix, size_t i, size_t j, size_t k);
