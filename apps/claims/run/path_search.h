/* Finding a command's file before waiting in line for it. */
#pragma once

#include <limits.h>

/* As execvp() will. Returns 0, or why it cannot be run. */
int path_search(const char *name, char path[PATH_MAX]);
