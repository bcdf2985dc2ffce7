/* The sizes of cells, from the options and from whatever a run's own files say. */
#pragma once

#include "job.h"

/* Completes a model that has its fields. Its `dz` is left in `*layers`, which is yours to free.
 * False after a complaint, such as that two sources contradict each other. */
bool geometry_resolve(struct job_list *list, const struct pfb_command *command, pfb_model *model,
                      double **layers);
