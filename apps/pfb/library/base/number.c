/* printf() takes a microsecond for a double. The usual magnitudes fit in integers of 128 bits. */
#include "number.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef unsigned __int128 wide;

enum { SHORT_DIGITS = 15, FULL_DIGITS = 17, MANTISSA_BITS = 53 };

/* All that a double holds exactly. */
static const double TENS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

char *put_count(char *out, uint64_t count)
{
    char digits[NUMBER_BYTES], *const end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + count % 10);
    while ((count /= 10) > 0);
    return mempcpy(out, first, (size_t)(end - first));
}

/* mantissa / 2^shift */
struct binary_number {
    uint64_t mantissa;
    int shift;
};

/* The value times 10^places, rounded to even. */
static uint64_t scaled(struct binary_number value, int places)
{
    wide product = value.mantissa;
    for (int i = 0; i < places; i++)
        product *= 5;
    const int shift = value.shift - places;
    const wide odd = product >> shift & 1;
    return (uint64_t)((product + ((wide)1 << (shift - 1)) - 1 + odd) >> shift);
}

/* Writes number / 10^places in the style of %g. */
static char *put_decimal(char *out, uint64_t number, int places)
{
    for (; number % 10 == 0 && places > 0; places--)
        number /= 10;
    char digits[NUMBER_BYTES];
    const int count = (int)(put_count(digits, number) - digits), exponent = count - 1 - places;
    const bool is_tiny = exponent < -4;
    const int whole = is_tiny ? 1 : exponent < 0 ? 0 : exponent + 1;
    out = mempcpy(out, digits, (size_t)whole);
    if (whole == 0)
        out = mempcpy(out, "0.000", (size_t)(1 - exponent));
    else if (whole < count)
        *out++ = '.';
    out = mempcpy(out, digits + whole, (size_t)(count - whole));
    return is_tiny ? put_count(mempcpy(out, "e-0", 3), (uint64_t)-exponent) : out;
}

static char *put_usual(char *out, double size)
{
    int exponent;
    const double fraction = frexp(size, &exponent);
    const struct binary_number value = {(uint64_t)(fraction * 0x1p53), MANTISSA_BITS - exponent};
    /* The guess is right, or one too many. */
    int places = FULL_DIGITS - 1 - (int)floor((exponent - 1) * (M_LN2 / M_LN10));
    uint64_t full = scaled(value, places);
    if (full >= (uint64_t)TENS[FULL_DIGITS])
        full = scaled(value, --places);
    /* Both operands are exact, so the quotient is what reading gives. */
    const int fewer = places - (FULL_DIGITS - SHORT_DIGITS);
    const uint64_t brief = (full + 50) / 100;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): 1 <= fewer <= 22 */
    return (double)brief / TENS[fewer] == size ? put_decimal(out, brief, fewer)
                                               : put_decimal(out, full, places);
}

char *put_number(char *out, double value)
{
    const double size = fabs(value);
    if (size == 0 || (size > 1e-8 && size < 1e14)) {
        if (signbit(value))
            *out++ = '-';
        return size == 0 ? put_count(out, 0) : put_usual(out, size);
    }
    int length = snprintf(out, NUMBER_BYTES, "%.15g", value);
    if (strtod(out, NULL) != value)
        length = snprintf(out, NUMBER_BYTES, "%.17g", value);
    return out + length;
}
