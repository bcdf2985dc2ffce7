/* Moving some families of a store together: all of them, or none. On host 0. */
#pragma once

#include "dist/move/freeze.h"

/* For a store_chooser: move the family to `places`. Its members whose blocks differ there join the
 * batch. */
claim_status family_choose(struct array_store *store, struct array_family *family,
                           const struct place_list *places);

/* For a store_chooser: change only the family's list of places, at the commit. */
claim_status family_set_coming_places(struct array_store *store, struct array_family *family,
                                      const struct place_list *places);

/* Do all that can fail: freeze the chosen arrays, make their new parts, and copy. `choose` gets
 * `places`, and may fill it in. On success the store stays locked until the commit or the abort. */
claim_status families_prepare(struct array_store *store, claim_t claim, store_chooser *choose,
                              struct place_list *places);
void families_commit(struct array_store *store);
void families_abort(struct array_store *store);
