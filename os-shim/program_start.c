/* The C library's functions that start a program and run no fork handler. We stand in for them, so
 * that the program inherits the job's mask instead of the pin of one thread. The definitions are
 * weak, so a program that has its own still links with the static library. */
#include "os-shim/affinity.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>

#define STAND_IN __attribute__((weak, visibility("default")))

static bool in_one_object(const void *one, const void *other)
{
    Dl_info first, second;
    return dladdr(one, &first) != 0 && dladdr(other, &second) != 0 &&
           first.dli_fbase == second.dli_fbase;
}

/* The definition that ours hides, which may be a sanitizer's. NULL in a wholly static program. */
static void *next_definition(const char *name, void *_Atomic *known)
{
    if (*known != NULL)
        return *known;
    void *next = dlsym(RTLD_NEXT, name);
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    void *newest = libc != NULL ? dlsym(libc, name) : NULL;
    /* RTLD_NEXT misses a C library that was loaded before us, and in older ones it finds the oldest
     * version of posix_spawn(), which hands any file that it cannot run to the shell. */
    *known = next == NULL || in_one_object(next, newest) ? newest : next;
    return *known;
}

static void end_pass(void *pass)
{
    affinity_end_pass(pass);
}

STAND_IN int system(const char *command)
{
    static void *_Atomic known;
    __typeof__(system) *next;
    *(void **)&next = next_definition("system", &known);
    if (next == NULL) {
        errno = ENOSYS;
        return -1;
    }
    struct mask_pass pass;
    int status;
    affinity_begin_pass(&pass);
    pthread_cleanup_push(end_pass, &pass); /* the thread may be cancelled while it waits */
    status = next(command);
    pthread_cleanup_pop(true);
    return status;
}

STAND_IN FILE *popen(const char *command, const char *modes)
{
    static void *_Atomic known;
    __typeof__(popen) *next;
    *(void **)&next = next_definition("popen", &known);
    if (next == NULL) {
        errno = ENOSYS;
        return NULL;
    }
    struct mask_pass pass;
    affinity_begin_pass(&pass);
    FILE *stream = next(command, modes);
    affinity_end_pass(&pass);
    return stream;
}

static int spawn_by(void *definition, pid_t *pid, const char *program,
                    const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                    char *const argv[], char *const envp[])
{
    __typeof__(posix_spawn) *next;
    *(void **)&next = definition;
    if (next == NULL)
        return ENOSYS;
    struct mask_pass pass;
    affinity_begin_pass(&pass);
    const int error = next(pid, program, actions, attributes, argv, envp);
    affinity_end_pass(&pass);
    return error;
}

STAND_IN int posix_spawn(pid_t *pid, const char *path,
                         const posix_spawn_file_actions_t *file_actions,
                         const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    static void *_Atomic known;
    return spawn_by(next_definition("posix_spawn", &known), pid, path, file_actions, attrp, argv,
                    envp);
}

STAND_IN int posix_spawnp(pid_t *pid, const char *file,
                          const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    static void *_Atomic known;
    return spawn_by(next_definition("posix_spawnp", &known), pid, file, file_actions, attrp, argv,
                    envp);
}
