#include "dist/io/checksum.h"

#include "base/wide.h"

#include <endian.h>
#include <string.h>

enum { WORD = sizeof(uint32_t), BLOCK_WORDS = 64, BLOCK = BLOCK_WORDS * WORD };

static inline uint32_t factor(uint32_t word_index)
{
    const uint32_t mixed = (word_index + 1) * UINT32_C(0x9e3779b1);
    return (mixed ^ mixed >> 15) | 1;
}

static uint64_t sum_bytes(const unsigned char *bytes, size_t size, size_t offset)
{
    uint64_t sum = 0;
    for (size_t at = offset; at < offset + size; at++)
        sum += ((uint64_t)*bytes++ << at % WORD * 8) * factor((uint32_t)(at / WORD));
    return sum;
}

/* The inner loop has a fixed count, so that it is vectorized at -O2. */
__attribute__((always_inline)) static inline uint64_t sum_blocks(const unsigned char *bytes,
                                                                 size_t blocks, uint32_t first)
{
    uint64_t sum = 0;
    for (; blocks > 0; blocks--, bytes += BLOCK, first += BLOCK_WORDS) {
        for (uint32_t i = 0; i < BLOCK_WORDS; i++) {
            uint32_t word;
            memcpy(&word, bytes + (size_t)i * WORD, WORD);
            sum += (uint64_t)le32toh(word) * factor(first + i);
        }
    }
    return sum;
}

WIDE static uint64_t sum_blocks_wide(const unsigned char *bytes, size_t blocks, uint32_t first)
{
    return sum_blocks(bytes, blocks, first);
}

uint64_t checksum_of(const void *bytes, size_t size, size_t offset)
{
    const unsigned char *start = bytes;
    const size_t head = -offset % WORD < size ? -offset % WORD : size;
    const size_t blocks = (size - head) / BLOCK;
    const size_t tail = head + blocks * BLOCK;
    const uint32_t first = (uint32_t)((offset + head) / WORD);
    return sum_bytes(start, head, offset) +
           (HAS_WIDE ? sum_blocks_wide(start + head, blocks, first)
                     : sum_blocks(start + head, blocks, first)) +
           sum_bytes(start + tail, size - tail, offset + tail);
}
