/* Finding files: programs through PATH, and those that belong with this library. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* As execvp() will. Returns 0, or why the program cannot be run. */
int path_search(const char *name, char path[PATH_MAX]);

/* The same for a program that the library starts unasked: not in relative folders, and not at all
 * in a setuid process. */
int path_search_trusted(const char *name, char path[PATH_MAX]);

/* Look for one of the relative `names` in the library's folder, and then in each one above it. */
bool find_near_library(const char *const *names, size_t count, char path[PATH_MAX]);
