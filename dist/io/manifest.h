/* The manifest of a checkpoint: the file that names its present set. docs/checkpoints.md has the
 * format. */
#pragma once

#include <claims/checkpoint.h>

enum { MANIFEST_NAME_LENGTH = 64 };

struct manifest {
    char *text; /* the whole file, and a NUL; free it */
    size_t size;
    uint64_t set;
    const char *kind;  /* in `text`, up to its line's end */
    const char *bytes; /* in `text` */
    size_t byte_count;
};

/* Replace the file atomically. There is a checksum for each of the state's arrays. */
claim_status manifest_write(const char *path, uint64_t set, const claim_state *state,
                            const uint64_t *checksums);

/* If there is no file, this succeeds and `text` is NULL. So it is after a failure. */
claim_status manifest_read(const char *path, struct manifest *out);

/* False if the set has no such array. */
bool manifest_find(const struct manifest *manifest, const char *name, uint64_t *checksum);
