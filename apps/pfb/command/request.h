/* What the command line asks for. */
#pragma once

#include "values.h"

#include <string.h>

enum action {
    STATS,
    CONVERT,
    REDUCE,
    ARITHMETIC,
    SUBSURFACE_STORAGE,
    SURFACE_STORAGE,
    WATER_TABLE,
    EVAPOTRANSPIRATION,
};

struct verb {
    const char *name;
    enum action action;
    unsigned op;         /* a pfb_reduction or a pfb_operator */
    const char *options; /* the letters of those that it takes, beside the common ones */
};

enum run_variable {
    PRESSURE,
    SATURATION,
    POROSITY,
    SPECIFIC_STORAGE,
    EVAPTRANS,
    MASK,
    DZ_MULT,
    VARIABLES
};

enum { MAX_COMMANDS = 16, MAX_REPEATS = 8 };

struct then_reduction {
    pfb_reduction op;
    unsigned axes;
};

struct pfb_command {
    const struct verb *verb;
    char **operands;
    size_t operand_count;

    const char *variables[VARIABLES], *run;
    long long step; /* -1 for all */
    double dx, dy, *dz;
    size_t dz_count;
    pfb_water_table water_table;

    bool raw, has_fill;
    double missing[PFB_MAX_MISSING], fill;
    size_t missing_count;
    struct index_range box[PFB_AXES];
    unsigned axes;
    struct then_reduction then[MAX_REPEATS];
    size_t then_count;

    const char *outputs[MAX_REPEATS];
    size_t output_count, split[3];
    bool json, each;
};

/* Whether it reduces each grid to one number. */
static inline bool is_total(const struct pfb_command *command)
{
    return command->verb->action == REDUCE &&
           (command->axes == 0 || (command->axes | 1 << PFB_T) == ALL_AXES);
}

static inline bool needs_variable(const struct pfb_command *command, enum run_variable variable)
{
    return strchr(command->verb->options, '0' + (int)variable) != NULL &&
           !(variable == PRESSURE && command->water_table == PFB_FROM_TOP);
}

struct pfb_request {
    struct pfb_command commands[MAX_COMMANDS];
    size_t count;
    unsigned cores; /* 0 leaves it to the size of the input */
    bool background, verbose, help;
};

extern const char usage[];

/* False after a complaint. The request points into `argv`, and is to be freed in either case. */
bool request_read(struct pfb_request *request, int argc, char **argv);
void request_free(struct pfb_request *request);

/* Prints a line on standard error. Returns false, for the caller to pass on. */
__attribute__((format(printf, 1, 2))) bool complain(const char *format, ...);
