/* The times that several layers share. A layer's own are in its timing.h. */
#pragma once

#include <stdint.h>

#define MICROSECONDS INT64_C(1000)
#define MILLISECONDS INT64_C(1000000)
#define SECONDS INT64_C(1000000000)

/* About what it costs to put a thread to sleep and to wake it. For less, spinning is cheaper. */
#define THREAD_SWITCH_NS (20 * MICROSECONDS)

/* A thread that polls this often takes about 2% of a core from the worker that runs there. */
#define BUSY_POLL_NS (1 * MILLISECONDS)

/* The coarse clock lags by less than this, and timers this close together may share a wake-up. */
#define SLACK_NS (5 * MILLISECONDS)

/* A thread that polls this often uses next to no CPU time. */
#define IDLE_POLL_NS (10 * MILLISECONDS)

/* Longer than the system's ordinary delays: for a thread to get a CPU, for a process to start, or
 * between two CPUs that are taken offline together. */
#define LONG_WAIT_NS (20 * MILLISECONDS)

/* What has lasted this long is not about to pass: a recalled core that has not come back, a
 * shortage of cores, or a gap in a claim's work. */
#define OVERDUE_NS (50 * MILLISECONDS)

/* About the least delay that a person notices. What has to be polled is seen within this time. */
#define POLL_NS (100 * MILLISECONDS)

/* For what costs too much to poll faster, or needs time to show: a holder's use of its cores, a
 * memory map, or other claims' answers to a request that waits at one of several hosts. */
#define SLOW_POLL_NS (250 * MILLISECONDS)

/* The interval of work that costs up to a millisecond, or that ends in a message to a person. */
#define REVIEW_NS (1 * SECONDS)

/* What was seen this long ago is no longer relied on: a cached machine, as hwloc guesses when it
 * cannot read a file, or that a plain claim reinvades. */
#define STALE_NS (600 * SECONDS)
