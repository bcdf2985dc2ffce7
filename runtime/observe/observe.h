/* What the runtime tells CLAIMS_STATS and CLAIMS_TRACE. Unless one is set, a call is one load.
 * Nothing here waits, and none of it is on the path of an activity that stays on its core. */
#pragma once

#include <claims/types.h>
#include <limits.h>

enum span_kind { SPAN_NONE, SPAN_ACTIVITY, SPAN_WAIT, SPAN_CHANGE, SPAN_MOVE, SPAN_KINDS };

/* A stretch of one thread's time. Those of a thread nest. */
struct observed_span {
    enum span_kind kind, outer_state;
    unsigned outer_tile;
    int64_t began_ns;
};

/* For a span that happens wherever the one around it does. */
#define SAME_CORE UINT_MAX

/* Written before the first claim is made, and in the child of a fork. */
extern bool is_observed;

/* Read the variables, once. */
void observe_start(void);

/* On host 0, before each invade: fails if the trace cannot be written. */
claim_status observe_check(void);

/* On host 0, while the other hosts still answer. */
void observe_end_job(void);

struct observed_span observe_begin_slowly(enum span_kind kind, unsigned core);
void observe_end_slowly(const struct observed_span *span);
void observe_core_slowly(unsigned core, int change);
void observe_steals_slowly(unsigned core, unsigned count);

static inline struct observed_span observe_begin(enum span_kind kind, unsigned core)
{
    return __builtin_expect(is_observed, 0) ? observe_begin_slowly(kind, core)
                                            : (struct observed_span){0};
}

static inline void observe_end(const struct observed_span *span)
{
    if (__builtin_expect(is_observed, 0))
        observe_end_slowly(span);
}

/* A place has gained the core (1) or lost it (-1). */
static inline void observe_core(unsigned core, int change)
{
    if (is_observed)
        observe_core_slowly(core, change);
}

static inline void observe_steals(unsigned core, unsigned count)
{
    if (__builtin_expect(is_observed, 0))
        observe_steals_slowly(core, count);
}
