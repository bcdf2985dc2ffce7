#include "apps/integrate/formula.h"

#include <criterion/criterion.h>
#include <math.h>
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
        formula_destroy(formula);
    }
}

Test(formula, refuses_bad_text_and_names_the_cause)
{
    static char long_text[LONGEST_FORMULA + 2];
    memset(long_text, '1', LONGEST_FORMULA + 1);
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
