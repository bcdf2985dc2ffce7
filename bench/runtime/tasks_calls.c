/* No runtime: each spawn is a call, and the build keeps the compiler from removing any. */
#define BEGIN_JOIN(function, most) (void)0
#define SPAWN(function, nth, pointer) function(pointer)
#define END_JOIN(function, count) (void)0
#define RECURSION(function) static __attribute__((noinline)) void function(void *arg)
#include "workloads.h"

void with_cores(int cores, void (*body)(void *arg), void *arg)
{
    (void)cores;
    body(arg);
}

struct tally run_parallel(enum workload workload)
{
    return run_workload(workload);
}
