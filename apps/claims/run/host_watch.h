/* Which hosts answer, and whether the job's ranks on them still run. Each host but this machine has
 * an ssh session with a shell, which is asked now and then. */
#pragma once

#include "apps/claims/run/words.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum host_state { HOST_UNKNOWN, HOST_ANSWERS, HOST_LOST };

struct watched_host {
    enum host_state state;
    bool is_here, is_listed, is_in_job;
    pid_t ssh; /* or 0 */
    int socket;
    bool owes_answer;
    int64_t asked_ns;
    pid_t rank; /* or 0 */
    enum { RANK_UNSEEN, RANK_RUNS, RANK_ENDED } rank_state;
};

struct host_watch {
    int64_t silence_ns; /* after which a host is lost. It is then tried again as often */
    bool only_ranks;    /* so a host is called once, quietly, when its rank is known */
    const char *mark;   /* a word that the environment of each rank has, and no shell acts on */
    struct words names;
    struct watched_host *hosts;
};

/* What is known of hosts that stay is kept. Those of the job stay even if they are not listed. */
void host_watch_set(struct host_watch *watch, const struct words *listed);
void host_watch_end(struct host_watch *watch);

/* Take answers, ask again and give up, as is due. Never waits. */
void host_watch_poll(struct host_watch *watch);

/* Forget the job, and make the state of each host that answered unknown until it answers anew. */
void host_watch_doubt(struct host_watch *watch);

/* Ask after this process there, from now on. */
void host_watch_follow(struct host_watch *watch, const char *name, pid_t rank);

/* Whether the host has yet to say if it has the process that is followed. */
bool host_watch_is_seeking(const struct watched_host *host);

/* Send a signal to that process. False unless it was running at the host's last answer. */
bool host_watch_signal(const struct watched_host *host, int number);

/* Of a host that is watched. */
struct watched_host *host_watch_find(const struct host_watch *watch, const char *name);

/* The listed hosts that are in a state, in the order of the list. */
struct words host_watch_list(const struct host_watch *watch, enum host_state state);
