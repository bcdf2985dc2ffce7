/* The calls that go up from the scheduler to code that is built on it. runtime/start.c sets them
 * before the first claim is made. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct wait_graph;
struct place;
struct core_slot;
struct worker;

struct schedule_hooks {
    /* What a pool thread runs: worker_serve() in wait.h. */
    void (*serve)(struct worker *self, const sigset_t *signals);

    /* Trading cores with the manager: the elastic_ functions in runtime/place/elastic.h. */
    void (*want_more)(struct place *place);
    bool (*give_back)(struct core_slot *slot, struct worker *holder, bool idle);
    bool (*may_recall)(struct core_slot *slot);
    bool (*check_notices)(struct core_slot *slot);
    void (*await_slot)(struct core_slot *slot, struct worker *self);

    /* See runtime/place/anywhere.h. */
    void (*ask_for_work)(struct place *place);

    /* See runtime/deadlock.h. */
    void (*add_dependents)(struct wait_graph *graph, uint64_t thread);

    /* See runtime/dump.h. */
    void (*offer_dump)(void);
};

extern const struct schedule_hooks *schedule_hooks;
