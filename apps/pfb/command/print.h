/* A command's results, and printing them. */
#pragma once

#include "request.h"

struct command_job {
    const struct pfb_command *command;
    pfb_field result;
    pfb_field first_reduction; /* or none */
    pfb_summary *summaries;    /* NULL if nothing is printed; yours to free */
    bool by_step;
    uint64_t missing; /* in what was written */
};

void job_print(const struct command_job *job, const pfb_pipeline *pipeline);
