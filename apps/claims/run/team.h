/* Which of a command's threads are a team: those that may spin while they wait for each other. */
#pragma once

#include "os-shim/tree/tree.h"

enum role {
    ROLE_LEFT_OUT, /* it speaks to the manager itself, or a nested `claims run` does so for it */
    ROLE_OTHER,
    ROLE_TEAM, /* while team_count() finds a team */
};

/* Both go by the traits of the last sample. */
enum role team_role(const struct tree_process *process);

struct team_count {
    unsigned team_threads, other_threads;
    bool has_clients, spans_hosts;
};

/* A team has several active threads, unless the command is one rank of several. */
struct team_count team_count(const struct tree *tree, bool is_rank);
