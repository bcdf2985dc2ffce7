/* The file of an array's frame: the halo cells beyond its edges, which hold boundary values. It is
 * a .npy file of one dimension. docs/checkpoints.md has the order of the cells. */
#pragma once

#include <claims/array.h>

enum { FRAME_SUFFIX_CAPACITY = sizeof ".frame" + CLAIM_MAX_DIMS * sizeof "-9223372036854775807" };

/* Such as ".frame-1-0", with the width along each dimension. False if the array has no frame. */
bool frame_suffix(claim_array array, char out[FRAME_SUFFIX_CAPACITY]);

/* Make the file, and put it on disk. The checksum is of all of it. */
claim_status frame_write(claim_array array, const char *path, uint64_t *checksum);

claim_status frame_read(claim_array array, const char *path, uint64_t *checksum);
