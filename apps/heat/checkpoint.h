/* A plate's state in one .npy file, so that replacing it is atomic: a vector of doubles with a
 * header, then the rise, then the earlier rise. */
#pragma once

#include "plate.h"

claim_status checkpoint_save(const struct plate *plate, const char *file);

/* Fails with CLAIM_INVALID unless the file is from a plate with this path, size and steps. */
claim_status checkpoint_restore(struct plate *plate, const char *file);
