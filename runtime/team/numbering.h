/* Agreeing with the other hosts on how many members each place has. */
#pragma once

#include "runtime/team/members.h"

/* For the root, before the members start: bring the roster's sizes and ranks up to date. */
claim_status team_renumber(struct team *team);
