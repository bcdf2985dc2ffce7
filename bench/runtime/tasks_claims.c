#include <claimed.h>
#include <stdio.h>

#define BEGIN_JOIN()                                                                               \
    claim_scope scope;                                                                             \
    claim_finish_begin(&scope)
#define SPAWN(function, pointer) claim_async(function, pointer, 0)
#define END_JOIN() BENCH_OK(claim_finish_end(&scope))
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
