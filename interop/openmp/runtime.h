/* The OpenMP runtime that a piece of code would call if this library were not in the way. */
#pragma once

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

/* Those that take a chunk size, and those that leave the schedule to OMP_SCHEDULE. */
#define CHUNKED_LOOPS(X)                                                                           \
    X(GOMP_parallel_loop_static)                                                                   \
    X(GOMP_parallel_loop_dynamic)                                                                  \
    X(GOMP_parallel_loop_guided)                                                                   \
    X(GOMP_parallel_loop_nonmonotonic_dynamic)                                                     \
    X(GOMP_parallel_loop_nonmonotonic_guided)
#define RUNTIME_LOOPS(X)                                                                           \
    X(GOMP_parallel_loop_runtime)                                                                  \
    X(GOMP_parallel_loop_nonmonotonic_runtime)                                                     \
    X(GOMP_parallel_loop_maybe_nonmonotonic_runtime)

#define OPENMP_CALLS(X)                                                                            \
    CHUNKED_LOOPS(X)                                                                               \
    RUNTIME_LOOPS(X)                                                                               \
    X(GOMP_parallel)                                                                               \
    X(GOMP_parallel_reductions)                                                                    \
    X(GOMP_parallel_sections)                                                                      \
    X(__kmpc_fork_call)                                                                            \
    X(kmp_set_blocktime)                                                                           \
    X(omp_get_max_threads)                                                                         \
    X(omp_get_num_procs)                                                                           \
    X(omp_get_thread_num)                                                                          \
    X(omp_in_parallel)                                                                             \
    X(omp_pause_resource_all)                                                                      \
    X(omp_set_num_threads)

#define CALL_INDEX(name) CALL_##name,
enum openmp_call { OPENMP_CALLS(CALL_INDEX) OPENMP_CALL_COUNT };

struct openmp {
    void (*calls[OPENMP_CALL_COUNT])(void); /* NULL for those that it lacks */
};

/* The one that the program was linked with, or NULL. */
const struct openmp *openmp_of_program(void);

/* A plug-in, such as a Python module, may bring a runtime of its own. Never NULL. */
const struct openmp *openmp_of(const void *code);

static inline int openmp_ask(const struct openmp *openmp, enum openmp_call call)
{
    return ((int (*)(void))openmp->calls[call])();
}

static inline void openmp_set(const struct openmp *openmp, enum openmp_call call, int value)
{
    ((void (*)(int))openmp->calls[call])(value);
}

/* For a call that can neither be passed on nor fail. */
__attribute__((noreturn)) void openmp_give_up(const char *why);
