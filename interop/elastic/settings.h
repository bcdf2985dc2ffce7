/* What `claims run --elastic` tells the library that it preloads, as
 * THREADS;PID;CPUS;FENCE;CONSTRAINT. Sets of CPUs are as taskset writes them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define ELASTIC_VARIABLE "CLAIMS_ELASTIC"

struct elastic_settings {
    unsigned threads;
    pid_t job;        /* the command's pid */
    const char *cpus; /* of the job before it was confined */
    const char
        *fence; /* as many as it may hold, for its processes to share; empty if that is all */
    const char *constraint;
};

/* False if there is no memory. */
bool elastic_settings_export(const struct elastic_settings *settings);

/* Leaves `*out` alone if the variable is absent or damaged. Its texts are never freed. */
void elastic_settings_import(struct elastic_settings *out);
