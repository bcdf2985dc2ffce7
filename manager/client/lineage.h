/* A program that an activity starts inherits the mask of one worker, and should have that of the
 * worker's process. So a client keeps its first mask in a memory file, where its descendants look
 * for it. The file stays open across exec, for a process that execs from an activity. */
#pragma once

#include "manager/policy/core_set.h"
#include "os-shim/machine.h"

#include <claims/types.h>

/* Say that Claims, and not the program, chooses the calling thread's mask. Threads and programs
 * that it starts inherit the mark. Returns what takes it off again. */
long lineage_mark(void);
void lineage_unmark(long before);

/* For a thread that chooses a mask for the programs that it starts, wherever it comes from. */
void lineage_end(void);

/* If the caller has the mark, and its mask lies within the cores that an ancestor has had, or
 * this process before an exec, take that one's first mask for the job's. Before the first look at
 * what is allowed. */
void lineage_inherit(const struct machine *machine);

/* Under the client's lock: the job has `cpus`, and may pin threads to `cores`. Makes system calls
 * only the first time. */
void lineage_note(const struct machine *machine, hwloc_const_cpuset_t cpus, const core_word *cores);

/* In the child of a fork. */
void lineage_forget(void);
