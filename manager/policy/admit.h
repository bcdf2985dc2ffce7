/* Who is granted, in which alternative. Afterwards each movable allocation owns its minimum. */
#pragma once

#include "manager/policy/plan.h"

/* Verdicts and minimums. While `holders_stay`, plain holders keep their cores. */
void admit_screen(struct plan *plan);
void admit_claims(struct plan *plan, bool holders_stay);

/* True if anything had been saved up for waiters. */
bool admit_release_saved(struct plan *plan);
