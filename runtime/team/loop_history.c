#include "runtime/team/loop_history.h"

#include "base/thread_key.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/timing.h"

#include <stdlib.h>
#include <threads.h>

enum { HISTORY_BITS = 5, UNTIMED_RUNS = 15, MOST_DISTRUST = 4096, CAUTIOUS_RUNS = 64 };

/* What a thread has seen of the loops with one body. */
struct loop_history {
    uintptr_t key;
    size_t size;       /* of the last that was timed; it says nothing about much larger ones */
    int64_t took_ns;   /* from its start to its end */
    bool was_unshared; /* so that was the time of its work */
    unsigned untimed;  /* runs until the next is timed */
    /* Each time that a loop runs unshared and is not short, twice as many are shared before the
     * next attempt. So a body that is light in some loops and heavy in others loses little. */
    unsigned distrust, must_share;
    unsigned must_time; /* runs, after one that was cut evenly proved long */
};

/* On the heap: dlopen(), as by Python, has room for only 1.6 KiB of this library's thread-local
 * data. A thread without memory for the table remembers one loop. */
static thread_local struct loop_history *histories __attribute__((tls_model("initial-exec")));
static thread_local struct loop_history only_history;

static void free_histories(void *table)
{
    histories = NULL;
    free(table);
}

static bool allocate_histories(void)
{
    static struct thread_key key = {.at_exit = free_histories};
    histories = calloc(1 << HISTORY_BITS, sizeof *histories);
    if (!thread_key_set(&key, histories))
        free_histories(histories);
    return histories != NULL;
}

static struct loop_history *history_of(uintptr_t key)
{
    const size_t index = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HISTORY_BITS);
    struct loop_history *history =
        histories != NULL || allocate_histories() ? &histories[index] : &only_history;
    if (history->key != key)
        *history = (struct loop_history){.key = key};
    return history;
}

static enum loop_plan plan_for(struct loop_history *history, size_t size)
{
    if (size - size / 4 > history->size)
        return PLAN_TIMED;
    if (history->must_time > 0) {
        history->must_time--;
        return PLAN_TIMED;
    }
    /* A shared loop's time includes the cost of sharing, so a short one may hide behind it. */
    const int64_t limit = history->was_unshared ? SHARING_COST_NS : (int64_t)4 * SHARING_COST_NS;
    if (history->must_share == 0 && history->took_ns < limit)
        return PLAN_UNSHARED;
    history->must_share -= history->must_share > 0;
    return history->took_ns / 2 < CHUNK_NS ? PLAN_EVEN : PLAN_TIMED;
}

static void remember(struct loop_history *history, enum loop_plan plan, size_t size,
                     int64_t took_ns)
{
    const bool misjudged = plan == PLAN_UNSHARED && took_ns >= SHARING_COST_NS;
    if (misjudged) {
        history->must_share = history->distrust;
        history->distrust =
            history->distrust < MOST_DISTRUST ? 2 * history->distrust + 1 : history->distrust;
    } else if (plan == PLAN_UNSHARED && history->distrust > 0) {
        history->distrust--;
    }
    if (plan == PLAN_EVEN && took_ns >= TIME_SLICE_NS)
        history->must_time = CAUTIOUS_RUNS;
    history->size = size;
    history->took_ns = took_ns;
    history->was_unshared = plan == PLAN_UNSHARED;
    history->untimed = plan == PLAN_UNSHARED && history->distrust == 0 ? UNTIMED_RUNS : 0;
}

struct loop_forecast loop_forecast(uintptr_t key, size_t size)
{
    struct loop_history *history = history_of(key);
    const enum loop_plan plan = plan_for(history, size);
    const bool timed = plan != PLAN_UNSHARED || history->untimed == 0;
    history->untimed -= !timed;
    const bool is_alike = size == history->size && history->must_time == 0;
    return (struct loop_forecast){plan, key, size, timed ? clock_now_ns() : 0,
                                  is_alike ? history->took_ns : 0};
}

/* It looks the entry up again, as an inner loop may have taken it. */
void loop_remember(const struct loop_forecast *forecast, bool overran)
{
    if (forecast->began != 0)
        remember(history_of(forecast->key), forecast->plan, forecast->size,
                 clock_now_ns() - forecast->began);
    else if (overran)
        history_of(forecast->key)->untimed = 0;
}
