/* The time constants of runtime/, in nanoseconds. */
#pragma once

#include "base/timing.h"

enum {
    /* The few cache misses of sharing work with another core. A shorter loop is not shared, a thief
     * backs off after shorter work, and an owner that answers a thief more slowly gets fences. */
    SHARING_COST_NS = 1500,

    /* A waiting worker spins only this long while another waits for its slot, or for a message that
     * is queued there. Its own wait may be just about to end. */
    AWAITED_WORK_SPIN_NS = 1000,

    /* Tasks that take longer than this hardly notice their fences, so their deque keeps them. */
    SHORT_TASK_NS = 250,

    /* A loop's chunk: long enough to hide the cost of reading the clock, and short enough to obey a
     * recall promptly and to balance the end of the loop. */
    CHUNK_NS = 20000,

    /* An idle worker spins this long on a core that another claim wants: about the cost of getting
     * the core back. */
    WANTED_SPIN_NS = 30000,

    /* And this long on a core that nobody else wants, as waking it costs tens of microseconds. */
    IDLE_SPIN_NS = 500000,

    /* Busy workers that share a core take turns of this length, of which changing threads is 1%. */
    TIME_SLICE_NS = 500000,
};
