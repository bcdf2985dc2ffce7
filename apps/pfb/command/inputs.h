/* From the names on the command line to fields. Each returns false after a complaint. */
#pragma once

#include "job.h"

#include <glob.h>
#include <limits.h>

enum { ENDING_SIZE = 64, RUN_PATTERN_SIZE = 2 * PATH_MAX + ENDING_SIZE };

/* Adds to `found`, and makes no complaint. A name that matches nothing is kept, so that opening it
 * reports the error. */
bool input_expand(const char *name, glob_t *found);

/* Whether there is such a file, once the earlier commands have written theirs. A broken link
 * counts, so that reading it fails. */
bool input_exists(struct job_list *list, const char *name);

/* A name that is no file may be a pattern. */
bool read_files(struct job_list *list, const char *const *names, size_t count, pfb_field *field);

/* A number, a file or a pattern. */
bool read_operand(struct job_list *list, const char *text, pfb_field *field);

/* The command's file or files NAME.out.*.pfb. A run need not have a mask. */
bool read_from_run(struct job_list *list, const struct pfb_command *command,
                   enum run_variable variable, pfb_field *field);

/* The pattern of the files that --run finds for a variable. */
void pattern_in_run(const struct pfb_command *command, enum run_variable variable,
                    char pattern[RUN_PATTERN_SIZE]);
