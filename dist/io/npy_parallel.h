/* A .npy file that all places of an array write or read at once. The file is cut into chunks, and
 * each goes to a place that has elements of it, so file operations are large whatever the
 * distribution. A place that finds no file at the path leaves its chunks to the caller. So the path
 * must be absolute, and one that no other file has on any host. */
#pragma once

#include <claims/array.h>

/* Make the file, and put it on disk. */
claim_status npy_write_parallel(claim_array array, const char *path, uint64_t *checksum);

/* Is it such a file, whole, and of the array's type and shape? */
claim_status npy_check_parallel(claim_array array, const char *path);

/* After that check. The checksum is of the elements. */
claim_status npy_read_parallel(claim_array array, const char *path, uint64_t *checksum);
