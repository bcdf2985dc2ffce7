/* The real CPUs that the job was given, even where OpenMP has since bound the main thread. */
#pragma once

#include "os-shim/machine.h"

#include <sched.h>

enum { MASK_WORD_BITS = CHAR_BIT * sizeof(long), MASK_WORDS = MACHINE_MAX_CPUS / MASK_WORD_BITS };

/* The kernel's layout, with room for more than cpu_set_t's 1024 CPUs. */
union cpu_mask {
    cpu_set_t set;
    unsigned long words[MASK_WORDS];
};

/* The present mask of any thread; 0 stands for the caller. */
static inline bool cpu_mask_of_thread(pid_t thread_id, union cpu_mask *mask)
{
    return sched_getaffinity(thread_id, sizeof *mask, &mask->set) == 0;
}

/* Call it before Claims pins any thread. */
void job_mask_read(union cpu_mask *mask);
