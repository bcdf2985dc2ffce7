/* Which hosts answer. Each but this machine has an ssh session that echoes what it is sent. */
#pragma once

#include "apps/claims/run/words.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum host_state { HOST_UNKNOWN, HOST_ANSWERS, HOST_LOST };

struct watched_host {
    enum host_state state;
    bool is_here;
    pid_t ssh; /* or 0 */
    int socket;
    bool owes_answer;
    int64_t asked_ns;
};

struct host_watch {
    int64_t silence_ns; /* after which a host is lost. It is then tried again as often */
    struct words names;
    struct watched_host *hosts;
};

/* Takes over `names`. What is known of hosts that stay is kept. */
void host_watch_set(struct host_watch *watch, struct words names);

/* Take answers, ask again and give up, as is due. Never waits. */
void host_watch_poll(struct host_watch *watch);

/* Make the state of each host that answered unknown, until it answers anew. */
void host_watch_doubt(struct host_watch *watch);

/* The hosts that are in a state, in the order of the list. */
struct words host_watch_list(const struct host_watch *watch, enum host_state state);
