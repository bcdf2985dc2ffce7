#include "base/sized.h"

#include "base/error.h"

#include <string.h>

void sized_write(void *to, size_t to_size, const void *from, size_t from_size)
{
    const size_t common = to_size < from_size ? to_size : from_size;
    memcpy(to, from, common);
    memset((char *)to + common, 0, to_size - common);
}

claim_status sized_read(const char *type, size_t least_size, void *to, size_t to_size,
                        const void *from, size_t from_size)
{
    if (from_size < least_size)
        return FAIL(CLAIM_INVALID, "no %s has only %zu bytes", type, from_size);
    for (size_t at = to_size; at < from_size; at++)
        if (((const char *)from)[at] != 0)
            return FAIL(CLAIM_INVALID,
                        "the spec sets a field that needs a newer version of Claims");
    sized_write(to, to_size, from, from_size);
    return CLAIM_OK;
}
