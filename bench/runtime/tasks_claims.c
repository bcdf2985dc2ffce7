#include <claimed.h>
#include <stdio.h>

#ifdef TYPED
#define RECURSION(function)                                                                        \
    static void function(void *arg);                                                               \
    CLAIM_VOID_TASK(function, void *)
#define BEGIN_JOIN(function, most) function##_task tasks[most]
#define SPAWN(function, nth, pointer) function##_spawn(&tasks[nth], pointer)
#define END_JOIN(function, count)                                                                  \
    for (int nth = (count); nth-- > 0;)                                                            \
    function##_sync(&tasks[nth])
#else
#define BEGIN_JOIN(function, most)                                                                 \
    claim_scope scope;                                                                             \
    claim_finish_begin(&scope)
#define SPAWN(function, nth, pointer) claim_async(function, pointer, 0)
#define END_JOIN(function, count) BENCH_OK(claim_finish_end(&scope))
#endif
#include "workloads.h"

void with_cores(int cores, void (*body)(void *arg), void *arg)
{
    char want[64];
    (void)snprintf(want, sizeof want, "cores(%d) && places(1)", cores);
    bench_in_claim(want, body, arg);
}

struct tally run_parallel(enum workload workload)
{
    return run_workload(workload);
}
