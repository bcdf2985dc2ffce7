/* The shared claims of `claims run`, as the manager knows them. A command holds no core: it says
 * how many threads it runs and where, and is told when its team is to pause. */
#pragma once

#include "manager/ledger/ledger.h"
#include "manager/policy/policy.h"

/* Runnable threads, and their masks united. */
struct thread_group {
    unsigned threads;
    core_word *cpus, *cores;
};

struct peer;
typedef void command_sender(struct peer *peer, const struct wire_buffer *messages);

struct shared_command {
    TAILQ_ENTRY(shared_command) link;
    struct peer *peer;
    command_sender *send;
    pid_t pid;
    uid_t uid;
    char name[PROCESS_NAME_CAPACITY];
    int64_t since;
    struct want *bound;  /* owned; may be NULL */
    hwloc_cpuset_t mask; /* that it started with */

    /* Its last report. */
    int64_t heard;
    struct thread_group team, others;
    uint64_t job;
    unsigned used; /* thousandths of a CPU, or USE_UNKNOWN */
    bool no_pause, hosts_claims;

    struct turn_team turn; /* of its job, if it is the oldest command of that */
    bool paused;
    bool revoked;  /* its team holds up nobody */
    bool is_alone; /* and so not sampled */

    /* What it was last told. */
    unsigned told; /* a set of enum order */
    uint64_t told_holdings;
    int64_t told_at;
    core_word sets[];
};

struct commands {
    struct ledger *ledger;
    TAILQ_HEAD(, shared_command) list; /* oldest first */
    unsigned count, cpu_words;
    struct policy *policy; /* for bounds */
    struct turns *turns;

    bool dirty;
    uint64_t seen_version; /* of the ledger */
    int64_t deadline;      /* for the next review */
    int64_t sampled_until, watched_until;
    /* It was not being sampled, and has been asked to report. */
    const struct shared_command *awaited;
    int64_t awaited_until;

    /* What plain claims and reservations hold, and of that what is exclusive. */
    hwloc_cpuset_t held, closed;
    core_word *held_cores; /* the same two, as sets of cores */
    uint64_t holdings;     /* rises when those change */

    /* Room to work in. */
    hwloc_cpuset_t cpus;
    struct wire_buffer outbox;
    core_word *scratch;
};

/* Call commands_finish() whether or not it succeeds. */
claim_status commands_init(struct commands *commands, struct ledger *ledger);
void commands_finish(struct commands *commands);

/* Reads WIRE_COMMAND and answers it. `*out` is NULL if the command has to wait in line first. */
claim_status commands_add(struct commands *commands, struct shared_command identity,
                          struct wire_reader *message, struct want_cache *wants, int64_t now,
                          struct shared_command **out);
void commands_remove(struct commands *commands, struct shared_command *command);

/* Reads WIRE_USE. */
claim_status commands_take_report(struct commands *commands, struct shared_command *command,
                                  struct wire_reader *message, int64_t now);

/* Have them measure their CPU time for a while, for an observer. */
void commands_watch(struct commands *commands, int64_t now);

/* Bring `held` up to date, and forget the threads of commands whose reports have lapsed. */
void commands_refresh(struct commands *commands, int64_t now);

/* Send each the orders that have changed, and lower the deadline to when that is next needed. */
void commands_send_orders(struct commands *commands, int64_t now);
