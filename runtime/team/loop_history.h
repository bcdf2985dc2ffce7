/* A thread remembers how long each of its loops took last time, and plans the next from that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum loop_plan {
    PLAN_UNSHARED, /* too short to share: its caller runs it alone */
    PLAN_EVEN,     /* a few chunks long: cut evenly, with no clock */
    PLAN_TIMED,    /* long or unknown: timed chunk by chunk */
};

struct loop_forecast {
    enum loop_plan plan;
    uintptr_t key;
    size_t size;
    int64_t began;       /* 0 if this run is not timed */
    int64_t expected_ns; /* 0 if there is no telling */
};

/* Just before a loop. `key` names the user's body, and `size` counts the user's indices. */
struct loop_forecast loop_forecast(uintptr_t key, size_t size);

/* After one that has not failed. `overran`: it was planned as unshared, and proved long. */
void loop_remember(const struct loop_forecast *forecast, bool overran);
