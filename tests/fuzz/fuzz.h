/* What the fuzz targets share. scripts/fuzz links each with libFuzzer, and the tests with replay.c.
 */
#pragma once

#include <claims/types.h>
#include <stdio.h>
#include <stdlib.h>

/* Each target defines it, and aborts if the input shows a fault. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* The input with a NUL after it, for the caller to free. */
char *fuzz_text(const uint8_t *data, size_t size);

/* The path of a file with these bytes, until the next call. */
const char *fuzz_file(const void *data, size_t size);

/* The path of `name` in a folder that is removed at exit. The last two paths stay valid. */
const char *fuzz_path(const char *name);

/* Four cores in two places of a simulated machine, held for the life of the process. */
claim_t fuzz_claim(void);

/* Whether an error says something, on one line, with nothing that a terminal would act on. */
bool is_sentence(const char *text);
