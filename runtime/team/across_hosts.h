/* Starting a team on every host of its claim. */
#pragma once

#include "runtime/place/local_claim.h"
#include "runtime/place/send.h"

/* The claim's turn, which host 0 keeps. */
claim_status span_take_turn(struct group *group, uint32_t *serial);
void span_end_turn(struct group *group);

/* With the turn. */
claim_status span_run_team(struct group *group, uint32_t serial, const struct closure *closure);
