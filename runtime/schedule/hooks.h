/* The calls that go up from the scheduler to code that is built on it. runtime/start.c sets them
 * before the first claim is made. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct graph;
struct place;
struct seat;
struct worker;

struct schedule_hooks {
    /* What a pool thread runs: schedule_serve() in wait.h. */
    void (*serve)(struct worker *self, const sigset_t *signals);

    /* Trading cores with the manager: the elastic_ functions in runtime/place/elastic.h. */
    void (*want_more)(struct place *place);
    bool (*give_back)(struct seat *seat, struct worker *holder, bool idle);
    bool (*may_recall)(struct seat *seat);
    bool (*attend)(struct seat *seat);
    void (*await_seat)(struct seat *seat, struct worker *self);

    /* See runtime/deadlock.h. */
    void (*add_dependents)(struct graph *graph, uint64_t thread);
};

extern const struct schedule_hooks *schedule_hooks;
