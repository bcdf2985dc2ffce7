#include "checkpoint.h"

#include "failure.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double format_mark = 0x4845415401; /* "HEAT", and the header's version. */

struct checkpoint_header {
    double mark, size, steps, steps_done, fingerprint;
};

enum { HEADER_LENGTH = sizeof(struct checkpoint_header) / sizeof(double) };

/* Of what is engraved and how, so another text or font shows. */
static double fingerprint(const struct toolpath *path)
{
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(hash, (const guchar *)&physics, sizeof physics);
    g_checksum_update(hash, (const guchar *)path->strokes,
                      (gssize)(path->count * sizeof *path->strokes));
    char digits[13]; /* 48 bits, which a double holds exactly. */
    g_strlcpy(digits, g_checksum_get_string(hash), sizeof digits);
    return (double)strtoull(digits, NULL, 16);
}

static claim_state state_of(struct checkpoint_header *header, const claim_named_array *arrays,
                            size_t count)
{
    return (claim_state){"claims-heat 2", arrays, count, header, sizeof *header};
}

#define RISES(plate)                                                                               \
    {                                                                                              \
        {"rise", (plate)->rise},                                                                   \
        {                                                                                          \
            "earlier_rise", (plate)->earlier_rise                                                  \
        }                                                                                          \
    }

/* A file of version 1 changes places with the new folder, so that one of them is always there. */
static claim_status replace_file(const char *path, const claim_state *state)
{
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    const claim_status status = claim_checkpoint(draft, state);
    if (status != CLAIM_OK)
        return status;
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_EXCHANGE) == 0)
        (void)unlink(draft);
    else if (unlink(path) != 0 || rename(draft, path) != 0) /* NFS has no exchange */
        return failure(CLAIM_SYSTEM, "the checkpoint is in %s, as it cannot replace %s: %s", draft,
                       path, strerror(errno));
    return CLAIM_OK;
}

claim_status checkpoint_save(const struct plate *plate, const char *path)
{
    struct checkpoint_header header = {format_mark, (double)plate->size, (double)plate->steps,
                                       (double)plate->steps_done, fingerprint(plate->path)};
    const claim_named_array rises[] = RISES(plate);
    const claim_state state = state_of(&header, rises, G_N_ELEMENTS(rises));
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? replace_file(path, &state)
                                                     : claim_checkpoint(path, &state);
}

static claim_status copy_range(claim_array to, size_t to_first, claim_array from, size_t from_first,
                               size_t count)
{
    enum { BATCH = 8192 };
    double batch[BATCH];
    claim_status status = CLAIM_OK;
    for (size_t done = 0; done < count && status == CLAIM_OK; done += BATCH) {
        size_t length = MIN(count - done, BATCH);
        status = claim_array_get(from, from_first + done, length, batch);
        if (status == CLAIM_OK)
            status = claim_array_put(to, to_first + done, length, batch);
    }
    return status;
}

static claim_status check_header(const struct plate *plate, const char *file,
                                 const struct checkpoint_header *header)
{
    if (header->mark != format_mark)
        return failure(CLAIM_INVALID, "%s is not a checkpoint of claims-heat", file);
    if (header->size != (double)plate->size || header->steps != (double)plate->steps)
        return failure(CLAIM_INVALID, "%s was made with --size %.0f --steps %.0f; give the same",
                       file, header->size, header->steps);
    if (header->fingerprint != fingerprint(plate->path))
        return failure(CLAIM_INVALID, "%s was made with another --text or other fonts", file);
    bool in_range = header->steps_done >= 0 && header->steps_done <= header->steps;
    return in_range ? CLAIM_OK : failure(CLAIM_INVALID, "the checkpoint %s is damaged", file);
}

static claim_status restore_file(struct plate *plate, const char *file,
                                 struct checkpoint_header *header)
{
    claim_array state;
    claim_status status = claim_array_load(claim_current(), file, NULL, &state);
    if (status != CLAIM_OK)
        return status;

    size_t points = plate->size * plate->size;
    claim_array_info info;
    status = claim_array_inspect(state, &info);
    if (status == CLAIM_OK && info.spec.type == CLAIM_F64 && info.size >= HEADER_LENGTH)
        status = claim_array_get(state, 0, HEADER_LENGTH, header);
    if (status == CLAIM_OK)
        status = check_header(plate, file, header);
    if (status == CLAIM_OK && info.size != HEADER_LENGTH + 2 * points)
        status = failure(CLAIM_INVALID, "the checkpoint %s is damaged", file);
    if (status == CLAIM_OK)
        status = copy_range(plate->rise, 0, state, HEADER_LENGTH, points);
    if (status == CLAIM_OK)
        status = copy_range(plate->earlier_rise, 0, state, HEADER_LENGTH + points, points);
    claim_array_destroy(state);
    return status;
}

/* The header comes first, so that another size is refused in the words of the options. */
static claim_status restore_folder(struct plate *plate, const char *path,
                                   struct checkpoint_header *header)
{
    const claim_named_array rises[] = RISES(plate);
    const claim_state only_header = state_of(header, NULL, 0);
    const claim_state whole = state_of(header, rises, G_N_ELEMENTS(rises));
    claim_status status = claim_restore(path, &only_header, NULL);
    if (status == CLAIM_OK)
        status = check_header(plate, path, header);
    return status == CLAIM_OK ? claim_restore(path, &whole, NULL) : status;
}

claim_status checkpoint_restore(struct plate *plate, const char *path)
{
    struct checkpoint_header header = {0};
    claim_status status = g_file_test(path, G_FILE_TEST_IS_REGULAR)
                              ? restore_file(plate, path, &header)
                              : restore_folder(plate, path, &header);
    if (status == CLAIM_OK)
        plate->steps_done = (unsigned long)header.steps_done;
    return status;
}
