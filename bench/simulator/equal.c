/* Equal shares, within each job's limits. Jobs are let in by order of arrival while their minimums
 * fit, and move to their shares at the same steps and the same cost as claims do. */
#include "world.h"

#include <sys/param.h>

static unsigned share_at(const struct run *run, unsigned level)
{
    return MIN(MAX(level, run->job->demand.min_cores), run->job->demand.max_cores);
}

static unsigned total_at(const struct world *world, unsigned count, unsigned level)
{
    unsigned total = 0;
    for (unsigned i = 0; i < count; i++)
        total += share_at(&world->runs[i], level);
    return total;
}

static void schedule(struct world *world, void *state)
{
    (void)state;
    const unsigned cores = world->workload->cores;
    unsigned count = 0, level = 0, shares[JOBS];
    for (unsigned least = 0; count < world->count; count++)
        if ((least += world->runs[count].job->demand.min_cores) > cores)
            break;
    for (unsigned step = cores; step > 0; step /= 2)
        while (level + step <= cores && total_at(world, count, level + step) <= cores)
            level += step;

    unsigned odd_cores = cores - total_at(world, count, level);
    for (unsigned i = 0; i < count; i++) {
        struct run *run = &world->runs[i];
        shares[i] = share_at(run, odd_cores > 0 ? level + 1 : level);
        odd_cores -= shares[i] - share_at(run, level);
        if (shares[i] < run->cores && world_may_resize(world, run))
            world_resize(world, run, shares[i]);
    }
    for (unsigned i = 0; i < count; i++) {
        struct run *run = &world->runs[i];
        const unsigned size = MIN(shares[i], run->cores + world->free_cores);
        if (size > run->cores && size >= run->job->demand.min_cores && world_may_resize(world, run))
            world_resize(world, run, size);
    }
}

struct figures run_equal_shares(const struct workload *workload)
{
    return world_run(workload, schedule, NULL);
}
