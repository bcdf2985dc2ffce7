/* Values of an expression that cancels, such as log(1 + 1/x^2) at x = 1e9, where doubles give 0.
 *
 * Evaluating twice with more digits would not show that loss, since both may give 0. So each
 * rounded term is moved by some units of its last place instead, and the digits that this changes
 * are lost. */
#pragma once

#include "kronrod.h"
#include "terms.h"

/* The bits that the expression needs there. It is 0 if doubles give about 13 digits, or as many as
 * the rounding of x leaves. `values` has room for each term. */
unsigned precise_bits_needed(const struct term_list *terms, struct probe probe,
                             struct scaled *values);

/* Sets each y[i] from x[i], with the bits that were needed. It is NaN if there cannot be so many,
 * and infinite if an exponent overflows. */
void precise_values(const struct term_list *terms, unsigned bits, const double *x, double *y,
                    size_t count);

/* The limit at x from the side of the double next to it. */
double precise_limit(const struct term_list *terms, double x, double neighbour);
