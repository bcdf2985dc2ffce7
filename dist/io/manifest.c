#include "dist/io/manifest.h"

#include "base/error.h"
#include "dist/io/checksum.h"
#include "dist/io/file_range.h"

#include <claims/file.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TITLE "claims checkpoint "
#define LAST_LINE "\nsum %016" PRIx64 "\n"

enum { VERSION = 1, LAST_LINE_LENGTH = sizeof "\nsum \n" - 1 + 16 };

static bool print(FILE *stream, uint64_t set, const claim_state *state,
                  const struct manifest_entry *entries, size_t count)
{
    (void)fprintf(stream, TITLE "%d\nkind %s\nset %016" PRIx64 "\n", VERSION, state->kind, set);
    for (size_t i = 0; i < count; i++)
        (void)fprintf(stream, "array %s %016" PRIx64 "\n", entries[i].name, entries[i].checksum);
    (void)fprintf(stream, "bytes %zu\n", state->size);
    if (state->size > 0)
        (void)fwrite(state->bytes, 1, state->size, stream);
    const bool failed = ferror(stream);
    return fclose(stream) == 0 && !failed;
}

static claim_status write_with_sum(const char *path, const char *text, size_t size)
{
    char last[LAST_LINE_LENGTH + 1];
    (void)snprintf(last, sizeof last, LAST_LINE, checksum_of(text, size, 0));
    claim_file *file = NULL;
    claim_status status = claim_file_create(path, CLAIM_FILE_LOCAL, &file);
    if (status == CLAIM_OK)
        status = write_at(claim_file_descriptor(file), text, size, 0);
    if (status == CLAIM_OK)
        status = write_at(claim_file_descriptor(file), last, LAST_LINE_LENGTH, size);
    if (status == CLAIM_OK)
        status = claim_file_commit(file);
    claim_file_close(file);
    return status;
}

claim_status manifest_write(const char *path, uint64_t set, const claim_state *state,
                            const struct manifest_entry *entries, size_t count)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    const claim_status status = stream != NULL && print(stream, set, state, entries, count)
                                    ? write_with_sum(path, text, size)
                                    : FAIL_NO_MEMORY("its manifest");
    free(text);
    return status;
}

static claim_status damaged(void)
{
    return FAIL(CLAIM_INVALID, "its manifest is damaged");
}

/* What follows the first `start`; NULL if there is none. */
static const char *after(const char *text, const char *start)
{
    const char *found = strstr(text, start);
    return found != NULL ? found + strlen(start) : NULL;
}

static claim_status parse(struct manifest *manifest)
{
    const char *text = manifest->text;
    if (strncmp(text, TITLE, strlen(TITLE)) != 0)
        return FAIL(CLAIM_INVALID, "its manifest is damaged, or is not that of a checkpoint");
    const unsigned long version = strtoul(text + strlen(TITLE), NULL, 10);
    if (version > VERSION)
        return FAIL(CLAIM_INVALID, "it has format %lu, and this version of Claims knows only %d",
                    version, VERSION);
    if (manifest->size < LAST_LINE_LENGTH)
        return damaged();
    const size_t size = manifest->size - LAST_LINE_LENGTH;
    char last[LAST_LINE_LENGTH + 1];
    (void)snprintf(last, sizeof last, LAST_LINE, checksum_of(text, size, 0));
    const char *set = after(text, "\nset ");
    const char *count = after(text, "\nbytes ");
    manifest->kind = after(text, "\nkind ");
    if (strcmp(last, text + size) != 0 || set == NULL || count == NULL || manifest->kind == NULL)
        return damaged();
    char *end = NULL;
    manifest->set = strtoull(set, NULL, 16);
    manifest->byte_count = strtoull(count, &end, 10);
    manifest->bytes = end + 1;
    const bool fits = end < text + size && manifest->byte_count == (size_t)(text + size - end - 1);
    return fits ? CLAIM_OK : damaged();
}

static claim_status read_file(int file, struct manifest *out)
{
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    out->size = (size_t)facts.st_size;
    out->text = calloc(out->size + 1, 1);
    if (out->text == NULL)
        return FAIL_NO_MEMORY("its manifest");
    const claim_status status = read_at(file, out->text, out->size, 0);
    return status == CLAIM_OK ? parse(out) : status;
}

claim_status manifest_read(const char *path, struct manifest *out)
{
    *out = (struct manifest){0};
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 && errno == ENOTDIR)
        return FAIL(CLAIM_INVALID, "it is not a checkpoint, which is a folder");
    if (file < 0)
        return errno == ENOENT ? CLAIM_OK : FAIL(CLAIM_SYSTEM, "%s", strerror(errno));
    const claim_status status = read_file(file, out);
    close(file);
    if (status != CLAIM_OK) {
        free(out->text);
        out->text = NULL;
    }
    return status;
}

bool manifest_find(const struct manifest *manifest, struct manifest_entry *entry)
{
    char start[sizeof "\narray  " + sizeof entry->name];
    (void)snprintf(start, sizeof start, "\narray %s ", entry->name);
    const char *digits = after(manifest->text, start);
    if (digits == NULL || digits >= manifest->bytes)
        return false;
    entry->checksum = strtoull(digits, NULL, 16);
    return true;
}
