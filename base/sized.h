/* Public structs that the caller allocates, and that may be larger or smaller than the library's.
 *
 * Such a struct grows only at its end, beyond its old size, and a new field means nothing when it
 * is zero. The headers pass each call the size that the program was compiled with. */
#pragma once

#include <claims/types.h>

/* The size that `type` had when `field` was its last. */
#define SIZE_THROUGH(type, field)                                                                  \
    ((offsetof(type, field) + sizeof(((type *)0)->field) + _Alignof(type) - 1) / _Alignof(type) *  \
     _Alignof(type))

/* Fill `to` with as much of `from` as fits, and then with zeroes. */
void sized_write(void *to, size_t to_size, const void *from, size_t from_size);

/* The same for a struct that the program passes in. Fails if it is smaller than any version of it
 * has been, or sets a field that this library does not have. */
claim_status sized_read(const char *type, size_t least_size, void *to, size_t to_size,
                        const void *from, size_t from_size);
