#include "apps/claims/timeline.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COLUMNS = 1024, FEW_LANES = 8, FIRST_COLUMN_NS = 1024 };

/* When the list of holders is full, this many that no longer have a core stay in it. */
enum { KEPT_HOLDERS = 1024 };

#define NO_HOLDER UINT_MAX

struct timeline *timeline_create(unsigned core_count, int64_t start_ns)
{
    struct timeline *timeline = calloc(1, sizeof *timeline);
    if (!timeline)
        return NULL;
    timeline->core_count = core_count;
    timeline->cores_per_lane = (core_count + MOST_LANES - 1) / MOST_LANES;
    timeline->lane_count = (core_count + timeline->cores_per_lane - 1) / timeline->cores_per_lane;
    timeline->column_limit = timeline->lane_count <= FEW_LANES ? MOST_COLUMNS : MOST_COLUMNS / 2;
    timeline->start_ns = start_ns;
    timeline->column_ns = FIRST_COLUMN_NS;
    timeline->cells =
        calloc((size_t)timeline->lane_count * timeline->column_limit, sizeof *timeline->cells);
    timeline->tenures = calloc(core_count, sizeof *timeline->tenures);
    memset(timeline->buckets, 0xff, sizeof timeline->buckets);
    timeline->holder_limit = core_count + 2 * KEPT_HOLDERS;
    timeline->holders = calloc(timeline->holder_limit, sizeof *timeline->holders);
    if (timeline->cells && timeline->tenures && timeline->holders)
        return timeline;
    timeline_free(timeline);
    return NULL;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    free(timeline->cells);
    free(timeline->tenures);
    free(timeline->holders);
    free(timeline);
}

static struct cell *cell_at(const struct timeline *timeline, unsigned lane, size_t column)
{
    return &timeline->cells[(size_t)lane * timeline->column_limit + column];
}

/* A full cell keeps the holders that had most, and lumps the rest. */
static void cell_add(struct cell *cell, unsigned holder, double seconds)
{
    unsigned least = 0;
    for (unsigned slot = 0; slot < CELL_HOLDERS; slot++) {
        if (cell->seconds[slot] > 0 && cell->holders[slot] == holder) {
            cell->seconds[slot] += seconds;
            return;
        }
        if (cell->seconds[slot] < cell->seconds[least])
            least = slot;
    }
    if (seconds <= cell->seconds[least]) {
        cell->other_seconds += seconds;
        return;
    }
    cell->other_seconds += cell->seconds[least];
    cell->holders[least] = holder;
    cell->seconds[least] = seconds;
}

static void widen_columns(struct timeline *timeline)
{
    size_t half = timeline->column_limit / 2;
    for (unsigned lane = 0; lane < timeline->lane_count; lane++) {
        struct cell *cells = cell_at(timeline, lane, 0);
        for (size_t column = 0; column < half; column++) {
            const struct cell *later = &cells[2 * column + 1];
            cells[column] = cells[2 * column];
            cells[column].other_seconds += later->other_seconds;
            for (unsigned slot = 0; slot < CELL_HOLDERS; slot++)
                cell_add(&cells[column], later->holders[slot], later->seconds[slot]);
        }
        memset(cells + half, 0, half * sizeof *cells);
    }
    timeline->column_ns *= 2;
}

/* Time since the start, which never runs backwards. */
static int64_t advance(struct timeline *timeline, int64_t time_ns)
{
    if (time_ns - timeline->start_ns > timeline->length_ns)
        timeline->length_ns = time_ns - timeline->start_ns;
    while (timeline->length_ns > timeline->column_ns * timeline->column_limit)
        widen_columns(timeline);
    return timeline->length_ns;
}

static void end_tenure(struct timeline *timeline, unsigned core, int64_t end)
{
    struct tenure *tenure = &timeline->tenures[core];
    if (!tenure->held)
        return;
    tenure->held = false;
    timeline->holders[tenure->holder].cores--;
    timeline->holders[tenure->holder].core_seconds += (double)(end - tenure->since_ns) / 1e9;
    for (int64_t from = tenure->since_ns, to; from < end; from = to) {
        int64_t column = from / timeline->column_ns;
        to = (column + 1) * timeline->column_ns;
        to = to < end ? to : end;
        cell_add(cell_at(timeline, core / timeline->cores_per_lane, (size_t)column), tenure->holder,
                 (double)(to - from) / 1e9);
    }
}

/* The least number of core-seconds that at most KEPT_HOLDERS of the holders without a core
 * exceed. */
static double lumping_bar(const struct timeline *timeline)
{
    double low = 0, high = (double)timeline->length_ns / 1e9 * timeline->core_count + 1;
    for (int halving = 0; halving < DBL_MANT_DIG; halving++) {
        const double middle = (low + high) / 2;
        unsigned above = 0;
        for (unsigned i = 0; i < timeline->holder_count; i++)
            above += timeline->holders[i].cores == 0 && timeline->holders[i].core_seconds > middle;
        *(above > KEPT_HOLDERS ? &low : &high) = middle;
    }
    return high;
}

/* Replace each holder's index in the grid by its new one, which is in its `next`. */
static void renumber_grid(struct timeline *timeline)
{
    const struct timeline_holder *holders = timeline->holders;
    for (size_t i = 0; i < (size_t)timeline->lane_count * timeline->column_limit; i++) {
        struct cell *cell = &timeline->cells[i];
        for (unsigned slot = 0; slot < CELL_HOLDERS; slot++) {
            const unsigned index = holders[cell->holders[slot]].next;
            cell->holders[slot] = index != NO_HOLDER ? index : 0;
            if (index == NO_HOLDER) {
                cell->other_seconds += cell->seconds[slot];
                cell->seconds[slot] = 0;
            }
        }
    }
    for (struct tenure *each = timeline->tenures; each < timeline->tenures + timeline->core_count;
         each++)
        if (each->holder != NO_HOLDER)
            each->holder = holders[each->holder].next;
}

static unsigned *bucket_of(struct timeline *timeline, pid_t pid)
{
    return &timeline->buckets[(unsigned)pid % PID_BUCKETS];
}

static unsigned append_holder(struct timeline *timeline, struct timeline_holder holder)
{
    unsigned *bucket = bucket_of(timeline, holder.pid);
    holder.next = *bucket;
    timeline->holders[timeline->holder_count] = holder;
    return *bucket = timeline->holder_count++;
}

static void lump_least_holders(struct timeline *timeline)
{
    const double bar = lumping_bar(timeline);
    struct timeline_holder *const first = timeline->holders, *const end =
                                                                 first + timeline->holder_count;
    unsigned kept = 0;
    for (struct timeline_holder *holder = first; holder < end; holder++)
        holder->next = holder->cores > 0 || holder->core_seconds > bar ? kept++ : NO_HOLDER;
    renumber_grid(timeline);
    timeline->lumped_count += timeline->holder_count - kept;
    timeline->holder_count = 0;
    memset(timeline->buckets, 0xff, sizeof timeline->buckets);
    for (const struct timeline_holder *holder = first; holder < end; holder++)
        if (holder->next != NO_HOLDER)
            append_holder(timeline, *holder);
        else
            timeline->lumped_seconds += holder->core_seconds;
}

static unsigned find_holder(struct timeline *timeline, const struct seen_process *process)
{
    const struct timeline_holder *holders = timeline->holders;
    for (unsigned i = *bucket_of(timeline, process->pid); i != NO_HOLDER; i = holders[i].next)
        if (holders[i].pid == process->pid &&
            strncmp(holders[i].name, process->name, NAME_SIZE - 1) == 0)
            return i;
    if (timeline->holder_count == timeline->holder_limit)
        lump_least_holders(timeline);
    struct timeline_holder holder = {.pid = process->pid};
    (void)snprintf(holder.name, sizeof holder.name, "%s", process->name);
    return append_holder(timeline, holder);
}

void timeline_set(struct timeline *timeline, int64_t time_ns, unsigned core,
                  const struct seen_process *process)
{
    if (core >= timeline->core_count)
        return;
    int64_t now = advance(timeline, time_ns);
    struct tenure *tenure = &timeline->tenures[core];
    unsigned index = process ? find_holder(timeline, process) : 0;
    if (process && tenure->held && tenure->holder == index)
        return;
    end_tenure(timeline, core, now);
    if (!process)
        return;
    timeline->handovers += tenure->ever_held && tenure->holder != index;
    *tenure = (struct tenure){.holder = index, .held = true, .ever_held = true, .since_ns = now};
    struct timeline_holder *holder = &timeline->holders[index];
    holder->gains++;
    if (++holder->cores > holder->most_cores)
        holder->most_cores = holder->cores;
}

void timeline_note_loan(struct timeline *timeline, unsigned core)
{
    if (core >= timeline->core_count || !timeline->tenures[core].held)
        return;
    timeline->holders[timeline->tenures[core].holder].loans++;
    timeline->loans++;
}

/* Earlier ones win a tie. */
static struct timeline_holder *largest_unnamed(const struct timeline *timeline)
{
    struct timeline_holder *largest = NULL;
    for (struct timeline_holder *each = timeline->holders;
         each < timeline->holders + timeline->holder_count; each++)
        if (each->rank == NAMED_HOLDERS && (!largest || each->core_seconds > largest->core_seconds))
            largest = each;
    return largest;
}

static void name_largest_holders(struct timeline *timeline)
{
    struct timeline_holder *const first = timeline->holders, *const end =
                                                                 first + timeline->holder_count;
    for (struct timeline_holder *holder = first; holder < end; holder++)
        holder->rank = NAMED_HOLDERS;
    for (unsigned i = 0; i < NAMED_HOLDERS && i < timeline->holder_count; i++)
        largest_unnamed(timeline)->rank = 0;
    for (struct timeline_holder *holder = first; holder < end; holder++) {
        if (holder->rank == NAMED_HOLDERS)
            continue;
        const struct timeline_holder raw = *holder;
        text_escape(raw.name, holder->name, sizeof holder->name);
        holder->rank = timeline->named_count++;
        timeline->named[holder->rank] = holder;
    }
}

void timeline_close(struct timeline *timeline, int64_t time_ns)
{
    int64_t end =
        advance(timeline, time_ns > timeline->start_ns ? time_ns : timeline->start_ns + 1);
    for (unsigned core = 0; core < timeline->core_count; core++)
        end_tenure(timeline, core, end);
    timeline->column_count = (unsigned)((end + timeline->column_ns - 1) / timeline->column_ns);
    double seconds = timeline->lumped_seconds;
    for (unsigned i = 0; i < timeline->holder_count; i++)
        seconds += timeline->holders[i].core_seconds;
    timeline->held_fraction = seconds * 1e9 / (double)end / timeline->core_count;
    name_largest_holders(timeline);
}

void timeline_read(const struct timeline *timeline, unsigned lane, unsigned column,
                   double cores[NAMED_HOLDERS + 1])
{
    const struct cell *cell = cell_at(timeline, lane, column);
    int64_t left_ns = timeline->length_ns - column * timeline->column_ns;
    double seconds = (double)(left_ns < timeline->column_ns ? left_ns : timeline->column_ns) / 1e9;
    memset(cores, 0, NAMED_HOLDERS * sizeof *cores);
    cores[NAMED_HOLDERS] = cell->other_seconds / seconds;
    for (unsigned slot = 0; slot < CELL_HOLDERS; slot++)
        cores[timeline->holders[cell->holders[slot]].rank] += cell->seconds[slot] / seconds;
}

unsigned timeline_lane_size(const struct timeline *timeline, unsigned lane)
{
    unsigned left = timeline->core_count - lane * timeline->cores_per_lane;
    return left < timeline->cores_per_lane ? left : timeline->cores_per_lane;
}
