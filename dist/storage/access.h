/* Elements to and from the caller's memory. */
#pragma once

#include "dist/storage/array.h"

/* For .npy files: `count` elements from position `first` in column-major order. */
claim_status access_put_column_major(claim_array array, size_t first, size_t count,
                                     const void *from);

/* A window of a pinned array, which may reach into the frame. The buffer is in row-major order. */
claim_status access_get_window(const struct array *array, const struct array_window *window,
                               void *into);
claim_status access_put_window(const struct array *array, const struct array_window *window,
                               const void *from);

/* Fails for the result of a broadcast. */
claim_status access_check_writable(const struct array *array);
