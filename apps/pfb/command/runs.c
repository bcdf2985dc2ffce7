#include "runs.h"

#include "inputs.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; /* as many as the kernel follows */

/* The steps of a series mostly share a run, so the last answer of each kind is kept. */
struct run_search {
    struct job_list *list;
    char with_geometry[PATH_MAX], without[PATH_MAX];
};

static bool has_geometry_files(struct run_search *search, const char *run)
{
    static const char *const endings[] = {".pfidb", ".out.pftcl", ".out.dz_mult.pfb"};
    if (strcmp(run, search->without) == 0)
        return false;
    bool has_them = strcmp(run, search->with_geometry) == 0;
    for (size_t i = 0; i < sizeof endings / sizeof *endings && !has_them; i++) {
        char path[2 * PATH_MAX];
        (void)snprintf(path, sizeof path, "%s%s", run, endings[i]);
        has_them = input_exists(search->list, path);
    }
    memcpy(has_them ? search->with_geometry : search->without, run, strlen(run) + 1);
    return has_them;
}

static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

/* Replaces a symbolic link's path with that of its target. */
static bool follow_link(char path[PATH_MAX])
{
    char target[PATH_MAX];
    const ssize_t length = readlink(path, target, sizeof target - 1);
    if (length <= 0)
        return false;
    target[length] = '\0';
    const int kept = target[0] == '/' ? 0 : folder_length(path);
    return snprintf(path + kept, (size_t)(PATH_MAX - kept), "%s", target) < PATH_MAX - kept;
}

/* A file named RUN.out.* tells its run. Links are followed until a run has geometry files, which
 * is the result. Failing that, `run` is the first one that was told, or empty. */
static bool find_run_of(struct run_search *search, const char *file, char run[PATH_MAX])
{
    char path[PATH_MAX], told[PATH_MAX];
    run[0] = '\0';
    bool goes_on = snprintf(path, sizeof path, "%s", file) < PATH_MAX;
    for (int links = 0; goes_on && links <= MOST_LINKS; links++, goes_on = follow_link(path)) {
        /* The run's own name may hold the mark too. */
        for (const char *end = basename(path); (end = strstr(end, ".out.")) != NULL; end++) {
            (void)snprintf(told, sizeof told, "%.*s", (int)(end - path), path);
            const bool has_geometry = has_geometry_files(search, told);
            if (has_geometry || run[0] == '\0')
                memcpy(run, told, strlen(told) + 1);
            if (has_geometry)
                return true;
        }
    }
    return false;
}

static bool stat_folder(const char *run, struct stat *status)
{
    char folder[PATH_MAX + 1];
    (void)snprintf(folder, sizeof folder, "%.*s.", folder_length(run), run);
    return stat(folder, status) == 0;
}

/* Links may spell one folder in several ways. */
static bool is_same_run(const char *one, const char *other)
{
    struct stat first, second;
    return strcmp(one, other) == 0 ||
           (strcmp(basename(one), basename(other)) == 0 && stat_folder(one, &first) &&
            stat_folder(other, &second) && first.st_dev == second.st_dev &&
            first.st_ino == second.st_ino);
}

/* One geometry holds for all steps. Leaves `run` empty if they have none. */
static bool find_run_of_series(struct run_search *search, const char *pattern, char run[PATH_MAX])
{
    glob_t found = {0};
    bool agrees = input_expand(pattern, &found) || complain("the files cannot be listed");
    bool has_geometry = false;
    for (size_t i = 0; i < found.gl_pathc && agrees; i++) {
        char next[PATH_MAX];
        has_geometry |= find_run_of(search, found.gl_pathv[i], next);
        if (run[0] == '\0')
            memcpy(run, next, strlen(next) + 1);
        agrees = !has_geometry || next[0] == '\0' || is_same_run(run, next) ||
                 complain("the steps are of two runs, %s and %s; --run says whose cell sizes count",
                          run, next);
    }
    globfree(&found);
    if (!has_geometry)
        run[0] = '\0';
    return agrees;
}

bool run_find(struct job_list *list, const struct pfb_command *command, char run[PATH_MAX])
{
    struct run_search search = {.list = list};
    if (command->run != NULL) {
        if (snprintf(run, PATH_MAX, "%s", command->run) >= PATH_MAX)
            return complain("the name of the run is too long");
        if (has_geometry_files(&search, run))
            return true;
    }
    run[0] = '\0';
    /* With --run, only its own files may lead on to another run. */
    for (enum run_variable variable = 0; variable < MASK && run[0] == '\0'; variable++) {
        char own[RUN_PATTERN_SIZE];
        const char *pattern = command->variables[variable];
        if (command->run != NULL) {
            pattern_in_run(command, variable, own);
            pattern = pattern == NULL && needs_variable(command, variable) ? own : NULL;
        }
        if (pattern != NULL && !find_run_of_series(&search, pattern, run))
            return false;
    }
    return true;
}
