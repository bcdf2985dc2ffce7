/* A plate's state as a checkpoint. Those of version 1 can still be restored: each is one .npy file,
 * a vector of doubles with the header, then the rise, then the earlier rise. */
#pragma once

#include "plate.h"

claim_status checkpoint_save(const struct plate *plate, const char *path);

/* Fails with CLAIM_INVALID unless it is from a plate with this toolpath, size and steps. */
claim_status checkpoint_restore(struct plate *plate, const char *path);
