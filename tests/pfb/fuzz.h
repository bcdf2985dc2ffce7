#pragma once

#include <stddef.h>
#include <stdint.h>

/* Aborts unless the reader and a plain one agree on whether this is a PFB, and on its cells. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
