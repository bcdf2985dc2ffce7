/* A Claims program in a process of its own, which a check asks where its workers run. It has one
 * claim with an array in it, and fails the check if an element is ever wrong. */
#pragma once

#include "check.h"
#include "kernel.h"

struct program {
    pid_t pid;
    int line;
    bool reinvades; /* before each survey; at first it does */
};

struct program program_start(const char *want);
void program_end(struct program *program);

/* The CPUs that a team's members may run on. Fails unless each has one core to itself, in the node
 * of its place, and runs there. A place that has lost its cores shares those of the others. */
cpu_bits program_cpus(const struct program *program);

/* Surveys until those CPUs are `expected`, or are so many cores. */
#define AWAIT_CPUS(program, expected) program_await(program, expected, 0, __FILE__, __LINE__)
#define AWAIT_CORES(program, count) program_await(program, 0, count, __FILE__, __LINE__)
cpu_bits program_await(const struct program *program, cpu_bits expected, unsigned cores,
                       const char *file, int line);

/* The same for the one survey that follows a change by 100 ms. */
#define EXPECT_CPUS(program, expected) program_expect(program, expected, __FILE__, __LINE__)
void program_expect(const struct program *program, cpu_bits expected, const char *file, int line);

/* For a check that uses Claims itself. */
claim_status invade(const char *want, claim_t *out);
