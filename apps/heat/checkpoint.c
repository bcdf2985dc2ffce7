#include "checkpoint.h"

#include "failure.h"

#include <glib.h>
#include <stdlib.h>

static const double format_mark = 0x4845415401; /* "HEAT", version 1. */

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

static size_t state_length(const struct plate *plate)
{
    return HEADER_LENGTH + 2 * plate->size * plate->size;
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

claim_status checkpoint_save(const struct plate *plate, const char *file)
{
    claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {state_length(plate)}};
    claim_array state;
    claim_status status = claim_array_create(claim_current(), &spec, &state);
    if (status != CLAIM_OK)
        return status;

    size_t points = plate->size * plate->size;
    struct checkpoint_header header = {format_mark, (double)plate->size, (double)plate->steps,
                                       (double)plate->steps_done, fingerprint(plate->path)};
    status = claim_array_put(state, 0, HEADER_LENGTH, &header);
    if (status == CLAIM_OK)
        status = copy_range(state, HEADER_LENGTH, plate->rise, 0, points);
    if (status == CLAIM_OK)
        status = copy_range(state, HEADER_LENGTH + points, plate->earlier_rise, 0, points);
    if (status == CLAIM_OK)
        status = claim_array_save(state, file);
    claim_array_destroy(state);
    return status;
}

static claim_status read_header(const struct plate *plate, claim_array state, const char *file,
                                struct checkpoint_header *header)
{
    claim_array_info info;
    claim_status status = claim_array_inspect(state, &info);
    if (status == CLAIM_OK && info.spec.type == CLAIM_F64 && info.size >= HEADER_LENGTH)
        status = claim_array_get(state, 0, HEADER_LENGTH, header);
    if (status != CLAIM_OK)
        return status;

    if (header->mark != format_mark)
        return failure(CLAIM_INVALID, "%s is not a checkpoint of claims-heat", file);
    if (header->size != (double)plate->size || header->steps != (double)plate->steps)
        return failure(CLAIM_INVALID, "%s was made with --size %.0f --steps %.0f; give the same",
                       file, header->size, header->steps);
    if (header->fingerprint != fingerprint(plate->path))
        return failure(CLAIM_INVALID, "%s was made with another --text or other fonts", file);
    bool in_range = header->steps_done >= 0 && header->steps_done <= header->steps;
    if (info.size != state_length(plate) || !in_range)
        return failure(CLAIM_INVALID, "the checkpoint %s is damaged", file);
    return CLAIM_OK;
}

claim_status checkpoint_restore(struct plate *plate, const char *file)
{
    claim_array state;
    claim_status status = claim_array_load(claim_current(), file, NULL, &state);
    if (status != CLAIM_OK)
        return status;

    size_t points = plate->size * plate->size;
    struct checkpoint_header header = {0};
    status = read_header(plate, state, file, &header);
    if (status == CLAIM_OK)
        status = copy_range(plate->rise, 0, state, HEADER_LENGTH, points);
    if (status == CLAIM_OK)
        status = copy_range(plate->earlier_rise, 0, state, HEADER_LENGTH + points, points);
    if (status == CLAIM_OK)
        plate->steps_done = (unsigned long)header.steps_done;
    claim_array_destroy(state);
    return status;
}
