/* A checksum that adds up: that of a file is the sum of those of its pieces, however it is cut, so
 * places can each do their own. It is the sum of the file's 32-bit words, each times an odd factor
 * that depends on its position. Damage within one word always shows. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Of `size` bytes that lie at `offset` in the file. */
uint64_t checksum_of(const void *bytes, size_t size, size_t offset);
