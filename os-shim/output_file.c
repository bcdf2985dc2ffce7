/* Atomic replacement of files: see claims/file.h. */
#include "base/error.h"

#include <claims/file.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* Entries are reused but never freed, so that a signal handler can walk them without a lock. */
struct hidden_name {
    atomic_bool is_taken;
    _Atomic pid_t owner; /* 0 while `path` is not valid. A forked child owns none */
    char path[PATH_MAX];
    struct hidden_name *next;
};

static struct hidden_name *_Atomic hidden_names;

struct claim_file {
    int fd;
    bool replaces;
    mode_t mode; /* of the file that it replaces */
    struct hidden_name *hidden;
    char folder[PATH_MAX], target[PATH_MAX]; /* absolute */
    char by_descriptor[40];
    char given[];
};

void claim_file_abandon_all(void)
{
    for (const struct hidden_name *name = hidden_names; name != NULL; name = name->next)
        if (name->owner == getpid())
            (void)unlink(name->path);
}

static void abandon_and_end(int number)
{
    /* A handler that was installed later may call this one, and expect to go on. */
    struct sigaction present;
    if (sigaction(number, NULL, &present) != 0 || present.sa_handler != abandon_and_end)
        return;
    claim_file_abandon_all();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void catch_ending_signals(void)
{
    /* Batch systems announce the end of a job's time with the last four. */
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                  SIGXFSZ, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction present;
        if (sigaction(numbers[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            (void)sigaction(numbers[i], &(struct sigaction){.sa_handler = abandon_and_end}, NULL);
    }
}

static struct hidden_name *take_name(void)
{
    for (struct hidden_name *name = hidden_names; name != NULL; name = name->next)
        if (!atomic_exchange(&name->is_taken, true))
            return name;
    struct hidden_name *name = calloc(1, sizeof *name);
    if (name == NULL)
        return NULL;
    name->is_taken = true;
    name->next = hidden_names;
    while (!atomic_compare_exchange_weak(&hidden_names, &name->next, name))
        continue;
    return name;
}

static void release_name(claim_file *file)
{
    file->hidden->owner = 0;
    file->hidden->is_taken = false;
    file->hidden = NULL;
}

/* From here on, false means that errno has the cause. */
static bool fits(int length, size_t room)
{
    errno = ENAMETOOLONG;
    return (size_t)length < room;
}

static bool choose_hidden_name(claim_file *file)
{
    uint64_t tag;
    file->hidden = take_name();
    if (file->hidden == NULL || getentropy(&tag, sizeof tag) != 0 ||
        !fits(snprintf(file->hidden->path, PATH_MAX, "%s/.claims-%016" PRIx64, file->folder, tag),
              PATH_MAX))
        return false;
    file->hidden->owner = getpid();
    catch_ending_signals();
    return true;
}

/* The file that a write to `path` would reach, whether it exists or not. */
static bool follow_links(const char *path, char out[PATH_MAX])
{
    enum { MOST_LINKS = 40 };
    char link[PATH_MAX];
    for (size_t links = 0, kept = 0; links <= MOST_LINKS; links++) {
        if (!fits(snprintf(out + kept, PATH_MAX - kept, "%s", path), PATH_MAX - kept))
            return false;
        const ssize_t length = readlink(out, link, sizeof link - 1);
        if (length < 0)
            return true;
        link[length] = '\0';
        kept = link[0] == '/' ? 0 : (size_t)(basename(out) - out);
        path = link;
    }
    errno = ELOOP;
    return false;
}

static bool locate(claim_file *file)
{
    char path[PATH_MAX], folder[PATH_MAX + 1];
    if (!follow_links(file->given, path))
        return false;
    const char *name = basename(path);
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    return realpath(folder, file->folder) != NULL &&
           fits(snprintf(file->target, PATH_MAX, "%s/%s", file->folder, name), PATH_MAX);
}

/* Without /proc, an unnamed file could never be linked. */
static bool open_unnamed(claim_file *file, mode_t mode)
{
    file->fd = open(file->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (file->fd < 0)
        return false;
    (void)snprintf(file->by_descriptor, sizeof file->by_descriptor, "/proc/thread-self/fd/%d",
                   file->fd);
    if (access(file->by_descriptor, F_OK) == 0)
        return true;
    (void)close(file->fd);
    file->fd = -1;
    return false;
}

static bool open_named(claim_file *file, mode_t mode)
{
    if (choose_hidden_name(file))
        file->fd = open(file->hidden->path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    return file->fd >= 0;
}

static claim_status cannot_write(const claim_file *file, claim_status status, const char *why)
{
    return FAIL(status, "cannot write %.200s: %s", file->given, why);
}

static claim_status open_draft(claim_file *file, claim_file_access access)
{
    struct stat old;
    if (!locate(file))
        return cannot_write(file, CLAIM_SYSTEM, strerror(errno));
    file->replaces = stat(file->given, &old) == 0 || stat(file->target, &old) == 0;
    if (!file->replaces && errno != ENOENT)
        return cannot_write(file, CLAIM_SYSTEM, strerror(errno));
    file->mode = file->replaces ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
    if (file->replaces && !S_ISREG(old.st_mode))
        return cannot_write(file, CLAIM_INVALID, "it is not a regular file");
    /* A rename asks only the folder for permission. */
    if (file->replaces && ((file->mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 ||
                           faccessat(AT_FDCWD, file->target, W_OK, AT_EACCESS) != 0))
        return cannot_write(file, CLAIM_SYSTEM, "it is write-protected");
    const mode_t mode = file->mode | S_IRUSR | S_IWUSR;
    if ((access == CLAIM_FILE_LOCAL && open_unnamed(file, mode)) || open_named(file, mode))
        return CLAIM_OK;
    return cannot_write(file, CLAIM_SYSTEM, strerror(errno));
}

claim_status claim_file_create(const char *path, claim_file_access access, claim_file **out)
{
    if (path == NULL || out == NULL)
        return FAIL(CLAIM_INVALID, "creating a file needs a path and a place for the result");
    claim_file *file = *out = calloc(1, sizeof *file + strlen(path) + 1);
    if (file == NULL)
        return FAIL_NO_MEMORY("writing a file");
    file->fd = -1;
    memcpy(file->given, path, strlen(path) + 1);
    const claim_status status = open_draft(file, access);
    if (status != CLAIM_OK) {
        claim_file_close(file);
        *out = NULL;
    }
    return status;
}

int claim_file_descriptor(const claim_file *file)
{
    return file->fd;
}

const char *claim_file_draft(const claim_file *file)
{
    return file->hidden != NULL ? file->hidden->path : file->by_descriptor;
}

claim_status claim_file_sync(claim_file *file)
{
    if (file->replaces)
        (void)fchmod(file->fd, file->mode); /* some file systems have no modes */
    return fdatasync(file->fd) == 0 ? CLAIM_OK : cannot_write(file, CLAIM_SYSTEM, strerror(errno));
}

static bool link_as(const claim_file *file, const char *path)
{
    return linkat(AT_FDCWD, file->by_descriptor, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

/* A link cannot replace a file, so that takes a hidden name and a rename. */
static bool give_name(claim_file *file)
{
    if (file->hidden == NULL) {
        if (link_as(file, file->target))
            return true;
        if (!choose_hidden_name(file) || !link_as(file, file->hidden->path))
            return false;
    }
    if (rename(file->hidden->path, file->target) != 0)
        return false;
    release_name(file);
    return true;
}

claim_status claim_file_commit(claim_file *file)
{
    const claim_status status = claim_file_sync(file);
    if (status != CLAIM_OK)
        return status;
    if (!give_name(file))
        return cannot_write(file, CLAIM_SYSTEM, strerror(errno));
    const int folder = open(file->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        (void)fsync(folder); /* some file systems cannot, and the file is in place either way */
        (void)close(folder);
    }
    return CLAIM_OK;
}

void claim_file_close(claim_file *file)
{
    if (file == NULL)
        return;
    if (file->fd >= 0)
        (void)close(file->fd);
    if (file->hidden != NULL) {
        if (file->hidden->owner == getpid())
            (void)unlink(file->hidden->path);
        release_name(file);
    }
    free(file);
}
