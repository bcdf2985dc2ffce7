/* Forking and joining the members of a team on one host, along a tree whose root is the caller. */
#pragma once

#include "runtime/place/send.h"
#include "runtime/team/members.h"

/* Run the members of this host, with the claim's turn. `across` may be NULL. */
claim_status team_run_here(struct local_claim *local, const struct closure *closure,
                           struct team_hosts *across);
