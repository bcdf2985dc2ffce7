/* One command: recorded in a pipeline, and printed when that has run. */
#pragma once

#include "request.h"

struct job {
    const struct command *command;
    pfb_field result;
    pfb_field first_reduction; /* or none */
    pfb_summary *summaries;    /* NULL if nothing is printed; yours to free */
    bool by_step;
    uint64_t missing; /* in what was written */
};

/* False after a complaint. The pipeline may also have failed, and keeps that cause. */
bool job_record(struct job *job, pfb_pipeline *pipeline);

void job_print(const struct job *job, const pfb_pipeline *pipeline);
