/* A machine that runs a workload second by second, under one scheduler. */
#pragma once

#include "workload.h"

struct run {
    const struct job *job;
    unsigned cores; /* 0 while it waits */
    unsigned started, stalled_until;
    double work_left;
};

struct world {
    const struct workload *workload;
    unsigned now, free_cores;
    struct run runs[JOBS]; /* the unfinished jobs that have arrived, oldest first */
    unsigned count;
};

/* Sets sizes with world_resize(), once a second. */
typedef void scheduler(struct world *world, void *state);

struct figures {
    double jobs_per_hour; /* that end before the last one arrives */
    double wait, turnaround;
};

struct figures world_run(const struct workload *workload, scheduler *schedule, void *state);

/* A job that waits, or that is between two of its steps. */
bool world_may_resize(const struct world *world, const struct run *run);
void world_resize(struct world *world, struct run *run, unsigned cores);

/* Each job asks for the largest size that is this efficient. */
struct figures run_backfill(const struct workload *workload, double efficiency);
struct figures run_equal_shares(const struct workload *workload);
struct figures run_claims(const struct workload *workload);
