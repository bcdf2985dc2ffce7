/* Checkpoints: arrays and a program's own bytes, saved as one atomic set and restored on any
 * places.
 *
 * A checkpoint is a folder, in which each array is a .npy file. Places read and write their own
 * parts where they see that folder, and the caller does it for the others. No activity may write
 * the arrays meanwhile. Saving and restoring suspend, and keep cores while they wait for the disk.
 */
#pragma once

#include <claims/array.h>

typedef struct claim_named_array {
    const char *name; /**< Up to 64 letters, digits, '_' and '-'. */
    claim_array array;
} claim_named_array;

/** All that a program needs to go on. */
typedef struct claim_state {
    /** Whose it is, such as "solver 2": up to 64 bytes, none a control character. */
    const char *kind;
    const claim_named_array *arrays;
    size_t count;
    void *bytes; /**< Such as the number of the step. They are kept as they are. */
    size_t size;
} claim_state;

/**
 * Replace the checkpoint in the folder @p path, which is made if it is missing. The new one is on
 * disk when this returns. After a failure, or a kill at any moment, the folder has the old one or
 * the new one, whole.
 * @retval CLAIM_INVALID  A name is wrong or used twice, or an array has been destroyed.
 * @retval CLAIM_BUSY     Someone else is saving there.
 * @retval CLAIM_SYSTEM   It cannot be written.
 */
CLAIM_API claim_status claim_checkpoint(const char *path, const claim_state *state);

/**
 * Fill the arrays and bytes of @p state, which may name only some of the saved arrays. Kind, size,
 * types and shapes must be as they were saved; distributions and places may differ. Boundary values
 * come back too if the halo has the same widths. Outside a team, it ends with a halo exchange.
 * @param[out] found  False if nothing has been saved at @p path, and nothing has changed. Pass NULL
 *                    to make that a failure. It always is one if `claims run` has started the job
 *                    again after a checkpoint there.
 * @retval CLAIM_INVALID  It is damaged, or of another kind or version. Damage among the elements
 *                        shows only as they are read, and leaves the arrays undefined.
 * @retval CLAIM_SYSTEM   It cannot be read.
 */
CLAIM_API claim_status claim_restore(const char *path, const claim_state *state, bool *found);

/**
 * Ask at each step, on the rank that runs the app. True if @p seconds have passed since the last
 * checkpoint, or else since the first call; or if `claims run --hostfile` waits for a checkpoint to
 * move the job. Never suspends.
 */
CLAIM_API bool claim_checkpoint_is_due(double seconds);

/**
 * True if `claims run` has started this job again, and an earlier start saved a checkpoint. For
 * programs that otherwise restore only when their user says so. Never suspends.
 */
CLAIM_API bool claim_is_restarted(void);
