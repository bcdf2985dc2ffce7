/* Who held the cores over time, in memory that does not grow with the recording.
 *
 * It is a grid of lanes (a core, or neighbouring cores) by columns (slices of time). When the
 * columns run out, each two become one. A cell sums how long each holder had the lane's cores.
 * When the list of holders is full, those that have held least are lumped together. */
#pragma once

#include "apps/claims/text.h"
#include "manager/client/observer.h"

#include <stdio.h>

enum { MOST_LANES = 32, CELL_HOLDERS = 4, NAMED_HOLDERS = 8, PID_BUCKETS = 4096 };

struct timeline_holder {
    pid_t pid;
    char name[NAME_SIZE]; /* escaped once it is among timeline.named */
    unsigned next;        /* in its bucket */
    unsigned cores, most_cores;
    uint64_t gains, loans; /* the second counts the gains that it borrowed */
    double core_seconds;
    unsigned rank; /* its index in timeline.named, or NAMED_HOLDERS among the others */
};

struct cell {
    unsigned holders[CELL_HOLDERS];
    double seconds[CELL_HOLDERS]; /* 0 where unused */
    double other_seconds;
};

struct tenure {
    unsigned holder; /* the present one, or the last if that is still listed */
    bool held, ever_held;
    int64_t since_ns;
};

struct timeline {
    unsigned core_count, lane_count, cores_per_lane, column_limit;
    int64_t start_ns, length_ns, column_ns;
    struct cell *cells;
    struct tenure *tenures;          /* by core */
    struct timeline_holder *holders; /* by first appearance */
    unsigned holder_count, holder_limit;
    unsigned buckets[PID_BUCKETS]; /* the newest holder of each */
    uint64_t lumped_count;
    double lumped_seconds;
    uint64_t handovers, loans;

    /* Once closed. */
    unsigned column_count;
    const struct timeline_holder
        *named[NAMED_HOLDERS]; /* those that held most, by first appearance */
    unsigned named_count;
    double held_fraction;
};

/* NULL if there is no memory. */
struct timeline *timeline_create(unsigned core_count, int64_t start_ns);
void timeline_free(struct timeline *timeline);

/* From then on `process` has the core, or nobody if that is NULL. */
void timeline_set(struct timeline *timeline, int64_t time_ns, unsigned core,
                  const struct seen_process *process);

/* The last to come to the core has borrowed it. */
void timeline_note_loan(struct timeline *timeline, unsigned core);
void timeline_close(struct timeline *timeline, int64_t time_ns);

/* The mean number of the lane's cores that each rank held in a column. */
void timeline_read(const struct timeline *timeline, unsigned lane, unsigned column,
                   double cores[NAMED_HOLDERS + 1]);
unsigned timeline_lane_size(const struct timeline *timeline, unsigned lane);

/* Views of a closed timeline. */
char *timeline_summary(const struct timeline *timeline, char out[NAME_SIZE]);
void timeline_draw(const struct timeline *timeline, FILE *svg);
void timeline_tell(const struct timeline *timeline, FILE *out);
