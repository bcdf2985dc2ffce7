/* Which ParFlow run a command's inputs belong to. */
#pragma once

#include "job.h"

#include <limits.h>

/* The run whose keys and multipliers count. `run` may be left empty if no run has any. False after
 * a complaint. */
bool run_find(struct job_list *list, const struct pfb_command *command, char run[PATH_MAX]);
