/* Telling a claim's listeners. The caller owns the claim's change, and holds no lock. */
#pragma once

#include "claims/claim.h"

void announce_order(struct claim *claim);

/* Prepare every listener for the coming places; then adopt those and commit, or abort. */
claim_status announce_change(struct claim *claim);

void announce_left(struct claim *claim, const struct id_list *places);
void announce_retreat(struct claim *claim);
