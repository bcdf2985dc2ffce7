/* The message behind claim_error(). */
#pragma once

#include <claims/types.h>

enum { ERROR_CAPACITY = 512 };

/* Record why a call failed: one sentence, lower case, no full stop. Arguments may point into
 * claim_error(), so a caller can add context to a cause. */
void error_record(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Keep the message while this thread does work for others, whose failures must not replace it. */
void error_save(char saved[static ERROR_CAPACITY]);
void error_restore(const char *saved);

/* As in `return FAIL(CLAIM_BUSY, "...")`. A macro, so that analysers see the status. */
#define FAIL(status, ...) (error_record(__VA_ARGS__), (claim_status)(status))

#define FAIL_NO_MEMORY(what) FAIL(CLAIM_NO_MEMORY, "there is no memory for %s", (what))
