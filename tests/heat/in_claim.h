#pragma once

#include "tests/support/support.h"

#include <criterion/criterion.h>

#define OK(call) cr_assert_eq((call), CLAIM_OK, "%s", claim_error())

static inline void in_claim(claim_fn *body)
{
    claim_constraint *one = claim_pe_quantity(1, 1);
    claim_t claim;
    OK(claim_invade(one, &claim));
    OK(claim_infect(claim, body, NULL, 0));
    OK(claim_retreat(claim));
    claim_constraint_free(one);
}

/* A test whose body runs in a claim of one core, on `machine`. */
#define TestInClaim(suite, name, machine)                                                          \
    static void name##_body(void *unused);                                                         \
    Test(suite, name, .init = (machine), .timeout = 60)                                            \
    {                                                                                              \
        in_claim(name##_body);                                                                     \
    }                                                                                              \
    static void name##_body(__attribute__((unused)) void *unused)
