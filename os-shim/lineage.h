/* A program that an activity starts inherits the mask of one pinned thread, and should have the
 * mask of that thread's job instead. But a mask that taskset has chosen on the way must stay.
 *
 * The child of a fork is given the job's mask at once. system(), popen() and posix_spawn() run no
 * handler, so there the new program has to find out where its mask comes from:
 *
 * - A thread in a claim has a mark, in the last digits of its timer slack. Like the mask, that
 *   outlasts fork and exec.
 * - A process lists each pair of a mark and a mask that it has pinned, in a memory file. The file
 *   stays open across exec, for a process that execs from an activity.
 * - A program that finds its own pair in the file of an ancestor takes that ancestor's job mask. */
#pragma once

#include "os-shim/job_mask.h"

#include <pthread.h>

/* Mark the calling thread. Returns what takes the mark off again. */
long lineage_mark(void);
void lineage_unmark(long before);

/* Take off whatever mark the caller has, before it chooses a mask for programs that it starts. */
void lineage_end(void);

/* Make the file if there is none, and write the job's mask into it. */
void lineage_publish(const unsigned long *job_words, unsigned word_count);

/* Before `thread` is pinned. It makes no system call, and does nothing without the file. */
void lineage_note_pin(pthread_t thread, const unsigned long *words, unsigned word_count);

/* At the start of a program: replace `mask` by an ancestor's job mask, if it was inherited. */
void lineage_inherit(union cpu_mask *mask);
