/* The memory through which the ranks of a `claims run --lend` on one host pass cores to each other.
 * `claims run` makes it, and names it in TABLE_VARIABLE. To the manager the job is one claim. */
#pragma once

#include "manager/protocol/handover_word.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TABLE_VARIABLE "CLAIMS_LEND"
#define TABLE_NAME "claims-lend-2" /* of the memfd. The number changes with the layout */

enum { TABLE_MOST_CORES = 4096, TABLE_MOST_SIBLINGS = 8, TABLE_LINE = 64 };

/* A team is at most this many times its rank's share. omp_get_max_threads() must tell the largest
 * team, and some programs then run that many threads, so this bounds how far they overload. */
enum { TABLE_GROWTH = 4, TABLE_MOST_GUESTS = TABLE_GROWTH * TABLE_MOST_CORES };

struct table_core {
    _Alignas(TABLE_LINE) struct handover_word word; /* see loan.h */
    _Atomic unsigned owner;
    unsigned cpu_count; /* 0 on a simulated machine, where nothing is pinned */
    unsigned cpus[TABLE_MOST_SIBLINGS];
};

/* See guests.h. */
struct table_guest {
    _Atomic uint64_t place; /* its thread, and the last core that it has had; 0 between regions */
    _Atomic int64_t invited_ns;
};

/* Summed over all processes that have been this rank. */
struct rank_times {
    int64_t total_ns, waiting_ns;
    int64_t borrowing_ns;  /* in regions that had borrowed cores */
    int64_t overloaded_ns; /* in regions with more threads than cores */
    int64_t borrowed_core_ns, computing_core_ns;
};

struct table_rank {
    _Alignas(TABLE_LINE) _Atomic uint32_t wakeups; /* a futex word, on which the rank sleeps */
    _Atomic int pid;                               /* 0 while no process is this rank */
    _Atomic unsigned first_core, core_count;
    _Alignas(TABLE_LINE) unsigned world_rank;
    struct rank_times times;
};

/* Why a rank has run as it would without --lend. */
enum table_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_LAUNCHER, /* it did not tell the rank's place on this host */
    OBSTACLE_CROWDED,  /* more ranks than cores, or two jobs at once */
    OBSTACLE_MPI,      /* it does not show when it waits */
    OBSTACLE_CLAIMS,   /* the program makes claims of its own */
    OBSTACLE_COUNT,
};

struct table {
    unsigned core_count;
    bool is_timed; /* even calls of MPI's that hardly wait */
    _Atomic unsigned obstacle;
    atomic_bool has_thread_data; /* so some rank has kept its teams at one size */

    /* A bit for each core that is likely to be lent, so that a borrower need not look at all. */
    _Alignas(TABLE_LINE) _Atomic uint64_t offers[TABLE_MOST_CORES / 64];

    /* For each core whose owner is in MPI_Finalize(), and will not renew its offer. */
    _Alignas(TABLE_LINE) _Atomic uint64_t left[TABLE_MOST_CORES / 64];

    /* For each rank that may have a guest without a core. */
    _Alignas(TABLE_LINE) _Atomic uint64_t short_ranks[TABLE_MOST_CORES / 64];

    /* Only the pages that are used take memory. */
    struct table_core cores[TABLE_MOST_CORES];
    struct table_rank ranks[TABLE_MOST_CORES];
    struct table_guest guests[TABLE_MOST_GUESTS]; /* TABLE_GROWTH for each core of a rank */
};

/* Writes the shared line only if the bit changes. */
static inline void table_set_bit(_Atomic uint64_t *bits, unsigned index, bool value)
{
    const uint64_t bit = UINT64_C(1) << index % 64;
    if (((atomic_load(&bits[index / 64]) & bit) != 0) == value)
        return;
    if (value)
        atomic_fetch_or(&bits[index / 64], bit);
    else
        atomic_fetch_and(&bits[index / 64], ~bit);
}
