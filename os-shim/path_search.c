#include "os-shim/path_search.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_program(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return false;
    errno = EACCES;
    return S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

static int search(const char *folders, bool only_absolute, const char *name, char path[PATH_MAX])
{
    for (int error = ENOENT;; folders++) {
        const int length = (int)strcspn(folders, ":");
        if ((!only_absolute || *folders == '/') &&
            snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length > 0 ? "/" : "./", name) <
                PATH_MAX) {
            if (is_program(path))
                return 0;
            error = errno == EACCES ? EACCES : error;
        }
        if (*(folders += length) == '\0')
            return error;
    }
}

int path_search(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/') != NULL || *name == '\0') {
        (void)snprintf(path, PATH_MAX, "%s", name);
        return is_program(name) ? 0 : errno;
    }
    const char *folders = getenv("PATH");
    return search(folders != NULL ? folders : "/bin:/usr/bin", false, name, path);
}

int path_search_trusted(const char *name, char path[PATH_MAX])
{
    const char *folders = secure_getenv("PATH");
    return folders != NULL ? search(folders, true, name, path) : ENOENT;
}
