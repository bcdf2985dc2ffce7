#pragma once

#include "net/transport.h"

#include <claims/types.h>

/* `*out` is NULL if no MPI launcher started this process, or CLAIMS_HOSTS says to ignore it. It may
 * be set after a failure, so that the other ranks can be told. */
claim_status plugin_load(const struct transport **out);

/* Programs that this one starts inherit the launcher's variables, but are no ranks. */
void plugin_hide_launcher(void);
