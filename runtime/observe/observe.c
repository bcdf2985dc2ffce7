#include "runtime/observe/observe.h"

#include "base/lock.h"
#include "net/link.h"
#include "os-shim/machine.h"
#include "os-shim/sleep.h"
#include "runtime/observe/stats.h"
#include "runtime/observe/trace.h"

#include <stdlib.h>
#include <string.h>
#include <threads.h>

bool is_observed;
static bool has_stats, has_trace;
static const struct machine *machine;

/* Whether the thread computes or waits, and for which tile's place. */
static thread_local enum span_kind own_state;
static thread_local unsigned own_tile;

static void forget_parent(void)
{
    is_observed = has_stats = has_trace = false;
}

PROCESS_LOCK(starting, forget_parent);

static void report(void)
{
    if (has_trace)
        trace_close();
    if (has_stats)
        stats_print();
}

void observe_start(void)
{
    const char *stats = secure_getenv("CLAIMS_STATS"), *trace = secure_getenv("CLAIMS_TRACE");
    const bool wants_stats = stats != NULL && *stats != '\0' && strcmp(stats, "0") != 0,
               wants_trace = trace != NULL && *trace != '\0';
    if (!(wants_stats || wants_trace) || machine_of_process(&machine) != CLAIM_OK)
        return;
    process_lock(&starting);
    has_stats = wants_stats && stats_init(machine->tile_count);
    has_trace = wants_trace;
    if (has_trace)
        trace_init(trace);
    is_observed = atexit(report) == 0;
    process_unlock(&starting);
}

claim_status observe_check(void)
{
    return has_trace ? trace_open() : CLAIM_OK;
}

void observe_end_job(void)
{
    if (has_trace)
        trace_flush_job();
}

static void set_state(enum span_kind state, unsigned tile)
{
    if (has_stats) {
        if (own_state != SPAN_NONE)
            stats_add(own_tile, &(struct place_counts){.running = -(own_state == SPAN_ACTIVITY),
                                                       .waiting = -(own_state == SPAN_WAIT),
                                                       .bytes = link_bytes_of_thread});
        link_bytes_of_thread = 0;
        if (state != SPAN_NONE)
            stats_add(tile, &(struct place_counts){.running = state == SPAN_ACTIVITY,
                                                   .waiting = state == SPAN_WAIT});
    }
    own_state = state;
    own_tile = tile;
}

struct observed_span observe_begin_slowly(enum span_kind kind, unsigned core)
{
    const struct observed_span span = {kind, own_state, own_tile, clock_now_ns()};
    if (core != SAME_CORE)
        set_state(kind, machine->cores[core].tile);
    else if (kind == SPAN_WAIT && own_state != SPAN_NONE)
        set_state(kind, own_tile);
    return span;
}

void observe_end_slowly(const struct observed_span *span)
{
    static const char *const names[SPAN_KINDS] = {"", "activity", "wait", "change", "move"};
    const int64_t length = clock_now_ns() - span->began_ns;
    if (has_trace)
        trace_add(names[span->kind], span->began_ns, length,
                  own_state != SPAN_NONE ? (int)own_tile : -1);
    if (span->kind == SPAN_ACTIVITY || span->kind == SPAN_WAIT)
        set_state(span->outer_state, span->outer_tile);
    else if (has_stats)
        stats_add_span(span->kind == SPAN_MOVE, length);
}

void observe_core_slowly(unsigned core, int change)
{
    if (has_stats)
        stats_add(machine->cores[core].tile, &(struct place_counts){.cores = change});
}

void observe_steals_slowly(unsigned core, unsigned count)
{
    if (has_stats)
        stats_add(machine->cores[core].tile, &(struct place_counts){.steals = count});
}
