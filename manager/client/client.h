/* A process's dealings with its manager. The process knows best what it holds: a message only
 * reports a change that has been made here, and a new connection begins by telling everything. So
 * a message that dies with a manager needs no second sending. */
#pragma once

#include "base/error.h"
#include "manager/client/channel.h"
#include "manager/protocol/holding.h"
#include "manager/protocol/shared_page.h"

#include <pthread.h>
#include <sys/queue.h>

struct lease {
    /* For lease_is_settled(). Only calls on this lease write them. */
    struct client *client;
    _Atomic bool *unsettled;
    const claim_constraint *settled_for; /* NULL while there is a reason to ask */
    uint64_t settled_epoch;
    bool settled_if_sticky; /* but not otherwise */

    uint64_t id;
    struct grant grant;
    unsigned *lists; /* the grant's */

    /* Under the client's lock. Outside a change, `before` is where the next grant is read into. */
    LIST_ENTRY(lease) link;
    struct holding now, before;
    bool changing;
    core_word *idle_tiles;
    core_word sets[];
};

/* A request that awaits its answer. The new wants are in each lease's `before`. */
struct call {
    struct lease *const *leases;
    size_t count;
    const struct lease_terms *terms; /* NULL for new leases */
    bool optional;                   /* not worth waiting for a successor */

    LIST_ENTRY(call) link;
    uint64_t tag;
    int64_t since;
    bool done, in_line, knows_of_stop;
    claim_status status;
    char reason[ERROR_CAPACITY];
};

struct client {
    /* Relaxed, both: they only decide whether to take the lock and ask. */
    _Atomic uint64_t epoch; /* rises when this process gives its own leases a reason to ask */
    _Atomic int64_t next_look;

    const struct machine *machine;
    unsigned words;
    struct shared_page *shared_page;
    int shared_page_descriptor;
    struct file_id shared_page_file;

    /* Under the lock. */
    LIST_HEAD(, lease) leases;
    LIST_HEAD(, call) calls;
    core_word slots[LIMIT_CLAIMS / WORD_BITS];
    uint64_t serial;
    struct want_cache wants;
    struct wire_buffer outbox;
    hwloc_cpuset_t cpus, seen_cpus;
    unsigned quota;
    int64_t next_quota_look, next_mend;
    pthread_cond_t answered;

    struct private_manager *private_manager; /* if NULL, the rest applies */
    struct address address;
    struct channel *channel; /* NULL between managers */
    uint64_t greeted_inode;  /* of the shared page that a manager last welcomed */
    bool greeted, watched;
    pthread_t watcher; /* while `watched` */
    bool knocking;     /* the watcher waits for a manager to answer, and will greet it */
    bool accountable;  /* a manager's record may give it cores */
    pthread_cond_t channel_changed;
    struct wire_buffer partings; /* not known to have been sent; see lease_flush() */
    uint64_t parting_serial;
    _Atomic unsigned flushes; /* sends under way without the lock */

    struct client *parents; /* after a fork: what the parent's leases still point to */
};

/* client.c. One lock serves the process. The thread cannot be cancelled while it has it. */
void client_lock(void);
void client_unlock(void);

/* These let go of the lock while they wait. The last ends one of the client's `flushes`. */
void client_wait(pthread_cond_t *condition, int64_t until_ns);
enum reception client_receive(struct channel *channel);
bool client_send(struct client *client, struct channel *channel,
                 const struct wire_buffer *messages);

/* All that follows needs the lock. */
claim_status client_of_process(struct client **out);
bool client_is_inherited(const struct client *client);

/* Look at the cpuset and the quota, and tell the manager if they have changed. At most every
 * 100 ms, also mend the threads' pins. */
void client_look(struct client *client);

/* Write a message that has no answer, and send it. */
struct wire_buffer *client_begin(struct client *client, enum wire_type type);
void client_tell(struct client *client);

/* Lets go of the lock while it waits. On success each lease's `now` is its grant. */
claim_status client_call(struct client *client, struct call *call);

/* For the two links. Both put their messages in the outbox. */
void client_write_greeting(struct client *client);
void client_write_call(struct client *client, const struct call *call);
void client_take_answer(struct client *client, struct wire_reader *message);

/* handover.c. The core has been let go of: if it is promised, offer it to its heir. */
void handover_pass(struct client *client, unsigned core);

/* In the child of a fork, which has none of the threads that would see a core off. */
void handover_forget(unsigned core_count);

/* usage.c. The first starts the thread that reports, if one is needed; the second is for the child
 * of a fork. */
void usage_start(struct client *client);
void usage_forget(void);

/* link_private.c. In both links, a message or call is in the outbox on entry. */
claim_status private_link_open(struct client *client);
void private_link_tell(struct client *client);
claim_status private_link_call(struct client *client, struct call *call);

/* link_socket.c. If no manager listens, the first succeeds and leaves no channel. */
claim_status socket_link_connect(struct client *client);
void socket_link_tell(struct client *client);
claim_status socket_link_call(struct client *client, struct call *call);

/* As client_tell(), but the message may wait for socket_link_flush(). True if it does. */
bool socket_link_defer(struct client *client);

/* Lets go of the lock while it sends. */
void socket_link_flush(struct client *client);
