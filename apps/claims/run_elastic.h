/* The part of `claims run` that prepares for --elastic. */
#pragma once

#include "os-shim/machine.h"
#include "os-shim/manager/lease.h"

/* Fails, with the reason, if the library cannot be preloaded into the program in that file. */
claim_status elastic_find_library(const char *program, char library[PATH_MAX]);

/* Set the environment, before this process is confined to `grant`. */
claim_status elastic_set_up(const struct machine *machine, const claim_constraint *want,
                            const struct grant *grant, const char *library);
