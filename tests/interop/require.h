/* For the programs that the tests in this folder start. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
#define SUCCEEDS(call) ((call) == CLAIM_OK ? (void)0 : give_up(__FILE__, __LINE__, claim_error()))

__attribute__((noreturn)) static inline void give_up(const char *file, int line, const char *why)
{
    (void)fprintf(stderr, "%s:%d: %s\n", file, line, why);
    _Exit(EXIT_FAILURE);
}

static inline void nap(long microseconds)
{
    nanosleep(&(struct timespec){0, 1000 * microseconds}, NULL);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* The list ends with an empty entry. */
static inline int run_scenario(const struct scenario *scenario, const char *name)
{
    while (scenario->name != NULL && name != NULL && strcmp(scenario->name, name) != 0)
        scenario++;
    REQUIRE(scenario->name != NULL && name != NULL);
    scenario->run();
    return EXIT_SUCCESS;
}
