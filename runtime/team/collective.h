/* Barriers and all-reduces, for the rest of the library. */
#pragma once

#include "base/element.h"
#include "runtime/team/mail.h"

/* As claim_all_reduce(), for a call that has begun and sends no other letters. The elements may be
 * of any size, with an alignment of up to 8. */
claim_status call_all_reduce(const struct team_call *call, void *values, size_t count, size_t size,
                             element_combiner *combine);

/* The member's closure has returned: those who wait to meet it must find out. */
void collective_member_ends(struct team_member *member);
