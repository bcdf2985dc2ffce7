/* What has been seen of the body of each parallel region. */
#pragma once

#include "interop/openmp/runtime.h"

#include <stdatomic.h>

struct body {
    _Atomic uintptr_t code;
    atomic_bool has_run;
    atomic_bool asks_number, asks_size; /* omp_get_thread_num(), omp_get_num_threads() */
    atomic_bool some_ask_no_size;       /* among the threads of its first run */
    _Atomic int64_t work_ns;            /* on one core, lately; 0 if it has not been timed */
};

/* NULL if there are too many to remember. */
struct body *body_at(uintptr_t code);

/* From now on, the calls that this thread makes at that level of nesting are the body's. */
void body_watch(struct body *body, int level);

/* On each thread, at the end of the body's first run. */
void body_note_thread(struct body *body);

/* Whether its first run asked for the size as one does to keep it. To divide work, every thread
 * needs both the size and its number. */
bool body_counts_threads(const struct body *body);

/* Whether any thread has asked for the size of its team. */
bool body_has_asked_size(void);
