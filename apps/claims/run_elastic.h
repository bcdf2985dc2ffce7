/* The part of `claims run` that prepares for --elastic. */
#pragma once

#include "os-shim/machine.h"

/* Fails, with the reason, if the library cannot be preloaded into the program in that file. */
claim_status elastic_find_library(const char *program, char library[PATH_MAX]);

/* Set the environment, before this process is confined. */
claim_status elastic_set_up(const struct machine *machine, const claim_constraint *want,
                            const char *library);
