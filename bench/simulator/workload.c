#include "workload.h"

#include "bench.h"
#include "constraints/demand.h"
#include "tuning/scaling.h"

#include <math.h>
#include <stdlib.h>

static double log_uniform(unsigned short state[3], double low, double high)
{
    return low * pow(high / low, erand48(state));
}

/* A malleable job follows Amdahl's law, and is half efficient on its natural size. */
static void make_job(struct job *job, const struct workload *workload, unsigned short state[3],
                     unsigned *curve)
{
    const struct mix *mix = workload->mix;
    const double cores = workload->cores, drawn = log_uniform(state, cores / 32, cores / 2);
    const unsigned natural = (unsigned)(mix->alike ? cores / 8 : drawn);
    const struct scaling_point points[] = {{1, 1}, {natural, (mix->rigid ? 1 : 2.0) / natural}};
    const struct scaling law = scaling_fit(points, 2);
    job->demand = ANY_DEMAND;
    job->demand.min_cores = mix->rigid ? natural : 1;
    job->demand.max_cores = mix->rigid ? natural : (unsigned)fmin(4.0 * natural, cores);
    job->demand.curve = curve;
    job->demand.curve_count = job->demand.max_cores;
    scaling_curve(&law, job->demand.max_cores, curve);
    job->work = log_uniform(state, 60, 1200) * job_speed(job, natural);
}

void workload_make(struct workload *workload, const struct mix *mix, unsigned cores, double load,
                   unsigned seed)
{
    unsigned short state[3] = {0x330e, (unsigned short)seed, 0};
    workload->mix = mix;
    workload->cores = cores;
    workload->curves = calloc((size_t)JOBS * cores, sizeof *workload->curves);
    bench_require(workload->curves != NULL, "no memory");
    double work = 0, now = 0;
    for (size_t i = 0; i < JOBS; i++) {
        make_job(&workload->jobs[i], workload, state, workload->curves + i * cores);
        work += workload->jobs[i].work;
    }
    for (size_t i = 0; i < JOBS; i++) {
        workload->jobs[i].arrival = (unsigned)now;
        now -= log(1 - erand48(state)) * work / JOBS / cores / load;
    }
}

void workload_free(struct workload *workload)
{
    free(workload->curves);
}
