/* What the programs behind the rows share. It does not use Claims, so peers link it too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Seconds on a clock that all processes share. */
double bench_now(void);

/* Hand a figure to the harness. "cost" is compared, and "answer" must agree among the sides. */
void bench_report(const char *name, double value);

/* The value below which `fraction` of the samples lie. Sorts them. */
double bench_quantile(double *samples, size_t count, double fraction);

/* Nanoseconds for one of the `count` operations that `batch` does: the median over 50 ms. */
double bench_nanoseconds_each(void (*batch)(long count));

/* The same in less time, for programs that time many calls, some of them long. With BENCH_CLOCK=cpu
 * it counts the process's CPU time, which suits one core of a busy machine. */
double bench_call_nanoseconds(void (*batch)(long count));

/* The most memory that this process has had resident, in MiB. */
double bench_peak_mib(void);

/* Pin this thread to the nth physical core of those that the process started with. */
void bench_pin(unsigned nth);

/* Confine this thread, and what it starts, to the first `count` of those cores. */
void bench_keep_cores(unsigned count);

/* argv[index] as a whole number; ends the program if it is missing or is not one. */
long bench_argument(int argc, char **argv, int index);

/* Print `why` and end the program, which fails the row. */
__attribute__((noreturn)) void bench_fail(const char *why);

static inline void bench_require(bool holds, const char *why)
{
    if (!holds)
        bench_fail(why);
}

#ifdef __cplusplus
}
#endif

/* For calls of Claims. claim_error() is asked only after the call has failed. */
#define BENCH_OK(call) ((call) == CLAIM_OK ? (void)0 : bench_fail(claim_error()))
