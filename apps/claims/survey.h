/* A snapshot of the manager, with each claim's cores and the CPU time that its process uses. */
#pragma once

#include "manager/client/observer.h"

struct surveyed_claim {
    const unsigned *cores; /* rising */
    unsigned core_count;
    unsigned process;   /* counts the processes that hold claims, from 0 */
    unsigned mark;      /* as `process`, but all ranks of a job share one */
    bool leads_process; /* the first claim of its process, which alone has what follows */
    double cores_used;  /* since the survey before; negative if unknown */
};

struct cpu_sample {
    pid_t pid;
    int64_t cpu_ns, time_ns; /* the first is negative if unknown */
};

/* Starts as {0}. */
struct survey {
    bool has_manager; /* if not, claim_error() says where it was looked for */
    struct snapshot snapshot;
    struct surveyed_claim *claims;
    unsigned *tile_order; /* all cores, tile by tile */
    unsigned held, lent, free, reserved;
    double used;

    struct observer *observer;
    unsigned *core_lists;
    struct cpu_sample *samples; /* one for each process, by pid */
    unsigned claim_count, sample_count;
};

/* Are they of ranks of one job? */
bool claims_share_job(const struct seen_claim *a, const struct seen_claim *b);

/* Takes the next survey. Starts no manager. */
claim_status survey_take(struct survey *survey);

/* Lets go of the manager, and with it the snapshot. Another survey may follow. */
void survey_hang_up(struct survey *survey);

void survey_finish(struct survey *survey);
