/* The OpenMP runtime that a piece of code would call if this library were not in the way. */
#pragma once

#include "interop/loader.h"

#include <stddef.h>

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
    X(omp_get_dynamic)                                                                             \
    X(omp_get_max_threads)                                                                         \
    X(omp_get_level)                                                                               \
    X(omp_get_num_threads)                                                                         \
    X(omp_get_thread_num)                                                                          \
    X(omp_in_parallel)                                                                             \
    X(omp_pause_resource_all)                                                                      \
    X(omp_set_dynamic)                                                                             \
    X(omp_set_num_threads)

#define CALL_INDEX(name) CALL_##name,
enum openmp_call { OPENMP_CALLS(CALL_INDEX) OPENMP_CALL_COUNT };

struct openmp {
    any_function *calls[OPENMP_CALL_COUNT]; /* NULL for those that it lacks */
    int usual_threads;                      /* its team size before the program chose one */
    void *library;
    struct openmp *next;
};

/* A program or library that calls OpenMP. */
struct openmp_caller {
    const struct openmp *openmp;
    bool is_openblas;
    bool has_thread_data; /* as threadprivate variables are stored; OpenBLAS's does not count */
    bool needs_team;      /* it makes calls that tell a team of one from no team */
    uint16_t object;      /* a hash of where it is loaded */
};

/* One object can hold code from both compilers, and libgomp lacks the calls that Clang makes. */
enum openmp_interface { OPENMP_ANY, OPENMP_KMP };

/* A plug-in, such as a Python module, may bring a runtime of its own. */
struct openmp_caller openmp_caller_at(uintptr_t code, enum openmp_interface interface);

#define OPENMP_CALLER() openmp_caller_at((uintptr_t)__builtin_return_address(0), OPENMP_ANY)

/* The first letter of an environment variable's value, in lower case. 0 if it is unset or blank. */
int openmp_variable_initial(const char *variable);

static inline bool openmp_is_libomp(const struct openmp *openmp)
{
    return openmp->calls[CALL_kmp_set_blocktime] != NULL;
}

static inline int openmp_ask(const struct openmp *openmp, enum openmp_call call)
{
    return ((int (*)(void))openmp->calls[call])();
}

static inline void openmp_set(const struct openmp *openmp, enum openmp_call call, int value)
{
    ((void (*)(int))openmp->calls[call])(value);
}
