/* Files that belong with this library, wherever its prefix or build tree lies. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* Look for one of the relative `names` in the library's folder, and then in each one above it. */
bool find_near_library(const char *const *names, size_t count, char path[PATH_MAX]);
