#include <bench.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/task_scheduler_observer.h>

#ifdef SHARED_CONTEXT
// Saves making a context for each group, which wins on one core and can lose on two.
static tbb::task_group_context shared_context(tbb::task_group_context::isolated,
                                              tbb::task_group_context::concurrent_wait);
#define BEGIN_JOIN() tbb::task_group group(shared_context)
#else
#define BEGIN_JOIN() tbb::task_group group
#endif
#define SPAWN(function, pointer) group.run([spawned_job = (pointer)] { function(spawned_job); })
#define END_JOIN() group.wait()
#include "workloads.h"

struct pinner : tbb::task_scheduler_observer {
    using task_scheduler_observer::task_scheduler_observer;

    void on_scheduler_entry(bool /*is_worker*/) override
    {
        bench_pin(static_cast<unsigned>(tbb::this_task_arena::current_thread_index()));
    }
};

void with_cores(int cores, void (*body)(void *arg), void *arg)
{
    tbb::task_arena arena(cores);
    pinner observer(arena);
    observer.observe();
    arena.execute([=] { body(arg); });
    observer.observe(false);
}

tally run_parallel(workload workload)
{
    return run_workload(workload);
}
