/* Making a claim's places and seats match a grant. An invade is a change from nothing, and a
 * retreat one to nothing. The caller owns the claim's change, and holds no lock. */
#pragma once

#include "claims/claim.h"

/* Add the grant's new places and cores beside the old ones, and fill in the change. On failure the
 * claim is as it was. */
claim_status resize_admit(struct claim *claim, const claim_constraint *want);

/* Whether the coming places, or their sizes, differ from the present ones. */
bool resize_changes_roll(const struct claim *claim);

/* Under the lock: make the coming places the present ones. */
void resize_adopt_roll(struct claim *claim);

/* Keep only what was granted, or only what there was before. The places that go are closed and
 * drained, and no team is running. On return nothing runs on the cores that go. */
void resize_keep_new(struct claim *claim);
void resize_keep_old(struct claim *claim);

/* Tell the listeners that these places have left, and destroy them. */
void resize_dismiss(struct claim *claim, struct place_list *gone);

/* Give up every seat and place. */
void resize_to_nothing(struct claim *claim);
