/* A checkpoint's folder has a manifest, and a folder for each set of arrays. A new set is written
 * beside the old one, and replacing the manifest commits it. A set's name is random, so a host
 * that finds a file in it shares the caller's file system. */
#include "base/error.h"
#include "dist/io/checksum.h"
#include "dist/io/manifest.h"
#include "dist/io/npy_parallel.h"
#include "net/supervisor.h"
#include "os-shim/sleep.h"

#include <claims.h>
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
enum { LONG_PATH = PATH_MAX + 256 };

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
    if (path == NULL || path[0] == '\0' || state == NULL ||
        (state->count > 0 && state->arrays == NULL) || (state->size > 0 && state->bytes == NULL))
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

/* The files of a state: each array, and then its frame if it has one. NULL if there is no memory.
 */
static struct manifest_entry *list_files(const claim_state *state, size_t *count)
{
    struct manifest_entry *entries = calloc(2 * state->count + 1, sizeof *entries);
    *count = 0;
    for (size_t i = 0; i < state->count && entries != NULL; i++) {
        const claim_named_array *each = &state->arrays[i];
        char suffix[FRAME_SUFFIX_CAPACITY] = "";
        const unsigned files = frame_suffix(each->array, suffix) ? 2 : 1;
        for (unsigned file = 0; file < files; file++) {
            struct manifest_entry *entry = &entries[(*count)++];
            *entry = (struct manifest_entry){.array = each->array, .is_frame = file == 1};
            (void)snprintf(entry->name, sizeof entry->name, "%s%s", each->name,
                           entry->is_frame ? suffix : "");
        }
    }
    return entries;
}

static claim_status write_set(const char *folder, const claim_state *state)
{
    char path[LONG_PATH];
    uint64_t set = 0;
    if (getrandom(&set, sizeof set, 0) != sizeof set ||
        mkdir(path_in_set(folder, set, NULL, path), 0777) != 0)
        return system_failure();
    size_t count = 0;
    struct manifest_entry *entries = list_files(state, &count);
    claim_status status = entries != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a list of its files");
    for (size_t i = 0; i < count && status == CLAIM_OK; i++) {
        struct manifest_entry *each = &entries[i];
        path_in_set(folder, set, each->name, path);
        status =
            (each->is_frame ? frame_write : npy_write_parallel)(each->array, path, &each->checksum);
        status = blame(status, each->name);
    }
    if (status == CLAIM_OK) {
        sync_folder(path_in_set(folder, set, NULL, path));
        sync_folder(folder);
        status = manifest_write(path_in(folder, MANIFEST, path), set, state, entries, count);
    }
    free(entries);
    return status;
}

/* With all that lead to it, since a failure would come only after the work that is to be saved. */
static claim_status make_folder(const char *name)
{
    char start[PATH_MAX];
    char path[LONG_PATH];
    for (const char *end = name; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        (void)snprintf(start, sizeof start, "%.*s", (int)(end - name), name);
        if (access(start, F_OK) == 0)
            continue;
        if (mkdir(start, 0777) != 0 && errno != EEXIST)
            return system_failure();
        sync_folder(path_in(start, "..", path));
    }
    return CLAIM_OK;
}

/* How a supervisor knows the checkpoint. */
static int key_of(const char *path)
{
    return (int)(checksum_of(path, strlen(path), 0) % INT_MAX) + 1;
}

static claim_status save(const char *name, const claim_state *state)
{
    char folder[PATH_MAX];
    char path[LONG_PATH];
    if (make_folder(name) != CLAIM_OK)
        return CLAIM_SYSTEM;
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
            supervisor_tell(SUPERVISOR_SAVED, key_of(name));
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

static claim_status check_kind(const struct manifest *manifest, const claim_state *state)
{
    char kind[MANIFEST_NAME_LENGTH + 1];
    (void)snprintf(kind, sizeof kind, "%.*s", (int)strcspn(manifest->kind, "\n"), manifest->kind);
    if (strcmp(kind, state->kind) != 0)
        return FAIL(CLAIM_INVALID, "it is of the kind '%s', and not '%s'",
                    is_kind(kind) ? kind : "?", state->kind);
    if (manifest->byte_count != state->size)
        return FAIL(CLAIM_INVALID, "it has %zu bytes of the program's own, and not %zu",
                    manifest->byte_count, state->size);
    return CLAIM_OK;
}

static claim_status check_array(const char *folder, const struct manifest *manifest,
                                struct manifest_entry *entry)
{
    char path[LONG_PATH];
    if (!manifest_find(manifest, entry))
        return FAIL(CLAIM_INVALID, "it has no array %s", entry->name);
    path_in_set(folder, manifest->set, entry->name, path);
    return blame(npy_check_parallel(entry->array, path), entry->name);
}

/* A frame of other widths than the saved one is left as it is. */
static claim_status read_entry(const char *folder, const struct manifest *manifest,
                               struct manifest_entry *entry)
{
    if (!manifest_find(manifest, entry))
        return CLAIM_OK;
    char path[LONG_PATH];
    uint64_t found = 0;
    path_in_set(folder, manifest->set, entry->name, path);
    claim_status status =
        (entry->is_frame ? frame_read : npy_read_parallel)(entry->array, path, &found);
    if (status == CLAIM_OK && found != entry->checksum)
        status = FAIL(CLAIM_INVALID, "it is damaged, as its checksum shows");
    return blame(status, entry->name);
}

/* All that can be known beforehand is checked before anything is overwritten. */
static claim_status read_set(const char *name, const struct manifest *manifest,
                             const claim_state *state)
{
    char folder[PATH_MAX];
    if (realpath(name, folder) == NULL)
        return system_failure();
    size_t count = 0;
    struct manifest_entry *entries = list_files(state, &count);
    claim_status status =
        entries != NULL ? check_kind(manifest, state) : FAIL_NO_MEMORY("a list of its files");
    for (size_t i = 0; i < count && status == CLAIM_OK; i++)
        if (!entries[i].is_frame)
            status = check_array(folder, manifest, &entries[i]);
    for (size_t i = 0; i < count && status == CLAIM_OK; i++)
        status = read_entry(folder, manifest, &entries[i]);
    free(entries);
    /* In a team, an exchange would need all members. */
    for (size_t i = 0; i < state->count && status == CLAIM_OK && claim_team_size() == 1; i++)
        status = claim_array_exchange(state->arrays[i].array);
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
    else if (status == CLAIM_OK && supervisor_last_saved() == key_of(path))
        status = FAIL(CLAIM_INVALID, "an earlier start of this job saved it, but this host does "
                                     "not find it; keep it on a file system that the hosts share");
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
    return supervisor_last_saved() != 0;
}
