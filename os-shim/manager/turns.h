/* Taking turns. An OpenMP program that cannot change its team's size gains nothing from an even
 * share. So such programs wait in line for all the cores that they can get from each other, and
 * each goes back in line when it has had them for a while. */
#pragma once

#include "os-shim/manager/question.h"

/* `demand`, with the minimum raised to the cores that are free or will be at the end of a turn. */
struct demand turns_raise(const struct ledger *ledger, const struct holder *holder,
                          const struct demand *demand);

/* For a raised request that cannot be met now: whether that may change when rivals give way. */
bool turns_are_ahead(const struct ledger *ledger, const struct request *request);

/* After a decision: tell those that take turns who else there is. */
void turns_post(const struct ledger *ledger, const struct question *decision);
