/* The time constants of net/, in nanoseconds. Most bound the sleeps of the polling thread. */
#pragma once

enum {
    /* A shorter sleep costs more than it saves. Also used while a body is being sent, which goes on
     * only during polls. */
    SHORTEST_SLEEP_NS = 20000,

    /* A reply often comes within this time of the last packet, so until then the thread only
     * yields. */
    EAGER_NS = 100000,

    /* The longest during host_stay_alert(), when each late reply delays a whole move. */
    ALERT_SLEEP_NS = 150000,

    /* The shortest while workers poll too, as each wake-up takes the core from one of them. */
    BESIDE_WORKERS_NS = 1000000,

    /* The longest: the delay of a call to an idle host, against the CPU time that it uses
     * idling. */
    LONGEST_SLEEP_NS = 10000000,

    /* Between two calls of the watcher. Below the longest sleep, so that each of those has one. */
    WATCH_NS = 5000000,

    /* Between looks at a supervisor's request, each of which may be a call to a file server. */
    SUPERVISOR_LOOK_NS = 50000000,
};
