#define BEGIN_JOIN() (void)0
#define SPAWN(function, pointer) function(pointer)
#define END_JOIN() (void)0
#include "workloads.h"

struct tally run_serial(enum workload workload)
{
    return run_workload(workload);
}
