/* What most tests share. It does not need Criterion, so stress programs use it too. */
#pragma once

#include <claims.h>

/* For a global that activities at other places use. It starts as zero. When a suite runs with its
 * places in separate processes (tests/hosts), they all see the same one. */
#define SHARED __attribute__((section("shared")))

/* An option of a test that cannot run that way. */
#define ONE_PROCESS(why) .description = (why)

/* Before the first use of Claims: a simulated machine, with a private manager. */
void simulate(const char *topology);

/* The same, for `tiles` NUMA nodes with `cores_each` cores and 1 GiB each. */
void simulate_tiles(unsigned tiles, unsigned cores_each);

/* The path of a file in the outside data, valid until the next call; NULL if it is absent. */
const char *data_file(const char *name);

/* A seeded generator (SplitMix64), for property tests. `bound` is at least 1. */
uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t bound);

/* What the process's cgroup allows from now on: CPUs as a list such as "0-3,8", and a quota. */
void simulate_cpuset(const char *cpus);
void simulate_quota(unsigned cores);
