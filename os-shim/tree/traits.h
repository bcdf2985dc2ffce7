/* What kind of program a descendant runs, by what it has mapped and by its environment. */
#pragma once

#include "os-shim/tree/tree.h"

enum trait {
    TRAIT_THREAD_POOL = 1 << 0, /* OpenMP or a threaded BLAS */
    TRAIT_MPI = 1 << 1,
    TRAIT_SANITIZER = 1 << 2,
    TRAIT_SPANS_HOSTS = 1 << 3, /* a rank whose job has others elsewhere */
    TRAIT_CLIENT = 1 << 4,      /* it has mapped the file that traits_update() was given */
    TRAIT_SAME_PROGRAM = 1 << 5 /* as this process */
};

/* Bring `traits` up to date in every process, after a sample. An exec counts at once, and a library
 * within a quarter of a second. */
void traits_update(struct tree *tree, const char *client_file);

/* Whether that environment, which ends in NULL, is that of a rank whose job spans hosts. */
bool traits_span_hosts(char *const *environment);
