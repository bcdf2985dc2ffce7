/* Reading .npy files into arrays. */
#pragma once

#include <claims/array.h>

/* As claim_array_restore(), or only as far as finding out whether the file fits. A failure does
 * not name the path. */
claim_status npy_restore(claim_array array, const char *path, bool only_checks);
