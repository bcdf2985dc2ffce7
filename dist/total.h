/* Exact sums. */
#pragma once

#include <claims/part.h>

void total_merge(claim_total *total, const claim_total *other);
