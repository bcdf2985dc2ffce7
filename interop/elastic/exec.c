/* Says so when a script or a wrapper starts an OpenMP program that this library cannot enter. */
#include "interop/elastic/program.h"
#include "interop/elastic/settings.h"
#include "interop/openmp/runtime.h"
#include "os-shim/manager/descriptor.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
    __typeof__(&execve) execve;
    __typeof__(&execvpe) execvpe;
    __typeof__(&posix_spawn) posix_spawn, posix_spawnp;
} real;

/* Early, as the child of a vfork() should not call dlsym(). Another constructor may be earlier. */
__attribute__((constructor)) static void find_real_calls(void)
{
    if (real.execve != NULL)
        return;
    *(void **)&real.posix_spawn = dlsym(RTLD_NEXT, "posix_spawn");
    *(void **)&real.posix_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
    *(void **)&real.execvpe = dlsym(RTLD_NEXT, "execvpe");
    *(void **)&real.execve = dlsym(RTLD_NEXT, "execve");
}

static void examine(const char *path)
{
    find_real_calls();
    const char *obstacle = getenv(ELASTIC_VARIABLE) != NULL ? program_obstacle(path) : NULL;
    if (obstacle == NULL || !program_has_openmp(path) || !descriptor_takes_a_line(STDERR_FILENO))
        return;
    char line[512];
    const int length = snprintf(line, sizeof line, "claims: '%.400s' is not elastic, as it is %s\n",
                                path, obstacle);
    for (int i = 0; i < length - 1; i++)
        if ((unsigned char)line[i] < ' ')
            line[i] = '?';
    (void)!write(STDERR_FILENO, line, (size_t)length);
}

static void find_and_examine(const char *name)
{
    char path[PATH_MAX];
    examine(program_find(name, path) == 0 ? path : "");
}

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    examine(path);
    return real.execve(path, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    examine(path);
    return real.execve(path, argv, environ);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    find_and_examine(file);
    return real.execvpe(file, argv, environ);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path,
                         const posix_spawn_file_actions_t *file_actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    examine(path);
    return real.posix_spawn(pid, path, file_actions, attrp, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file,
                          const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    find_and_examine(file);
    return real.posix_spawnp(pid, file, file_actions, attrp, argv, envp);
}
