/* Seeded streams of jobs. Times are in seconds, and work in seconds on one core. */
#pragma once

#include "constraints/normal_form.h"

enum { JOBS = 500 };

struct mix {
    const char *name;
    bool alike;      /* all jobs have one curve */
    bool rigid;      /* each runs on one size only */
    unsigned step;   /* between a job's chances to change its size */
    unsigned resize; /* that a job stands still after a change */
};

struct job {
    unsigned arrival;
    double work;
    struct demand demand; /* with its true curve */
};

struct workload {
    const struct mix *mix;
    unsigned cores;
    struct job jobs[JOBS]; /* in order of arrival */
    unsigned *curves;
};

/* `load` is the work that arrives, over what the cores could do at perfect efficiency. */
void workload_make(struct workload *workload, const struct mix *mix, unsigned cores, double load,
                   unsigned seed);
void workload_free(struct workload *workload);

static inline double job_speed(const struct job *job, unsigned cores)
{
    return cores == 0 ? 0 : job->demand.curve[cores - 1] / 100.0;
}
