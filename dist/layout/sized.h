/* Public structs that the caller allocates, and that may be larger or smaller than the library's.
 *
 * Such a struct grows only at its end, beyond its old size, and a new field means nothing when it
 * is zero. The headers pass each call the size that the program was compiled with. */
#pragma once

#include <claims/view.h>

#define SIZE_THROUGH(type, field)                                                                  \
    ((offsetof(type, field) + sizeof(((type *)0)->field) + _Alignof(type) - 1) / _Alignof(type) *  \
     _Alignof(type))

/* The sizes in programs that were built against 0.2.0, whose calls pass none. */
enum {
    SPEC_SIZE_0_2 = SIZE_THROUGH(claim_array_spec, follow),
    INFO_SIZE_0_2 =
        SIZE_THROUGH(claim_array_info, traffic) - sizeof(claim_array_spec) + SPEC_SIZE_0_2,
    VIEW_INFO_SIZE_0_2 = SIZE_THROUGH(claim_view_info, count),
};

/* Fails if the spec sets a field that this library does not have. */
claim_status sized_read_spec(const claim_array_spec *spec, size_t size, claim_array_spec *out);

/* Fill `to` with as much of `from` as fits, and then with zeroes. */
void sized_write(void *to, size_t to_size, const void *from, size_t from_size);

/* An info has a spec in its middle, so the fields after that move when the spec grows. */
claim_status sized_write_info(claim_array_info *to, size_t size, size_t spec_size,
                              const claim_array_info *from);
