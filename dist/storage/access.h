/* Elements to and from the caller's memory. */
#pragma once

#include "dist/storage/array.h"

/* For .npy files: `count` elements from position `first` in column-major order. */
claim_status access_put_column_major(claim_array array, size_t first, size_t count,
                                     const void *from);

/* Fails for the result of a broadcast. */
claim_status access_check_writable(const struct array *array);
