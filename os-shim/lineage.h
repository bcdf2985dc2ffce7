/* A program that an activity starts inherits the mask of one pinned thread, and should have the
 * mask of that thread's job instead. But a mask that taskset has chosen on the way must stay.
 *
 * The parent hands over the job's mask: in a fork handler, and in program_start.c. Neither runs for
 * vfork(), for an exec, or for system() where the library was loaded late. There the new program
 * has to find out where its mask comes from:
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

/* What lineage_unmark() needs to put the caller's mark back. 0 without a mark or without a file. */
long lineage_present_mark(void);

/* For a caller with a mark, before it starts a program. If Claims has set its mask, move that to
 * `pin`, give it the job's and return true. The program will take its mask as it finds it. */
bool lineage_hand_over(union cpu_mask *pin);

/* Take off whatever mark the caller has, before it chooses a mask for programs that it starts. */
void lineage_end(void);

/* Make the file if there is none, and write the job's mask into it. */
void lineage_publish(const unsigned long *job_words, unsigned word_count);

/* Before `thread` is pinned. It makes no system call, and does nothing without the file. */
void lineage_note_pin(pthread_t thread, const unsigned long *words, unsigned word_count);

/* At the start of a program: replace `mask` by an ancestor's job mask, if it was inherited. */
void lineage_inherit(union cpu_mask *mask);
