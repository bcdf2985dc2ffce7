/* The words, numbers and signs of a constraint's text. Nothing here depends on the locale. */
#pragma once

#include <claims/types.h>

/* Between calls `at` is never on a blank. After a failure it is on the fault. */
struct scanner {
    const char *text, *at;
};

/* A list of these ends with a NULL name. */
struct named {
    const char *name;
    uint64_t value;
};

struct scanner scanner_start(const char *text);

/* These pass over what they look for, if it comes next. Words match whole, in any case. */
bool scan_sign(struct scanner *scanner, const char *sign);
bool scan_word(struct scanner *scanner, const char *word);
bool scan_name(struct scanner *scanner, const struct named *names, uint64_t *value);

/* A whole number below CLAIM_ALL. `what` names it, as in "expected a number of cores". */
claim_status scan_count(struct scanner *scanner, const char *what, unsigned *out);

/* A decimal number times one of `units`, or times the first if none is written. */
claim_status scan_quantity(struct scanner *scanner, const struct named *units, const char *what,
                           uint64_t *out);

/* Fails with "expected `what` but found ...". */
claim_status scanner_expected(const struct scanner *scanner, const char *what);

/* Adds the position to claim_error(). */
void scanner_locate_error(const struct scanner *scanner);
