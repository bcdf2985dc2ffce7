/* A client's reports of its CPU time. The manager reads a process's clock itself where it can. It
 * asks a client that it cannot see, in another pid namespace, and one that speaks for others. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Both are called on a thread of the library, with every signal blocked and no lock held. */
struct usage_reporter {
    /* The CPU time of all that runs on the process's cores. Called only while someone waits for
     * cores, or looks at the manager. */
    int64_t (*cpu_ns)(void *context);
    /* Called once, when the manager has revoked the process's claims. May be NULL. */
    void (*on_revoked)(void *context);
    void *context;
};

/* Before the process's first lease. The child of a fork has no reporter. */
void usage_set_reporter(struct usage_reporter reporter);

struct shared_page_usage;

bool usage_needs_reports(const struct shared_page_usage *usage);

/* For the one thread that reports. Sleeps until the manager has asked again since `*answered`,
 * which begins as 0, and returns the CPU time. */
int64_t usage_await_request(struct shared_page_usage *usage, uint32_t *answered);

/* In the child of a fork. */
void usage_forget(void);
