#define BEGIN_JOIN(function, most) (void)0
#define SPAWN(function, nth, pointer)                                                              \
    do {                                                                                           \
        void *spawned_job = (pointer);                                                             \
        _Pragma("omp task firstprivate(spawned_job)") function(spawned_job);                       \
    } while (0)
#define END_JOIN(function, count) _Pragma("omp taskwait")
#include "workloads.h"

void with_cores(int cores, void (*body)(void *arg), void *arg)
{
#pragma omp parallel num_threads(cores)
#pragma omp single
    body(arg);
}

struct tally run_parallel(enum workload workload)
{
    return run_workload(workload);
}
