/* The time constants of runtime/, in nanoseconds. */
#pragma once

enum {
    /* The few cache misses of sharing work with another core. A shorter loop is not shared, a thief
     * backs off after shorter work, and an owner that answers a thief more slowly gets fences. */
    SHARING_COST_NS = 1500,

    /* A waiting worker spins only this long while another waits for its slot, or for a message that
     * is queued there. Its own wait may be just about to end. */
    AWAITED_WORK_SPIN_NS = 1000,

    /* Tasks that take longer than this hardly notice their fences, so their deque keeps them. */
    SHORT_TASK_NS = 250,

    /* About what it costs to change threads and back. A waiting worker spins this long beside work
     * that it may not run, and an evicted worker gets this long to leave before it is moved. */
    THREAD_SWITCH_NS = 20000,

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

    /* The delay before one more activity blocks at a place where very many have. Those that run get
     * time to end, so that fewer threads are needed. */
    THROTTLE_NS = 1000000,

    /* While idle cores are lent to a paused claim, how often to check whether their claim needs
     * them. */
    LENDING_POLL_NS = 2000000,

    /* How often a spare thread checks a notice that it cannot obey during a region. It takes the
     * core from an external thread each time. */
    REGION_POLL_NS = 10000000,

    /* A thread joins the wait graph after this long, so that ordinary waits never pay for it. */
    LONG_WAIT_NS = 20000000,

    /* While there are events, how often to look whether every activity waits. It only delays an
     * error. */
    STANDSTILL_POLL_NS = 50000000,

    /* A claim lends its cores after being idle this long. That is well above the gaps in its own
     * work, which a loan would delay. */
    LENDING_IDLE_NS = 50000000,

    /* How often a thread in the wait graph looks for `claims dump`: as long as a person will wait.
     */
    DUMP_POLL_NS = 1000000000,
};
