/* An expression in x that any number of threads can evaluate. */
#pragma once

#include "kronrod.h"
#include "spelling.h"

struct formula;

/* Returns NULL with the cause in `message`. */
struct formula *formula_create(const char *text, char message[MESSAGE_SIZE]);
void formula_destroy(struct formula *formula);

/* Text from which another process can create the same formula. */
const char *formula_text(const struct formula *formula);

/* The formula for use on the calling thread only. Its context is NULL if memory ran out. */
struct integrand formula_here(struct formula *formula);

/* Evaluate an expression without x. It may be infinite, but not NaN. */
bool formula_constant(const char *text, double *value, char message[MESSAGE_SIZE]);
