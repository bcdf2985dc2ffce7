/* Finding a program's file through PATH. Both return 0, or why it cannot be run. */
#pragma once

#include <limits.h>

/* As execvp() will. */
int path_search(const char *name, char path[PATH_MAX]);

/* For a program that the library starts unasked: not in relative folders, and not at all in a
 * setuid process. */
int path_search_trusted(const char *name, char path[PATH_MAX]);
