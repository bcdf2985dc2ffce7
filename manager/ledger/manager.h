/* The manager: messages in, decisions out. It never waits, reads no clock and starts no thread, so
 * claimsd and the private manager run the same code. One thread at a time. */
#pragma once

#include "manager/ledger/policy_query.h"
#include "manager/ledger/sharing.h"

enum peer_role { PEER_NEW, PEER_RESUMING, PEER_CLIENT, PEER_OBSERVER, PEER_FOLLOWER, PEER_COMMAND };

/* The far end of a connection. The host sets the first four fields, and zeroes the rest. */
struct peer {
    pid_t pid;
    uid_t uid;
    int shared_page_descriptor; /* the host's to close; -1 if none has come */
    /* Must neither wait nor call the manager. */
    void (*send)(struct peer *peer, const struct wire_buffer *messages);

    enum peer_role role;
    struct holder *holder;
    struct shared_command *command;
    uint64_t last_parting;
    bool skips_next;
    LIST_ENTRY(peer) follower_link;
};

struct manager;

/* What claimsd adds. */
struct manager_host {
    /* Call manager_forget() when the holder dies. NULL if it cannot be watched. */
    void *(*watch)(struct manager *manager, struct holder *holder);
    void (*unwatch)(void *watch);
    /* End a connection whose process has made a newer one. May be NULL. */
    void (*shut)(struct peer *peer);
    void (*log)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};

struct standing_promise {
    unsigned core;
    struct lease_record *heir;
    uint64_t token;
};

struct manager {
    struct ledger ledger;
    const struct manager_host *host; /* NULL for the private manager */
    struct record *record;           /* borrowed; may be NULL */
    unsigned depth;                  /* of the nested pool that it serves; 0 for none */
    int64_t now;                     /* the host sets it before each call */
    int64_t deadline;                /* call manager_decide() by then; or NEVER */
    int64_t time_cap_ns;             /* a process that holds cores for this long is revoked; or 0 */

    int64_t next_decision, next_sample;
    unsigned idle_count; /* holders with an idle level */
    int64_t started, last_look, last_sweep, next_review, next_busy_look;
    unsigned absent_count;             /* holders without a connection */
    struct lease_record *quiet;        /* it may have committed without a message */
    bool dirty;                        /* something has happened since the last decision */
    struct standing_promise *promises; /* room for every core */
    unsigned promise_count;
    uint64_t last_token;
    bool has_old_promises; /* the record may name heirs of the last manager's */
    struct policy_query decision, probe;
    struct commands commands;
    struct sharing sharing;
    struct want_cache wants;
    struct wire_buffer reply, changes;
    LIST_HEAD(, peer) followers;
    int64_t *shown; /* by core: the `since` of the command that they were last shown there, or 0 */
    core_word *scratch; /* SCRATCH_SETS sets */
};

enum { SCRATCH_SETS = 3 };

/* Call manager_finish() whether or not it succeeds. */
claim_status manager_init(struct manager *manager, const struct machine *machine,
                          const struct manager_host *host, int64_t now);

/* The record keeps the grants, for a successor. */
void manager_finish(struct manager *manager);

/* Honour the record's grants whose holders live, and enter every later one there. */
claim_status manager_recover(struct manager *manager, struct record *record);

/* Requests only join the line. If this fails, dismiss the peer. */
claim_status manager_receive(struct manager *manager, struct peer *peer,
                             struct wire_reader *message);

/* Answer what can be answered, and post notices. Cheap when nothing has happened. */
void manager_decide(struct manager *manager);

/* Tell the peer claim_error(), and part with it. It keeps its cores while it lives. */
void manager_dismiss(struct manager *manager, struct peer *peer, claim_status status);

/* The peer has closed its connection. */
void manager_hang_up(struct manager *manager, struct peer *peer);

/* The holder has died or exec'd: free its cores, unless they pass to the manager of its nested
 * pool. Its peer, if any, is left as new. */
void manager_forget(struct manager *manager, struct holder *holder);
