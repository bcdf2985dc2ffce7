/* One command: recorded in a pipeline, and printed when that has run. */
#pragma once

#include "print.h"

#include <claims/constraint.h>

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
