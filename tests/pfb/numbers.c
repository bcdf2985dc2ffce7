#include "library/base/number.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect_as_printf(double value)
{
    char wanted[NUMBER_BYTES];
    (void)snprintf(wanted, sizeof wanted, "%.15g", value);
    if (strtod(wanted, NULL) != value)
        (void)snprintf(wanted, sizeof wanted, "%.17g", value);
    const struct number_text found = describe_number(value);
    if (strcmp(found.text, wanted) != 0)
        cr_assert_fail("%s came out as %s", wanted, found.text);
}

static void expect_around(double value)
{
    expect_as_printf(value);
    expect_as_printf(nextafter(value, 0));
    expect_as_printf(-nextafter(value, INFINITY));
}

Test(numbers, are_written_as_printf_writes_them, .timeout = 30)
{
    const double special[] = {0, -0.0, INFINITY, NAN, 5e-324, 1.7e308};
    for (size_t i = 0; i < sizeof special / sizeof *special; i++)
        expect_around(special[i]);
    for (int exponent = -60; exponent < 60; exponent++) {
        expect_around(pow(10, exponent));
        expect_around(pow(2, exponent));
    }
    uint64_t seed = 1;
    for (int trial = 0; trial < 10000; trial++) {
        const uint64_t bits = random_below(&seed, UINT64_C(1) << (1 + random_below(&seed, 53)));
        expect_around(ldexp((double)bits, -(int)random_below(&seed, 80)));
        expect_around((double)bits / pow(10, (double)random_below(&seed, 23)));
    }
}
