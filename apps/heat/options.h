/* The command line. */
#pragma once

#include "multigrid.h"

enum output { OUTPUT_PNG, OUTPUT_NPY, OUTPUT_CHECKPOINT, OUTPUTS };

struct options {
    unsigned long size, steps, stop_after, checkpoint_seconds;
    const char *text;
    struct multigrid_settings solver;
    char *output[OUTPUTS]; /* Absolute paths that can be written, or NULL. */
    const char *resume;
};

enum verdict { OPTIONS_RUN, OPTIONS_HELPED, OPTIONS_WRONG };

/* Prints the help, or what is wrong. Whatever the verdict, call options_free(). */
enum verdict options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);
