/* The structs of arrays and views that can grow; see base/sized.h. */
#pragma once

#include "base/sized.h"

#include <claims/view.h>

/* The sizes in programs that were built against 0.2.0, whose calls pass none. */
enum {
    SPEC_SIZE_0_2 = SIZE_THROUGH(claim_array_spec, follow),
    INFO_SIZE_0_2 =
        SIZE_THROUGH(claim_array_info, traffic) - sizeof(claim_array_spec) + SPEC_SIZE_0_2,
    VIEW_INFO_SIZE_0_2 = SIZE_THROUGH(claim_view_info, count),
};

/* Fails if the spec sets a field that this library does not have. */
claim_status sized_read_spec(const claim_array_spec *spec, size_t size, claim_array_spec *out);

/* An info has a spec in its middle, so the fields after that move when the spec grows. */
claim_status sized_write_info(claim_array_info *to, size_t size, size_t spec_size,
                              const claim_array_info *from);
