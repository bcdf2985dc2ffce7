/* One command: recorded in a pipeline, and printed when that has run. */
#pragma once

#include "request.h"

#include <claims/constraint.h>

struct command_job {
    const struct pfb_command *command;
    pfb_field result;
    pfb_field first_reduction; /* or none */
    pfb_summary *summaries;    /* NULL if nothing is printed; yours to free */
    bool by_step;
    uint64_t missing; /* in what was written */
};

/* The commands that --and joins. Invariant: finished <= recorded, and jobs[recorded] is the one
 * that is being recorded. */
struct job_list {
    const struct pfb_request *request;
    pfb_pipeline *pipeline;
    struct command_job jobs[MAX_COMMANDS];
    size_t finished, recorded;
    bool has_failed;
    char held[256]; /* the claim of the last run */
};

/* Yours to free. */
claim_constraint *cores_up_to(const struct pfb_request *request, unsigned cores);

/* Records the next job. False after a complaint. The pipeline may also have failed, and keeps that
 * cause. */
bool job_record(struct job_list *list);

/* Runs the pipeline, and prints the jobs that were waiting. False after a complaint. */
bool job_list_run(struct job_list *list);

void job_print(const struct command_job *job, const pfb_pipeline *pipeline);
