/* A checkpoint's folder has a manifest, and a folder for each set of arrays. A new set is written
 * beside the old one, and replacing the manifest commits it. A set's name is random, so a host
 * that finds a file in it shares the caller's file system. */
#include "base/error.h"
#include "dist/io/manifest.h"
#include "dist/io/npy_parallel.h"
#include "net/supervisor.h"
#include "os-shim/sleep.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define MANIFEST "claims-checkpoint"
#define LOCK "claims-checkpoint.lock"
#define SET "set-%016" PRIx64
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

/* Room for a folder's path and the names in it. */
enum { LONG_PATH = PATH_MAX + 128 };

static _Atomic int64_t last_saved_ns;

static claim_status system_failure(void)
{
    return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
}

static bool is_kind(const char *kind)
{
    for (const char *at = kind; *at != '\0'; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            return false;
    return strlen(kind) <= MANIFEST_NAME_LENGTH;
}

static claim_status check_arguments(const char *path, const claim_state *state)
{
    if (path == NULL || state == NULL || (state->count > 0 && state->arrays == NULL) ||
        (state->size > 0 && state->bytes == NULL))
        return FAIL(CLAIM_INVALID,
                    "a checkpoint needs a path, and a state with all that it counts");
    if (state->kind == NULL || !is_kind(state->kind))
        return FAIL(CLAIM_INVALID, "a state needs a kind: up to %d bytes, none a control character",
                    MANIFEST_NAME_LENGTH);
    for (size_t i = 0; i < state->count; i++) {
        const char *name = state->arrays[i].name;
        const size_t length = name != NULL ? strspn(name, NAME_CHARACTERS) : 0;
        if (length == 0 || length > MANIFEST_NAME_LENGTH || name[length] != '\0')
            return FAIL(CLAIM_INVALID, "array %zu needs a name of 1 to %d letters, digits, _ and -",
                        i, MANIFEST_NAME_LENGTH);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(name, state->arrays[earlier].name) == 0)
                return FAIL(CLAIM_INVALID, "two arrays have the name %s", name);
    }
    return CLAIM_OK;
}

static const char *path_in(const char *folder, const char *name, char out[LONG_PATH])
{
    (void)snprintf(out, LONG_PATH, "%.*s/%s", PATH_MAX, folder, name);
    return out;
}

/* Of the set's folder, if `name` is NULL. */
static const char *path_in_set(const char *folder, uint64_t set, const char *name,
                               char out[LONG_PATH])
{
    (void)snprintf(out, LONG_PATH, "%.*s/" SET "/%s%s", PATH_MAX, folder, set,
                   name != NULL ? name : "", name != NULL ? ".npy" : "");
    return out;
}

static claim_status blame(claim_status status, const char *name)
{
    return status == CLAIM_OK ? status : FAIL(status, "%s.npy: %s", name, claim_error());
}

/* Some file systems cannot, and have no need to. */
static void sync_folder(const char *path)
{
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        (void)fsync(folder);
        close(folder);
    }
}

static void remove_set(int parent, const char *name)
{
    const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *files = folder >= 0 ? fdopendir(folder) : NULL;
    if (files == NULL)
        return;
    for (const struct dirent *file; (file = readdir(files)) != NULL;)
        (void)unlinkat(folder, file->d_name, 0);
    closedir(files);
    (void)unlinkat(parent, name, AT_REMOVEDIR);
}

/* All but the one that the manifest names. Without a readable manifest that is not known. */
static void remove_unused_sets(const char *folder)
{
    char path[LONG_PATH];
    char why[ERROR_CAPACITY];
    struct manifest manifest;
    error_save(why);
    const claim_status status = manifest_read(path_in(folder, MANIFEST, path), &manifest);
    error_restore(why);
    free(manifest.text);
    DIR *entries = status == CLAIM_OK ? opendir(folder) : NULL;
    if (entries == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;) {
        const char *dash = strchr(entry->d_name, '-');
        const uint64_t set = dash != NULL ? strtoull(dash + 1, NULL, 16) : 0;
        (void)snprintf(path, sizeof path, SET, set);
        if (strcmp(path, entry->d_name) == 0 && set != manifest.set)
            remove_set(dirfd(entries), entry->d_name);
    }
    closedir(entries);
}

static claim_status write_set(const char *folder, const claim_state *state)
{
    char path[LONG_PATH];
    uint64_t set = 0;
    if (getrandom(&set, sizeof set, 0) != sizeof set ||
        mkdir(path_in_set(folder, set, NULL, path), 0777) != 0)
        return system_failure();
    uint64_t *checksums = calloc(state->count + 1, sizeof *checksums);
    claim_status status = checksums != NULL ? CLAIM_OK : FAIL_NO_MEMORY("its checksums");
    for (size_t i = 0; i < state->count && status == CLAIM_OK; i++) {
        const claim_named_array *each = &state->arrays[i];
        path_in_set(folder, set, each->name, path);
        status = blame(npy_write_parallel(each->array, path, &checksums[i]), each->name);
    }
    if (status == CLAIM_OK) {
        sync_folder(path_in_set(folder, set, NULL, path));
        sync_folder(folder);
        status = manifest_write(path_in(folder, MANIFEST, path), set, state, checksums);
    }
    free(checksums);
    return status;
}

static claim_status save(const char *name, const claim_state *state)
{
    char folder[PATH_MAX];
    char path[LONG_PATH];
    if (mkdir(name, 0777) == 0)
        sync_folder(path_in(name, "..", path));
    else if (errno != EEXIST)
        return system_failure();
    if (realpath(name, folder) == NULL)
        return system_failure();
    const int lock = open(path_in(folder, LOCK, path), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return system_failure();
    claim_status status = CLAIM_OK;
    /* Any other failure means a file system without locks. */
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        status = FAIL(CLAIM_BUSY, "another checkpoint is being saved there");
    } else {
        remove_unused_sets(folder); /* what a kill has left may take the room that we need */
        status = write_set(folder, state);
        if (status == CLAIM_OK)
            supervisor_tell(SUPERVISOR_SAVED, 0);
        remove_unused_sets(folder);
        (void)flock(lock, LOCK_UN); /* the child of a fork may have the descriptor too */
    }
    close(lock);
    return status;
}

claim_status claim_checkpoint(const char *path, const claim_state *state)
{
    if (check_arguments(path, state) != CLAIM_OK)
        return CLAIM_INVALID;
    const claim_status status = save(path, state);
    if (status != CLAIM_OK)
        return FAIL(status, "cannot save the checkpoint %.200s: %s", path, claim_error());
    atomic_store(&last_saved_ns, clock_now_ns());
    return CLAIM_OK;
}

/* All that can be known before anything is overwritten. */
static claim_status check_set(const char *folder, const struct manifest *manifest,
                              const claim_state *state)
{
    char kind[MANIFEST_NAME_LENGTH + 1];
    (void)snprintf(kind, sizeof kind, "%.*s", (int)strcspn(manifest->kind, "\n"), manifest->kind);
    if (strcmp(kind, state->kind) != 0)
        return FAIL(CLAIM_INVALID, "it is of the kind '%s', and not '%s'",
                    is_kind(kind) ? kind : "?", state->kind);
    if (manifest->byte_count != state->size)
        return FAIL(CLAIM_INVALID, "it has %zu bytes of the program's own, and not %zu",
                    manifest->byte_count, state->size);
    claim_status status = CLAIM_OK;
    for (size_t i = 0; i < state->count && status == CLAIM_OK; i++) {
        const claim_named_array *each = &state->arrays[i];
        char path[LONG_PATH];
        if (!manifest_find(manifest, each->name, &(uint64_t){0}))
            return FAIL(CLAIM_INVALID, "it has no array %s", each->name);
        path_in_set(folder, manifest->set, each->name, path);
        status = blame(npy_check_parallel(each->array, path), each->name);
    }
    return status;
}

static claim_status read_set(const char *name, const struct manifest *manifest,
                             const claim_state *state)
{
    char folder[PATH_MAX];
    claim_status status =
        realpath(name, folder) != NULL ? check_set(folder, manifest, state) : system_failure();
    for (size_t i = 0; i < state->count && status == CLAIM_OK; i++) {
        const claim_named_array *each = &state->arrays[i];
        char path[LONG_PATH];
        uint64_t saved = 0;
        uint64_t found = 0;
        manifest_find(manifest, each->name, &saved);
        path_in_set(folder, manifest->set, each->name, path);
        status = npy_read_parallel(each->array, path, &found);
        if (status == CLAIM_OK && found != saved)
            status = FAIL(CLAIM_INVALID, "it is damaged, as its checksum shows");
        status = blame(status, each->name);
    }
    if (status == CLAIM_OK && state->size > 0)
        memcpy(state->bytes, manifest->bytes, state->size);
    return status;
}

claim_status claim_restore(const char *path, const claim_state *state, bool *found)
{
    if (check_arguments(path, state) != CLAIM_OK)
        return CLAIM_INVALID;
    char file[LONG_PATH];
    struct manifest manifest;
    claim_status status = manifest_read(path_in(path, MANIFEST, file), &manifest);
    if (manifest.text != NULL)
        status = read_set(path, &manifest, state);
    else if (status == CLAIM_OK && found == NULL)
        status = FAIL(CLAIM_INVALID, "none has been saved there");
    if (found != NULL)
        *found = status == CLAIM_OK && manifest.text != NULL;
    free(manifest.text);
    return status == CLAIM_OK
               ? status
               : FAIL(status, "cannot restore the checkpoint %.200s: %s", path, claim_error());
}

bool claim_checkpoint_is_due(double seconds)
{
    const int64_t now = clock_now_ns();
    int64_t last = 0;
    if (atomic_compare_exchange_strong(&last_saved_ns, &last, now))
        last = now;
    return (double)(now - last) >= seconds * 1e9 || supervisor_wants_checkpoint();
}

bool claim_is_restarted(void)
{
    return supervisor_resumes();
}
