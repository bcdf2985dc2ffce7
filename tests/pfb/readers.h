/* The library's reader against the plain one, for a property test and for the fuzzer. */
#pragma once

#include "grids.h"

/* Aborts unless both agree on whether this is a PFB, and on its cells. True if it is accepted. */
bool compare_readers(const uint8_t *data, size_t size);

enum { MOST_PIECES = 27 };

/* A file in at most MOST_PIECES, often with patches, a wrong number in a header or no end. */
struct bytes doubtful_pfb(const struct grid *grid, const size_t split[3], uint64_t *seed);
