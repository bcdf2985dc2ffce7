/* The manifest of a checkpoint: the file that names its present set. docs/checkpoints.md has the
 * format. */
#pragma once

#include "dist/io/frame_file.h"

#include <claims/checkpoint.h>

enum { MANIFEST_NAME_LENGTH = 64 };

/* A .npy file of a set: an array's name, and then its frame's suffix or nothing. */
struct manifest_entry {
    char name[MANIFEST_NAME_LENGTH + FRAME_SUFFIX_CAPACITY];
    claim_array array;
    bool is_frame;
    uint64_t checksum;
};

struct manifest {
    char *text; /* the whole file, and a NUL; free it */
    size_t size;
    uint64_t set;
    const char *kind;  /* in `text`, up to its line's end */
    const char *bytes; /* in `text` */
    size_t byte_count;
};

/* Replace the file atomically. */
claim_status manifest_write(const char *path, uint64_t set, const claim_state *state,
                            const struct manifest_entry *entries, size_t count);

/* If there is no file, this succeeds and `text` is NULL. So it is after a failure. */
claim_status manifest_read(const char *path, struct manifest *out);

/* Fill in the checksum. False if the set has no file of that name. */
bool manifest_find(const struct manifest *manifest, struct manifest_entry *entry);
