/* Starting a team on every host of its claim. */
#pragma once

#include "runtime/place/local_claim.h"
#include "runtime/place/send.h"

/* Take and end the claim's turn (local_claim.h), which host 0 keeps for all hosts. */
claim_status team_take_turn(struct local_claim *local, uint32_t *serial);
void team_end_turn(struct local_claim *local);

/* With the turn. */
claim_status team_run_across_hosts(struct local_claim *local, uint32_t serial,
                                   const struct closure *closure);
