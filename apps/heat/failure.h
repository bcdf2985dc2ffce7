#pragma once

#include <claims.h>

/* Return @p status with a sentence in claim_error(), as a call of Claims does, so that callers
 * treat all failures alike. */
__attribute__((format(printf, 2, 3))) claim_status failure(claim_status status, const char *format,
                                                           ...);

/* Print a sentence on standard error. Control characters, as in a file's name, become '?'. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
