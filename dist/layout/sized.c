#include "dist/layout/sized.h"

#include "base/error.h"

claim_status sized_read_spec(const claim_array_spec *spec, size_t size, claim_array_spec *out)
{
    return sized_read("claim_array_spec", SPEC_SIZE_0_2, out, sizeof *out, spec, size);
}

claim_status sized_write_info(claim_array_info *to, size_t size, size_t spec_size,
                              const claim_array_info *from)
{
    if (size == sizeof *from && spec_size == sizeof from->spec) {
        *to = *from;
        return CLAIM_OK;
    }
    if (spec_size < SPEC_SIZE_0_2 || size < spec_size ||
        size - spec_size < INFO_SIZE_0_2 - SPEC_SIZE_0_2)
        return FAIL(CLAIM_INVALID, "no claim_array_info has %zu bytes and a spec of %zu", size,
                    spec_size);
    const size_t to_rest = offsetof(claim_array_info, spec) + spec_size;
    const size_t from_rest = offsetof(claim_array_info, spec) + sizeof from->spec;
    sized_write(to, to_rest, from, from_rest);
    sized_write((char *)to + to_rest, size - to_rest, (const char *)from + from_rest,
                sizeof *from - from_rest);
    return CLAIM_OK;
}
