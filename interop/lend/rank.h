/* This process as a rank of a `claims run --lend`, with an equal share of the job's cores. */
#pragma once

#include "interop/lend/table.h"

#include <threads.h>

struct rank {
    struct table *table;   /* NULL unless the process can be a rank */
    unsigned index, count; /* among the ranks on this host */
    unsigned first_core, core_count;
    struct table_rank *_Atomic entry; /* from MPI_Init() to MPI_Finalize() */
    atomic_uint other_regions;        /* that run on its cores, and do not borrow */
};

/* Filled in before main(). */
extern struct rank this_rank;

/* Only the thread that has started MPI lends and borrows, so neither takes a lock. */
extern thread_local bool is_rank_thread;

unsigned rank_largest_team(void);

/* Before MPI starts, so that its threads and memory are on the rank's cores. */
void rank_join(void);

/* These need is_rank_thread. The clock runs from the end of MPI_Init() to MPI_Finalize(). */
void rank_start_clock(void);
void rank_stop_clock(void);
void rank_leave(void);

/* Confine a thread of any rank, or with 0 the caller, to that many cores of the table. */
void rank_pin(int thread, unsigned first_core, unsigned core_count);

/* Whether the caller runs on one of them now. */
bool rank_runs_on(unsigned first_core, unsigned core_count);
