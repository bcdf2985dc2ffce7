#pragma once

#include "tests/runtime/fixture.h"

#include <criterion/criterion.h>

#define EXPECT_STATUS(call, expected) expect_status((call), (expected), __LINE__)
#define OK(call) EXPECT_STATUS(call, CLAIM_OK)

static inline void expect_status(claim_status status, claim_status expected, int line)
{
    cr_assert_eq(status, expected, "line %d: %s: %s", line, claim_status_name(status),
                 claim_error());
}
