/* What a process knows of its leases and its manager, and the one lock that guards it. */
#pragma once

#include "base/error.h"
#include "manager/client/channel.h"
#include "manager/protocol/holding.h"
#include "manager/protocol/job_part.h"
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
    bool has_released; /* cores, and has yet to announce that */
    struct job_part part;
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
    bool done, in_line;
    bool cancelled; /* this manager has been told */
    claim_status status;
    unsigned available; /* if refused */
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
    pthread_t watcher;    /* while `watched` */
    bool probing;         /* the watcher waits for a manager to answer, and will greet it */
    bool may_be_recorded; /* a manager's record may give it cores */
    pthread_cond_t channel_changed;
    _Atomic unsigned flushes; /* sends under way without the lock */

    struct client *parents; /* after a fork: what the parent's leases still point to */
};

/* One lock serves the process. The thread cannot be cancelled while it has it. */
void client_lock(void);
void client_unlock(void);

/* These let go of the lock while they wait. The last ends one of the client's `flushes`. */
void client_wait(pthread_cond_t *condition, int64_t until_ns);
enum reception client_receive(struct channel *channel);
bool client_send(struct client *client, struct channel *channel,
                 const struct wire_buffer *messages);

/* Under the lock: name the function that drops the parent's client in the child of a fork. */
void client_on_fork(void (*in_child)(void));

/* A detached thread that takes no signals. Returns 0 or an error number. */
int client_start_thread(struct client *client, void *(*run)(void *), pthread_t *thread);
