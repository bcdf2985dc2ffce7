/* First come, first served, on fixed sizes. A job may pass the first in line if it does not delay
 * it (EASY backfilling). Run times are known exactly, which no real batch system can say. */
#include "world.h"

#include <math.h>
#include <stdlib.h>

struct release {
    double after;
    unsigned cores;
};

static int by_time(const void *left, const void *right)
{
    const struct release *a = left, *b = right;
    return (a->after > b->after) - (a->after < b->after);
}

static double time_left(const struct run *run, unsigned cores)
{
    return ceil(run->work_left / job_speed(run->job, cores));
}

/* When `needed` cores will be free, and how many more will be free then. */
static struct release reserve(const struct world *world, unsigned needed)
{
    struct release releases[JOBS], free = {0, world->free_cores};
    size_t count = 0;
    for (const struct run *run = world->runs; run < world->runs + world->count; run++)
        if (run->cores > 0)
            releases[count++] = (struct release){time_left(run, run->cores), run->cores};
    qsort(releases, count, sizeof *releases, by_time);
    for (size_t i = 0; i < count && (free.cores < needed || releases[i].after == free.after); i++)
        free = (struct release){releases[i].after, free.cores + releases[i].cores};
    free.cores -= needed;
    return free;
}

static void schedule(struct world *world, void *sizes)
{
    struct release spare = {INFINITY, 0};
    for (struct run *run = world->runs; run < world->runs + world->count; run++) {
        const unsigned size = ((unsigned *)sizes)[run->job - world->workload->jobs];
        if (run->cores > 0)
            continue;
        if (size > world->free_cores) {
            spare = isinf(spare.after) ? reserve(world, size) : spare;
        } else if (time_left(run, size) <= spare.after) {
            world_resize(world, run, size);
        } else if (size <= spare.cores) {
            spare.cores -= size;
            world_resize(world, run, size);
        }
    }
}

struct figures run_backfill(const struct workload *workload, double efficiency)
{
    unsigned sizes[JOBS];
    for (size_t i = 0; i < JOBS; i++) {
        const struct job *job = &workload->jobs[i];
        sizes[i] = job->demand.max_cores;
        while (sizes[i] > job->demand.min_cores && job_speed(job, sizes[i]) < efficiency * sizes[i])
            sizes[i]--;
    }
    return world_run(workload, schedule, sizes);
}
