/* Each check runs in a process of its own, on a machine that is whole and has no other program. */
#pragma once

#include <claims.h>
#include <stdnoreturn.h>

struct check {
    const char *name;
    void (*run)(void);
    struct check *next;
};

void check_add(struct check *check);

#define CHECK(group, title)                                                                        \
    static void title(void);                                                                       \
    __attribute__((constructor)) static void add_##title(void)                                     \
    {                                                                                              \
        static struct check check = {#group "/" #title, title, NULL};                              \
        check_add(&check);                                                                         \
    }                                                                                              \
    static void title(void)

noreturn void check_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define REQUIRE(condition, ...)                                                                    \
    ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, __VA_ARGS__))
#define SUCCEEDS(call) REQUIRE((call) == CLAIM_OK, "%s: %s", #call, claim_error())

/* For what happens by itself: `for (double end = deadline(); !done() && lingers(end);)`. */
double deadline(void);
bool lingers(double end);

/* Runs a shell command that must succeed. Its output is valid until the next call. */
const char *shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Starts one, and returns a socket that is its input and output. */
int shell_start(const char *command);

/* Kills the manager, so that the next program starts another. */
void end_manager(void);
