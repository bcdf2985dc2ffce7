/* The command line. */
#pragma once

#include "multigrid.h"

enum heat_output { OUTPUT_PNG, OUTPUT_NPY, OUTPUT_CHECKPOINT, OUTPUTS };

struct heat_options {
    unsigned long size, steps, stop_after, checkpoint_seconds;
    const char *text;
    struct multigrid_settings solver;
    char *output[OUTPUTS]; /* Absolute paths that can be written, or NULL. */
    const char *resume;
};

enum options_result { OPTIONS_RUN, OPTIONS_HELPED, OPTIONS_WRONG };

/* Prints the help, or what is wrong. Whatever the verdict, call options_free(). */
enum options_result options_parse(struct heat_options *options, int argc, char **argv);
void options_free(struct heat_options *options);
