/* What has been seen of the body of each parallel region. */
#pragma once

#include "interop/openmp/runtime.h"

#include <stdatomic.h>

struct body {
    _Atomic uintptr_t code;
    atomic_bool has_run;
    atomic_bool asks_number, asks_size; /* omp_get_thread_num(), omp_get_num_threads() */
    _Atomic int64_t work_ns;            /* on one core, lately; 0 if it has not been timed */
};

/* NULL if there are too many to remember. */
struct body *body_at(uintptr_t code);

/* From now on, the calls that this thread makes at that level of nesting are the body's. */
void body_watch(struct body *body, int level);

/* Whether any thread has asked for the size of its team. */
bool body_has_asked_size(void);
