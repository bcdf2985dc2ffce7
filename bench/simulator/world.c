#include "world.h"

#include "bench.h"

bool world_may_resize(const struct world *world, const struct run *run)
{
    return run->cores == 0 || (world->now > run->stalled_until &&
                               (world->now - run->stalled_until) % world->workload->mix->step == 0);
}

void world_resize(struct world *world, struct run *run, unsigned cores)
{
    if (cores == run->cores)
        return;
    const struct demand *demand = &run->job->demand;
    bench_require(world_may_resize(world, run), "a job was resized in the middle of a step");
    bench_require(cores >= demand->min_cores && cores <= demand->max_cores,
                  "a job got a size that it cannot run on");
    if (run->cores == 0)
        run->started = world->now;
    run->stalled_until = world->now + (run->cores == 0 ? 0 : world->workload->mix->resize);
    world->free_cores += run->cores - cores;
    run->cores = cores;
}

static void pass_a_second(struct world *world, struct figures *figures)
{
    const unsigned last_arrival = world->workload->jobs[JOBS - 1].arrival;
    unsigned kept = 0;
    for (struct run *run = world->runs; run < world->runs + world->count; run++) {
        if (world->now >= run->stalled_until)
            run->work_left -= job_speed(run->job, run->cores);
        if (run->work_left > 0) {
            world->runs[kept++] = *run;
            continue;
        }
        world->free_cores += run->cores;
        figures->jobs_per_hour += world->now < last_arrival ? 3600.0 / last_arrival : 0;
        figures->wait += (double)(run->started - run->job->arrival) / JOBS;
        figures->turnaround += (double)(world->now + 1 - run->job->arrival) / JOBS;
    }
    world->count = kept;
    world->now++;
}

struct figures world_run(const struct workload *workload, scheduler *schedule, void *state)
{
    struct world world = {.workload = workload, .free_cores = workload->cores};
    struct figures figures = {0};
    const struct job *next = workload->jobs, *end = next + JOBS;
    while (next < end || world.count > 0) {
        for (; next < end && next->arrival <= world.now; next++)
            world.runs[world.count++] = (struct run){.job = next, .work_left = next->work};
        schedule(&world, state);
        bench_require(world.free_cores <= workload->cores, "more cores are in use than exist");
        bench_require(world.count == 0 || world.free_cores < workload->cores,
                      "jobs wait on an empty machine");
        pass_a_second(&world, &figures);
    }
    return figures;
}
