/* All that a manager knows, and its replies to peers. */
#pragma once

#include "manager/ledger/policy_query.h"
#include "manager/ledger/sharing.h"

enum peer_role { PEER_NEW, PEER_RESUMING, PEER_CLIENT, PEER_OBSERVER, PEER_FOLLOWER, PEER_COMMAND };

/* The far end of a connection. The server sets the first four fields, and zeroes the rest. */
struct peer {
    pid_t pid;
    uid_t uid;
    int shared_page_descriptor; /* the server's to close; -1 if none has come */
    /* Must neither wait nor call the manager. */
    void (*send)(struct peer *peer, const struct wire_buffer *messages);

    enum peer_role role;
    struct holder *holder;
    struct shared_command *command;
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

/* Kept by handover.c. */
struct arrangements {
    struct lease_record **next; /* by core; or NULL */
    unsigned *cores, count;     /* those that have one */
    int64_t ticket;
};

/* Cores that no claim is to have, and those that a new claim could take. */
struct host_room {
    unsigned unused, attainable;
};

struct manager {
    struct ledger ledger;
    const struct manager_host *host; /* NULL for the private manager */
    struct record *record;           /* borrowed; may be NULL */
    unsigned depth;                  /* of the nested pool that it serves; 0 for none */
    int64_t now;                     /* the caller sets it before each call */
    int64_t deadline;                /* call manager_decide() by then; or NEVER */
    int64_t time_cap_ns;             /* a process that holds cores for this long is revoked; or 0 */

    int64_t next_decision, next_sample;
    unsigned idle_count; /* holders with an idle level */
    int64_t started, last_look, last_sweep, next_review, next_busy_look;
    unsigned absent_count; /* holders without a connection */
    bool dirty;            /* something has happened since the last decision */
    struct arrangements arrangements;
    struct holder *unheard; /* it may have released cores without a message */
    struct policy_query decision, probe;
    struct commands commands;
    struct sharing sharing;
    struct want_cache wants;
    struct wire_buffer reply, changes;
    LIST_HEAD(, peer) followers;
    int64_t *shown; /* by core: the `since` of the command that they were last shown there, or 0 */
    core_word *scratch; /* SCRATCH_SETS sets */

    struct host_room room; /* at the last decision */
};

enum { SCRATCH_SETS = 3 };

#define MANAGER_LOG(manager, ...) ((manager)->host ? (manager)->host->log(__VA_ARGS__) : (void)0)

static inline void manager_wake_by(struct manager *manager, int64_t time)
{
    if (time < manager->next_decision)
        manager->next_decision = time;
}

/* How often a waiter may be passed by younger ones before it is protected from them. */
enum { MOST_PASSES = 8 };

typedef claim_status message_handler(struct manager *manager, struct peer *peer,
                                     struct wire_reader *message);

/* Write one message to a peer, and send it. A refusal carries claim_error(). */
struct wire_buffer *reply_begin(struct manager *manager, enum wire_type type);
void reply_send(struct manager *manager, struct peer *peer);
void reply_refusal(struct manager *manager, struct peer *peer, uint64_t tag, claim_status status,
                   unsigned available);
