/* An expression as a list of terms, which muparser does not reveal. Operands come before the term
 * that uses them, and the last term is the whole. */
#pragma once

#include "functions.h"

/* In the order of their number of operands. */
enum term_kind {
    TERM_NUMBER,
    TERM_X,
    TERM_CALL,
    TERM_NEGATE,
    TERM_ADD,
    TERM_SUBTRACT,
    TERM_MULTIPLY,
    TERM_DIVIDE,
    TERM_POWER,
    TERM_MIN,
    TERM_MAX,
    TERM_LESS,
    TERM_AT_MOST,
    TERM_EQUAL,
    TERM_CHOOSE, /* condition ? a : b */
};

struct term {
    enum term_kind kind; /* TERM_NUMBER also if it does not depend on x */
    unsigned operands[3];
    struct scaled number;
    const struct math_function *function;
    enum term_kind written; /* its kind in the text */
    const char *digits;     /* of a number in the text */
};

struct term_list {
    struct term *list; /* yours to free, also after a failure */
    unsigned count, capacity;
    bool has_far_constant; /* one that no double can hold, such as exp(1000) */
};

/* Returns why that failed, or NULL. The terms point into the text, and mean something only if
 * muparser accepts it. */
const char *terms_parse(const char *text, struct term_list *terms);

/* The term as one of `kind`, which is not TERM_X, from the `values` of those before it. */
struct scaled term_value(const struct term *term, enum term_kind kind, const struct scaled *values);

/* The value at `x`, with no overflow or underflow on the way. `values` has room for each term. */
double terms_at(const struct term_list *terms, double x, struct scaled *values);
