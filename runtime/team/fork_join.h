/* Forking and joining the members of a team on one host, along a tree whose root is the caller. */
#pragma once

#include "runtime/place/send.h"
#include "runtime/team/members.h"

/* With the claim's turn: choose this host's members, who keep their cores until team_run() ends.
 * `across` may be NULL. Returns NULL, with the cause, if there is no memory. */
struct team *team_prepare(struct local_claim *local, struct team_roster *across);

claim_status team_run(struct local_claim *local, struct team *team, const struct closure *closure);
