/* The header of a .npy file: a preamble, then a Python dictionary as text. Pure. */
#pragma once

#include <claims/array.h>

enum {
    NPY_PREAMBLE = 12,          /* at most: magic, version, and the length of the text */
    NPY_HEADER_WRITTEN = 256,   /* enough for any header of ours */
    NPY_HEADER_LIMIT = 1 << 20, /* NumPy itself stops at 10,000 */
};

struct npy_header {
    claim_type type;
    size_t element_size;
    unsigned dims;
    size_t shape[CLAIM_MAX_DIMS];
    bool column_major;
    size_t swap; /* if the byte order is not ours, the size of the numbers to reverse; else 0 */
};

/* Where the text lies, from the first `size` bytes of a file. The elements start at its end. */
claim_status npy_find_text(const unsigned char *start, size_t size, size_t *begin, size_t *end);

/* `text` ends with a NUL. */
claim_status npy_parse(const char *text, struct npy_header *out);

/* The whole header of an array, in our byte order. Returns its length. */
size_t npy_format(const claim_array_info *info, char out[NPY_HEADER_WRITTEN]);

/* Reverse the bytes of each number of `width` bytes, which is a header's `swap`. */
void npy_swap(void *bytes, size_t size, size_t width);

/* How many of `count` elements to read or write at a time: about 2 MiB of them. */
static inline size_t npy_batch(size_t count, size_t element_size)
{
    const size_t batch = ((size_t)2 << 20) / element_size + 1;
    return count < batch ? count : batch;
}
