/* What a program's file tells before it runs. Nothing here allocates, so the child of a vfork() may
 * call it. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* As execvp() will. Returns 0, or why it cannot be run. */
int program_find(const char *name, char path[PATH_MAX]);

/* Why no library can be preloaded into it, to complete "it is ...". NULL if nothing stands in the
 * way, as for a script. */
const char *program_obstacle(const char *path);

/* Whether it contains an OpenMP runtime, or names one. Reads the whole file. */
bool program_has_openmp(const char *path);
