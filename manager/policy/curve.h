/* A demand's speed-up curve. */
#pragma once

#include "constraints/normal_form.h"

/* The speed-up in percent. The demand must have a curve, which is flat past its end. */
int64_t curve_percent(const struct demand *demand, unsigned cores);

/* Whether each core from `from` to `to` adds no more than the one before. */
bool curve_is_concave(const struct demand *demand, unsigned from, unsigned to);
