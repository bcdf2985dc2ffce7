#define BEGIN_JOIN(function, most) (void)0
#define SPAWN(function, nth, pointer) function(pointer)
#define END_JOIN(function, count) (void)0
#include "workloads.h"

struct tally run_serial(enum workload workload)
{
    return run_workload(workload);
}
