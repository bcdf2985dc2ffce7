#include "dist/io/checksum.h"

#include "base/wide.h"

#include <endian.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum { WORD = sizeof(uint32_t), BLOCK_WORDS = 8, BLOCK = BLOCK_WORDS * WORD, MIX_SHIFT = 15 };

static const uint32_t STEP = 0x9e3779b1;

static inline uint32_t factor(uint32_t word_index)
{
    const uint32_t mixed = (word_index + 1) * STEP;
    return (mixed ^ mixed >> MIX_SHIFT) | 1;
}

static uint64_t sum_bytes(const unsigned char *bytes, size_t size, size_t offset)
{
    uint64_t sum = 0;
    for (size_t at = offset; at < offset + size; at++)
        sum += ((uint64_t)*bytes++ << at % WORD * 8) * factor((uint32_t)(at / WORD));
    return sum;
}

/* The inner loop has a fixed count, so that it is vectorized at -O2. */
static uint64_t sum_blocks(const unsigned char *bytes, size_t blocks, uint32_t first)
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

#if defined(__x86_64__)
/* Each 64-bit lane has two words. Left to itself, GCC spends most of the time on parting them. */
WIDE static uint64_t sum_blocks_wide(const unsigned char *bytes, size_t blocks, uint32_t first)
{
    typedef uint32_t words __attribute__((vector_size(BLOCK)));
    typedef uint64_t lanes __attribute__((vector_size(BLOCK)));
    words mixed = ((words){1, 2, 3, 4, 5, 6, 7, 8} + first) * STEP;
    lanes sums = {0};
    for (; blocks > 0; blocks--, bytes += BLOCK, mixed += BLOCK_WORDS * STEP) {
        const lanes factors = (lanes)((mixed ^ mixed >> MIX_SHIFT) | 1);
        lanes values;
        memcpy(&values, bytes, BLOCK);
        sums += (lanes)_mm256_mul_epu32((__m256i)values, (__m256i)factors) +
                (lanes)_mm256_mul_epu32((__m256i)(values >> 32), (__m256i)(factors >> 32));
    }
    return sums[0] + sums[1] + sums[2] + sums[3];
}
#else
#define sum_blocks_wide sum_blocks
#endif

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
