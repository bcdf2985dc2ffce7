/* Client processes that do as the test says. The test itself holds no cores: it is their ancestor.
 */
#pragma once

#include "base/error.h"
#include "manager/client/lease.h"
#include "tests/manager/daemon.h"
#include "tests/manager/stage.h"

struct puppet {
    pid_t pid;
    int socket;
    int errors; /* its standard error */
};

struct outcome {
    claim_status status;
    uint64_t cores; /* of its last grant */
    char error[ERROR_CAPACITY];
};

/* An act runs in the puppet, on its one lease. */
typedef claim_status act(const char *text);
act open_lease, change_lease, close_lease;
act check_settled; /* CLAIM_BUSY if it is not */
extern struct lease *own_lease;

struct puppet *puppet_new(void);
void puppet_kill(struct puppet *puppet);
void puppet_stop(const struct puppet *puppet);

/* Kills them all, and ends the daemon. */
void puppets_finish(void);

void begin(const struct puppet *puppet, act *what, const char *text);
struct outcome await(const struct puppet *puppet);
struct outcome run(const struct puppet *puppet, act *what, const char *text);

/* Runs it, asserts that it succeeds, and returns the cores. */
uint64_t must(const struct puppet *puppet, act *what, const char *text);

/* Runs a new program that opens a lease and exits. Returns what it printed. */
const char *take_cores(const char *want);
