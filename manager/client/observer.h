/* A look at the manager that a program in this environment would use. One thread at a time.
 * Names and constraints are other users' bytes: escape them before they are shown. */
#pragma once

#include "constraints/normal_form.h"
#include "manager/protocol/bounds.h"
#include "manager/protocol/job_part.h"

#include <sys/types.h>

struct observer;

/* Sets *out to NULL, and succeeds, if no manager runs or it is the private one; claim_error() then
 * says where it looked. Only with `start` is the user's own manager started. An open observer keeps
 * a manager that was started on demand from exiting. */
claim_status observer_open(bool start, struct observer **out);
void observer_close(struct observer *observer);

enum { SEEN_FREE = -1 };

struct seen_core {
    const char *cpus; /* such as "0,64" */
    unsigned tile;
    claim_kind kind;
    bool reserved; /* kept out of the pool */
    bool recalled; /* its holder is to let go of it */
    int claim;     /* an index into snapshot.claims, or SEEN_FREE. The last borrower, if any */
    unsigned lender_count;
    unsigned lenders[MOST_LOANS]; /* indexes too; the holder comes first */
};

struct seen_process {
    pid_t pid;
    uid_t user;
    const char *name;
    bool stopped;
    bool absent; /* it has yet to find this manager, after the last one died */
};

struct seen_claim {
    struct seen_process process;
    uint64_t id;            /* unique in its process */
    const char *constraint; /* empty if it is known only from the last manager's record */
    unsigned alternative;
    enum elasticity elasticity;
    unsigned core_count, place_count;
    unsigned lent_count, borrowed_count; /* among core_count */
    int64_t age_ns;
    bool revoked;
    struct job_part part;

    /* Its process's CPU time, negative if unknown, at a time of the manager's clock. One that
     * `reports` is asked by a snapshot, and its answer is in the next. */
    int64_t cpu_ns, sampled_at;
    bool reports;
};

struct seen_waiter {
    struct seen_process process;
    const char *constraint;
    int64_t waited_ns;
};

/* A shared claim. The pid is that of its `claims run`. */
struct seen_command {
    struct seen_process process;
    const char *bound; /* empty if it has none */
    const char *cpus;  /* that it started with, such as "0-7" */
    unsigned team_threads, other_threads;
    bool paused;
    /* By its whole tree. Negative until it has measured, which a first snapshot makes it do. */
    double cpus_used;
    int64_t age_ns;
};

struct snapshot {
    int64_t time_ns; /* the manager's clock_now_ns() */
    pid_t manager;
    const char *address; /* a path, or '@' and an abstract name */
    bool simulated;
    unsigned core_count, tile_count, claim_count, waiter_count, command_count;
    const struct seen_core *cores;
    const struct seen_claim *claims;     /* those of one process are adjacent */
    const struct seen_waiter *waiters;   /* oldest first */
    const struct seen_command *commands; /* oldest first */
};

/* The snapshot is valid until the observer's next call. */
claim_status observer_snapshot(struct observer *observer, struct snapshot *out);

struct explanation {
    enum prospect prospect;
    unsigned alternative;
    unsigned core_count, place_count;
    const unsigned *cores;   /* rising */
    unsigned recalled_count; /* how many of them another claim would have to let go of */
    unsigned share;          /* what it would hold once every other claim has reinvaded */
    const char *reason;      /* why not, or why no more: a sentence that is safe to print */
};

/* What a new process with this one's mask and quota would get now. Reserves nothing. Valid until
 * the observer's next call. */
claim_status observer_explain(struct observer *observer, const claim_constraint *want,
                              struct explanation *out);

/* Revoke the claims of the process that the manager knows by `pid`, which has `cores` of them. */
claim_status observer_revoke(struct observer *observer, pid_t pid, unsigned *cores);

struct core_change {
    int64_t time_ns; /* the manager's clock_now_ns() */
    unsigned core;
    unsigned lender_count;
    bool held; /* if not, the core is now free and what follows is unset */
    struct seen_process process;
    uint64_t claim_id; /* or SEEN_COMMAND */
};

/* Take a snapshot, and have every later change sent. After this, call only observer_next(). */
claim_status observer_follow(struct observer *observer, struct snapshot *start);

/* For poll(), once observer_next() has found nothing. */
int observer_descriptor(const struct observer *observer);

/* The next change, valid until the next call, or NULL if none has come. Never waits. Fails with
 * CLAIM_SYSTEM when the manager has gone; open another observer to follow its successor. */
claim_status observer_next(struct observer *observer, const struct core_change **out);
