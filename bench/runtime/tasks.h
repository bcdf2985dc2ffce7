/* The task rows: one driver and one set of workloads, compiled for each runtime. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum workload { FIB, QUEENS, TREE, WALKS, RANGES };

struct tally {
    long answer;
    long activities;
};

/* The workload with every spawn turned into a call. */
struct tally run_serial(enum workload workload);

/* Each runtime defines these two. run_parallel() is called from within `body`. */
void with_cores(int cores, void (*body)(void *arg), void *arg);
struct tally run_parallel(enum workload workload);

#ifdef __cplusplus
}
#endif
