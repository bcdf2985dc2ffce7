#include "pinned_arena.hpp"

#include <oneapi/tbb/task_group.h>

#ifdef SHARED_CONTEXT
// Saves making a context for each group, which wins on one core and can lose on two.
static tbb::task_group_context shared_context(tbb::task_group_context::isolated,
                                              tbb::task_group_context::concurrent_wait);
#define BEGIN_JOIN(function, most) tbb::task_group group(shared_context)
#else
#define BEGIN_JOIN(function, most) tbb::task_group group
#endif
#define SPAWN(function, nth, pointer)                                                              \
    group.run([spawned_job = (pointer)] { function(spawned_job); })
#define END_JOIN(function, count) group.wait()
#include "workloads.h"

void with_cores(int cores, void (*body)(void *arg), void *arg)
{
    run_in_pinned_arena(cores, body, arg);
}

tally run_parallel(workload workload)
{
    return run_workload(workload);
}
