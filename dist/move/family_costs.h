/* Families whose rows have costs. */
#pragma once

#include "dist/move/store.h"

/* A family moves by choice if that cuts the time of its slowest place to this fraction, or less. */
#define WORTH_MOVING 0.97

/* What the family's next move is to cut by; NULL for even blocks. */
static inline const struct row_costs *family_costs(const struct array_family *family)
{
    return family->stated_costs != NULL ? family->stated_costs : family->cut_by;
}

/* For a family with costs: would a move to `places` gain more than it costs? It would if the family
 * has a place that is not among them. */
claim_status family_move_pays(const struct array_family *family, const struct place_list *places,
                              bool *pays);
