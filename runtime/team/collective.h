/* Barriers and all-reduces, for the rest of this folder. */
#pragma once

#include "runtime/team/members.h"

/* The member's closure has returned: those who wait to meet it must find out. */
void collective_member_ends(struct team_member *member);
