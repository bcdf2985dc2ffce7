#include "os-shim/path_search.h"

#include <errno.h>
#include <stdint.h>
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

/* The library's file, or the program's if it was linked statically. */
static bool find_own_file(char path[PATH_MAX])
{
    /* Those of the process are empty once its main thread has ended. */
    FILE *maps = fopen("/proc/thread-self/maps", "re");
    if (maps == NULL)
        return false;
    const uintptr_t code = (uintptr_t)find_near_library;
    bool found = false;
    for (char line[PATH_MAX + 128], *rest; !found && fgets(line, sizeof line, maps) != NULL;) {
        found = strtoull(line, &rest, 16) <= code && code < strtoull(rest + 1, NULL, 16) &&
                (rest = strchr(line, '/')) != NULL;
        if (found)
            (void)snprintf(path, PATH_MAX, "%.*s", (int)strcspn(rest, "\n"), rest);
    }
    (void)fclose(maps);
    return found;
}

/* The search passes through folders such as /tmp, where anyone can leave a file. */
static bool is_trusted_file(const char *path, uid_t owner)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && lstat(path, &file) == 0 &&
           (file.st_uid == owner || file.st_uid == geteuid() || file.st_uid == 0);
}

bool find_near_library(const char *const *names, size_t count, char path[PATH_MAX])
{
    char own[PATH_MAX];
    struct stat file = {0};
    if (!find_own_file(own))
        return false;
    (void)stat(own, &file);
    for (char *slash; (slash = strrchr(own, '/')) != NULL && slash != own;) {
        *slash = '\0';
        for (size_t i = 0; i < count; i++)
            if (snprintf(path, PATH_MAX, "%s/%s", own, names[i]) < PATH_MAX &&
                is_trusted_file(path, file.st_uid))
                return true;
    }
    return false;
}
