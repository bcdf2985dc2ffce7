#include "apps/integrate/formula.h"
#include "apps/integrate/bounds.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TestSuite(formula, .timeout = 10);

Test(formula, reads_text_as_people_type_it)
{
    const struct {
        const char *text;
        double at_three;
    } cases[] = {
        {"x**2", 9},
        {"-X^2", -9},
        {"2^x^2", 512},
        {"-(x)^2 + 2^-(x-2)^2 + (x-1)^2^3 + (x+1)^2.5 + (x-2)^20 + abs(x)²", 289.5},
        {"SIN (Pi/2) * X", 3},
        {"1 \u2212 x", -2},
        {"2×x÷4", 1.5},
        {"x² + x⁻¹", 9 + 1.0 / 3},
        {"√(x+1)·π", 2 * M_PI},
        {"_pi", M_PI},
        {"log(e)", 1},
        {"1E+2*[x-1]", 200},
        {"\ufeff x\u00a0+\t1\r\n", 4},
        {"x >= 3 ? max(1,5) : 0", 5},
        {"2x + 3x² - 2 x", 27},
        {"2π", 2 * M_PI},
        {"(x+1)(x-1)x(x-2)", 24},
        {"1e1x + 2e^0 + 2exp(0)", 34},
        {"log2(2)log10(10)sech(0)fabs(-x)", 3},
        {"6/(2x) - 2x/3", -1},
        {"(1<x)*(x<4) + (1<x && x<=4 ? x>2 : x<2)", 2},
        {"0.5&&0.5", 1},
        {"0 || 0.25 || 0", 1},
        {"1e10 && -inf && (2^32 || 0)", 1},
        {"max(0.5 && 1-1, 0) + (0.1 && 2pi ? 5 : 7) + (x ? 0.5 : 0 || 0)", 5.5},
        {"asinh(-1e9*x)", asinh(-3e9)},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char message[MESSAGE_SIZE];
        struct formula *formula = formula_create(cases[i].text, message);
        cr_assert_not_null(formula, "%s: %s", cases[i].text, message);
        const struct integrand f = formula_here(formula);
        cr_expect_eq(f.at(3, f.context), cases[i].at_three, "%s", cases[i].text);
        cr_expect_eq(f.scaled_at(3, f.context), cases[i].at_three, "%s", cases[i].text);
        formula_destroy(formula);
    }
}

Test(formula, refuses_bad_text_and_names_the_cause)
{
    static char long_text[LONGEST_FORMULA + 2];
    memset(long_text, '1', LONGEST_FORMULA + 1);
    static char long_name[LONGEST_FORMULA] = "x+";
    memset(long_name + 2, 'y', sizeof long_name - 3);
    const char *const cases[][2] = {
        {"1,5*x", "comma"},
        {"1/2x", "two readings"},
        {"e^-2x", "two readings"},
        {"1/(x+1)(x-1)", "two readings"},
        {"sin²(x)", "functions need brackets"},
        {"x²2", "operator missing"},
        {"2e-x", "\"2e\""},
        {"0<x<1", "chain"},
        {"0 <= (x) - 1 <= 1 ? 1 : 0", "chain"},
        {"x))(", "parenthes"},
        {"y+1", "\"y\""},
        {"sin(x", "parenthes"},
        {"x=2", "'=' at position 2"},
        {"π\033[2J", "position 2"},
        {"", "empty"},
        {"x+", "end of"},
        {long_text, "longer than"},
        {long_name, "at position 2"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char message[MESSAGE_SIZE];
        cr_expect_null(formula_create(cases[i][0], message), "case %zu", i);
        cr_expect_not_null(strstr(message, cases[i][1]), "case %zu: %s", i, message);
        cr_expect_null(strchr(message, '\033'));
    }
}

Test(formula, a_constant_has_no_variable_and_is_a_number)
{
    char message[MESSAGE_SIZE];
    double value = 0;
    cr_expect(formula_constant("\u2212∞", &value, message) && value == -INFINITY);
    cr_expect(formula_constant("+Infinity", &value, message) && value == INFINITY);
    cr_expect(formula_constant("-oo", &value, message) && value == -INFINITY);
    cr_expect_not(formula_constant("x", &value, message));
    cr_expect_not(formula_constant("inf-inf", &value, message));
}

static void write_random_expression(FILE *out, unsigned depth, uint64_t *seed)
{
    static const char *const leaves[] = {"x", "x", "x", "2", "0.3", "pi", "3"};
    /* Each # is another expression. Most have no brackets, so that precedence matters. */
    static const char *const forms[] = {
        "#+#",      "#-#",      "#*#",       "#/#",        "(#)^#",
        "(-#)",     "(#)^-2*#", "(#)^3",     "(-(#)^2)",   "2^(#)^(2)",
        "(#<#)",    "(#>=#)",   "(#>1?#:#)", "min(#,#,#)", "max(#,#)",
        "avg(#,#)", "2^(#)",    "pow(#,#)",  "atan2(#,#)", "(#<1&&#>0||#>2)",
    };
    size_t function_count = 0;
    while (functions[function_count].name != NULL)
        function_count++;
    if (depth == 0) {
        (void)fputs(leaves[random_below(seed, sizeof leaves / sizeof *leaves)], out);
        return;
    }
    const char *form = forms[random_below(seed, sizeof forms / sizeof *forms)];
    if (random_below(seed, 2) == 0) {
        (void)fputs(functions[random_below(seed, function_count)].name, out);
        form = "(#)";
    }
    for (; *form != '\0'; form++)
        if (*form == '#')
            write_random_expression(out, (unsigned)random_below(seed, depth), seed);
        else
            (void)fputc(*form, out);
}

/* Whether no term is at a pole, undefined or too large for rounding to be told from a fault. */
static bool is_ordinary(const struct scaled *values, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (values[i].exponent != 0 || !(fabs(values[i].digits) < 1e4))
            return false;
    return true;
}

Test(formula, its_terms_agree_with_muparser_and_mpfr_and_stay_within_their_bounds)
{
    uint64_t seed = 1;
    unsigned compared = 0;
    for (int trial = 0; trial < 1500; trial++) {
        char text[4096] = "", message[MESSAGE_SIZE];
        FILE *out = fmemopen(text, sizeof text, "w");
        write_random_expression(out, 3, &seed);
        (void)fclose(out);
        struct formula *formula = formula_create(text, message);
        cr_assert_not_null(formula, "%s: %s", text, message);
        struct term_list terms = {0};
        cr_assert_null(terms_parse(formula_text(formula), &terms));
        struct scaled values[terms.count];
        struct term_bounds bounds[terms.count];
        const double low = (double)random_below(&seed, 1000) / 143 - 3.01;
        const double width = ldexp(2.9, -(int)random_below(&seed, 6));
        bound_hidden(&terms, low, low + width, width, bounds, values);
        const struct term_bounds *whole = &bounds[terms.count - 1];
        const struct integrand f = formula_here(formula);
        for (int point = 0; point < 20; point++) {
            const double x = low + width * (point + 0.5) / 20;
            const double y = terms_at(&terms, x, values), slack = 1e-9 * (1 + fabs(y));
            if (!is_ordinary(values, terms.count))
                continue;
            compared++;
            double precise = y;
            if (point == 0)
                f.precise_at(128, &x, &precise, 1, f.context);
            if (!(fabs(y - precise) <= slack))
                cr_expect_fail("%s at %g: %g, and %g by MPFR", text, x, y, precise);
            if (!(fabs(y - f.at(x, f.context)) <= slack) || y < unscaled(whole->low) - slack ||
                y > unscaled(whole->high) + slack) {
                cr_expect_fail("%s at %g: %g and %g, in [%g, %g]", text, x, y, f.at(x, f.context),
                               unscaled(whole->low), unscaled(whole->high));
                break;
            }
        }
        free(terms.list);
        formula_destroy(formula);
    }
    cr_expect_gt(compared, 15000);
}
