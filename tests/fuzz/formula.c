/* A formula is refused with a cause, or means the same to muparser, to the list of terms, and to a
 * process that gets its text. */
#include "fuzz.h"

#include "apps/integrate/formula.h"
#include "apps/integrate/terms.h"

#include <math.h>
#include <string.h>

static const double POINTS[] = {0.3718281, 1.6931472, -0.5772157, -2.1415927};

static bool are_close(double a, double b)
{
    return fabs(a - b) <= 1e-6 * (1 + fabs(a));
}

/* muparser reorders sums and products. So the two need agree only where no term is very large or
 * small, and rounding cannot tip a comparison or a step. */
static bool is_ordinary(const struct term_list *terms, const struct scaled *values)
{
    for (unsigned i = 0; i < terms->count; i++) {
        const struct term *term = &terms->list[i];
        const double size = fabs(unscaled(values[i])), a = unscaled(values[term->operands[0]]);
        const bool compares = term->kind >= TERM_LESS && term->kind <= TERM_EQUAL;
        const bool steps = term->kind == TERM_CALL && term->function->shape == SHAPE_STEPS;
        const bool is_sum = term->kind == TERM_ADD || term->kind == TERM_SUBTRACT;
        if (values[i].exponent != 0 || !(size < 1e2) || (size < 1e-2 && (size > 0 || is_sum)) ||
            (compares && are_close(a, unscaled(values[term->operands[1]]))) ||
            (steps && are_close(2 * a, rint(2 * a))))
            return false;
    }
    return true;
}

static void check_values(struct formula *formula, struct formula *copy)
{
    struct term_list terms = {0};
    REQUIRE(terms_parse(formula_text(formula), &terms) == NULL);
    struct scaled *values = calloc(terms.count, sizeof *values);
    const struct integrand f = formula_here(formula), g = formula_here(copy);
    REQUIRE(values != NULL && f.context != NULL && g.context != NULL);
    for (size_t i = 0; i < sizeof POINTS / sizeof *POINTS; i++) {
        const double x = POINTS[i], y = f.at(x, f.context), other = g.at(x, g.context);
        REQUIRE(y == other || (isnan(y) && isnan(other)));
        const double of_terms = terms_at(&terms, x, values);
        REQUIRE(are_close(of_terms, y) || !is_ordinary(&terms, values));
    }
    free(values);
    free(terms.list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size), message[MESSAGE_SIZE];
    struct formula *formula = formula_create(text, message);
    if (formula != NULL) {
        struct formula *copy = formula_create(formula_text(formula), message);
        REQUIRE(copy != NULL);
        check_values(formula, copy);
        formula_destroy(copy);
        formula_destroy(formula);
    } else {
        REQUIRE(is_sentence(message) && strstr(message, "out of memory") != message);
    }
    free(text);
    return 0;
}
