/* Text, as the outlines of its glyphs. */
#pragma once

#include "toolpath.h"

#include <claims.h>

enum { LETTERING_MAX_CHARACTERS = 2000 };

/* Lay out UTF-8 text in letters of one size, in the middle of a plate that fits it.
 * Fails with CLAIM_INVALID if a character cannot be drawn, or there is nothing to draw. */
claim_status lettering_trace(const char *text, struct toolpath *out);

void lettering_free(struct toolpath *path);
