#include "apps/integrate/integrate.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>

static void six_cores(void)
{
    simulate_tiles(3, 2);
}

TestSuite(quadrature, .init = six_cores, .timeout = 60);

static const struct integral_problem usual = {
    .tolerance = DEFAULT_TOLERANCE, .max_evaluations = 1000000, .max_cores = CLAIM_ALL};

static struct integral_result solve(const char *text, double from, double to,
                                    struct integral_problem problem)
{
    char message[MESSAGE_SIZE];
    problem.formula = formula_create(text, message);
    cr_assert_not_null(problem.formula, "%s: %s", text, message);
    problem.from = from;
    problem.to = to;
    const struct integral_result result = integrate(&problem);
    formula_destroy(problem.formula);
    cr_assert_neq(result.outcome, FAILED, "%s", claim_error());
    return result;
}

static void expect_value(const char *text, double from, double to, double exact)
{
    const struct integral_result result = solve(text, from, to, usual);
    cr_expect_eq(result.outcome, REACHED, "%s: outcome %d", text, result.outcome);
    cr_expect_leq(fabs(result.value - exact), result.error + 1e-15 * fabs(exact),
                  "%s is %.17g, not %.17g within %g", text, exact, result.value, result.error);
    cr_expect_leq(result.error, DEFAULT_TOLERANCE * fmax(fabs(exact), 1), "%s", text);
}

static double beta(double a, double b)
{
    return tgamma(a) * tgamma(b) / tgamma(a + b);
}

Test(quadrature, smooth_peaked_and_oscillating)
{
    expect_value("x^2", 0, 1, 1.0 / 3);
    expect_value("x^2", 1, 0, -1.0 / 3);
    expect_value("1/x", 0, 0, 0);
    expect_value("0", 0, 1, 0);
    expect_value("sin(x)", 0, 2 * M_PI, 0);
    expect_value("1e-200*x", 0, 1, 5e-201);
    expect_value("x", 1, 1 + 0x1p-50, 0x1p-50);
    expect_value("sin(1e4*x)", 0, 1, (1 - cos(1e4)) / 1e4);
    expect_value("exp(-1e8*(x-0.3)^2)", 0, 1, sqrt(M_PI) / 1e4);
    expect_value("x*exp(-x)", 0, 1e12, 1);
    expect_value("exp(-x^2)", -1e308, 1e308, sqrt(M_PI));
}

Test(quadrature, singular_at_either_end)
{
    expect_value("x^-0.99", 0, 1, 100);
    expect_value("(1-x)^-0.9", 0, 1, 10);
    expect_value("(x-1000.1)^-0.9", 1000.1, 1001.1, 10);
    expect_value("(1-x^2)^-0.9", -1, 1, beta(0.5, 0.1));
    expect_value("log(1-x)*(1-x)^-0.9", 0, 1, -100);
    expect_value("sqrt(tan(x))", 0, M_PI_2, M_PI / sqrt(2));
    expect_value("log(1-cos(x))", 0, M_PI, -M_PI * log(2));
}

Test(quadrature, is_not_fooled_by_a_singularity_just_outside)
{
    expect_value("1/sqrt(x+1e-12)", 0, 1, 2 * (sqrt(1 + 1e-12) - 1e-6));
    expect_value("1/sqrt(1-x+2^-30)", 0, 1, 2 * (sqrt(1 + 0x1p-30) - 0x1p-15));
}

Test(quadrature, spans_all_exponents_of_a_double)
{
    expect_value("1/x", 1e-300, 1e300, 600 * M_LN10);
    expect_value("1/x", -1e-307, -1e308, 615 * M_LN10);
    expect_value("1/(x+1e-300)", 0, 1, 300 * M_LN10);
    expect_value("1/(1e-295+abs(x))", -1, 1, 590 * M_LN10);
    expect_value("1/(x*log(x))", 1e-300, 0.1, -log(300));
    expect_value("x^-0.999", 1e-300, 1, 1000 * (1 - pow(10, -0.3)));
    expect_value("x>0 ? x^-0.99 : 0", 0, 1, 100);
}

Test(quadrature, jumps_holes_and_singularities_inside)
{
    expect_value("floor(x)", 0, 30.5, 450);
    expect_value("(x-0.5)/(x-0.5)", 0, 1, 1);
    expect_value("abs(x-0.3)^-0.9", 0, 1, 10 * (pow(0.3, 0.1) + pow(0.7, 0.1)));
    expect_value("abs(sin(x))^-0.5", 0, 3 * M_PI, 3 * beta(0.25, 0.5));
}

Test(quadrature, locates_a_tall_jump_to_one_double)
{
    expect_value("(abs(x-0.7)<1e-5)/2e-5", 0, 1, 1);
    expect_value("(abs(x-0.123456)<1e-6)/2e-6", 0, 1, 1);
    expect_value("x>1000 && x<1000.001 ? 1000 : 0", 0, 1e4, 1);
    expect_value("x>0.75 ? (x-0.75)^-0.5 : 1", 0, 1.1, 0.75 + 2 * sqrt(0.35));
    expect_value("x-floor(x)", 1e5, 1e5 + 1, 0.5);
}

Test(quadrature, a_jump_exactly_at_an_end_adds_no_error)
{
    expect_value("floor(x)", 0, 1, 0);
    expect_value("x*floor(x)", 0, 1, 0);
    expect_value("x<=1", 1, 2, 0);
    expect_value("x>=0", -1, 0, 0);
    expect_value("x>1e7", 1e7, 1e7 + 1, 1);
    expect_value("x>1e7+0.25", 1e7, 1e7 + 1, 0.75);
    expect_value("x-floor(x)", 1e7, 1e7 + 1, 0.5);
}

Test(quadrature, a_pole_at_a_rounded_end_counts_whole)
{
    expect_value("abs(x^2-2)^-0.5", 0, sqrt(2), M_PI_2);
    expect_value("(x-1)^-0.5+log(x-1)^3", 1, 2, -4);
    expect_value("x>1 ? cos(log(x-1))/sqrt(x-1) : 0", 1, 2, 0.4);
}

Test(quadrature, answers_for_the_last_doubles_before_an_end)
{
    const struct {
        const char *text;
        double from, to, exact;
    } cases[] = {
        {"(abs(x-0.7)<1e-10)/2e-10", 0, 1, 1},
        {"x>0.1 && x<0.1+1e-10 ? 1e10 : 0", 0, 1, 1},
        {"1e20*(1-x<1e-20)", 0, 1, 1},
        {"1/sqrt(x-1e6+1e-8)", 1e6, 1e6 + 1, 2 * sqrt(1 + 1e-8) - 2e-4},
        {"1/sqrt(1-x)", 0, 1 - 0x1p-50, 2 - 0x1p-24},
        {"min(1e7,abs(x-0.3)^-0.5)", 0, 1, 2 * sqrt(0.3) + 2 * sqrt(0.7) - 2e-7},
        {"1-x>1e-14 ? 1/sqrt(1-x) : 0", 0, 1, 2 - 2e-7},
        {"1/sqrt(1-x)+1e14*(x>1-1e-14)", 0, 1, 3},
        {"1+1e14*(x>1-1e-14)", 0, 1, 2},
        {"1+1e11*exp(-1e11*(1001-x))", 1000, 1001, 2},
        {"1+1e20*exp(-1e20*(1-x))", 0, 1, 2},
        {"1+1e14*(abs(x-0.5-5e-14)<1e-15)", 0.5, 1, 0.7},
        {"1+1e14*exp(-(1e14*(1-x))^2)", 0, 1, 1 + sqrt(M_PI) / 2},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct integral_result result =
            solve(cases[i].text, cases[i].from, cases[i].to, usual);
        cr_expect_neq(result.outcome, REACHED, "%s", cases[i].text);
        cr_expect_leq(fabs(result.value - cases[i].exact), result.error, "%s", cases[i].text);
    }
}

Test(quadrature, infinite_limits)
{
    expect_value("1/(1+x^2)", INFINITY, -INFINITY, -M_PI);
    expect_value("x^-1.01", 1, INFINITY, 100);
    expect_value("x^-2", -INFINITY, -1e6, 1e-6);
    expect_value("x^-0.9*exp(-x)", 0, INFINITY, tgamma(0.1));
    expect_value("exp(-(x-1000)^2)", -INFINITY, INFINITY, sqrt(M_PI));
    expect_value("exp(x)/(1+exp(x))^2", -INFINITY, INFINITY, 1);
    expect_value("x^3/(exp(x)-1)", 0, INFINITY, pow(M_PI, 4) / 15);
}

Test(quadrature, finds_what_lies_between_the_points)
{
    const double peak = sqrt(M_PI);
    expect_value("(exp(-x^2/2)+exp(-(x-5000)^2/2))/sqrt(8*pi)", -1e5, 1e5, 1);
    expect_value("(exp(-x^2/2)+exp(-(x-1500)^2/2))/sqrt(8*pi)", -INFINITY, INFINITY, 1);
    expect_value("exp(-(x-1e4)^2)", 0, INFINITY, peak);
    expect_value("x>1000 && x<1002", 0, 1e6, 2);
    expect_value("0", -INFINITY, INFINITY, 0);
    expect_value("x+1e-2*exp(-1e10*(x-.317)^2)", 0, 1, 0.5 + 1e-7 * peak);
    expect_value("1+1/(1+(1e6*(x-.3))^8)", 0, 1, 1 + 2e-6 * (M_PI / 8) / sin(M_PI / 8));
    expect_value("1+sech(1e6*(x-.7))^2", 0, 1, 1 + 2e-6);
    expect_value("1+tanh(1e7*(x-.3))-tanh(1e7*(x-.30001))", 0, 1, 1 + 2e-5);
    expect_value("1+max(0,1-abs(x-5000))", 0, 1e6, 1e6 + 1);
    expect_value("1+2^(-1e12*(x-.4)^2)", 0, 1, 1 + 1e-6 * peak / sqrt(M_LN2));
}

Test(quadrature, finds_peaks_where_an_end_is_extrapolated)
{
    const double peak = sqrt(M_PI);
    expect_value("1/(1+x^2)+exp(-(x-1e6)^2)", -INFINITY, INFINITY, M_PI + peak);
    expect_value("exp(-x)+exp(-((x-1e30)/1e27)^2)/1e27", 0, INFINITY, 1 + peak);
    expect_value("exp(-((x-1e100)/1e99)^2)/1e99", 0, INFINITY, peak);
    expect_value("x^-.5+1e11*exp(-(1e11*(x-1e-8))^2)", 0, 1, 2 + peak);
    expect_value("(1-x)^-.5+1e5*exp(-(1e9*(x-1+1e-6))^2)", 0, 1, 2 + 1e-4 * peak);
}

Test(quadrature, keeps_away_from_points_where_a_quotient_cancels)
{
    expect_value("(1-cos(x))/x^2", 0, 1, 0.48638537623532274);
    expect_value("x/(exp(x)-1)", 0, 1, 0.7775046341122483);
    expect_value("exp((1-cos(x))/x^2)", 0, 1, 1.6265449088768904);
}

Test(quadrature, takes_more_digits_where_the_expression_cancels)
{
    expect_value("log(1+1/x^2)", 0, INFINITY, M_PI);
    expect_value("log(1+exp(-x))", 0, INFINITY, M_PI * M_PI / 12);
    expect_value("1-tanh(x)", 0, INFINITY, M_LN2);
    expect_value("cosh(x)-sinh(x)", 0, 500, 1);
    expect_value("(sqrt(x^2+1)-x)^2", 0, INFINITY, 2.0 / 3);
    expect_value("(pi/2-atan(x))/x", 1, INFINITY, 0.915965594177219);
    expect_value("(0.1-x/(10x+1))/x", 1, INFINITY, log(1.1) / 10);
    expect_value("(1-cos(x))/x^2.5", 0, 1, 0.98363819190229);
    expect_value("((1+1e-60*x)-1)*1e60", 0, 1, 0.5);
    expect_value("x*2e8*(sqrt(1e16+1)-1e8)", 0, 1, 0.5);
    expect_value("x^4-4x^3+6x^2-4x+1", 1 - 0x1p-10, 1 + 0x1p-10, 0.4 * 0x1p-50);
    expect_value("(x+1e17)-1e17", 0, 2, 2);
    expect_value("sin(x)^2+cos(x)^2-1", 0, 1, 0);
}

Test(quadrature, whole_constants_stay_whole)
{
    expect_value("x^(0.1*20)", -1, 1, 2.0 / 3);
    expect_value("x^(1/3*6)", -1, 1, 2.0 / 3);
    expect_value("x*floor(0.7*10)", 0, 1, 3.5);
    expect_value("(x^(1+1e-30)-x)*1e30", 0, 1, -0.25);
}

Test(quadrature, factors_may_overflow_and_underflow)
{
    expect_value("x^4*exp(x)/(exp(x)-1)^2", 0, 1000, 4 * pow(M_PI, 4) / 15);
    expect_value("x^4*exp(x)/(exp(x)-1)^2", 0, 1e9, 4 * pow(M_PI, 4) / 15);
    expect_value("exp(-x)/(1+exp(-x))^2", -1000, 1000, 1);
    expect_value("-exp(-(x-100)^2/2)/sqrt(2*pi)*log(exp(-(x-100)^2/2)/sqrt(2*pi))", -INFINITY,
                 INFINITY, (1 + log(2 * M_PI)) / 2);
    expect_value("1+exp(x)/sqrt(1+exp(2x))", 300, 500, 400);
    expect_value("cosh(x)/exp(x)", 700, 800, 50);
    const struct integral_result tiny = solve("exp(x)/exp(1000)", 0, 700, usual);
    cr_expect_leq(fabs(tiny.value / exp(-300) - 1), DEFAULT_TOLERANCE);
}

static double uniform(uint64_t *seed)
{
    return (double)(1 + random_below(seed, 999999)) / 1e6;
}

Test(quadrature, estimates_cover_the_errors_of_random_integrands)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 40; trial++) {
        const double p = 0.1 + 2 * uniform(&seed), q = 0.1 + 2 * uniform(&seed);
        const double c = uniform(&seed), a = 20 * uniform(&seed) - 10, b = a + 1 + c;
        char text[200];
        (void)snprintf(text, sizeof text, "(x-(%.17g))^(%.17g)*(%.17g-x)^(%.17g)", a, p - 1, b,
                       q - 1);
        expect_value(text, a, b, beta(p, q) * pow(b - a, p + q - 1));
        (void)snprintf(text, sizeof text, "abs(x-%.17g)^%.17g + (x>%.17g)", c, p, q / 3);
        expect_value(text, 0, 1, (pow(c, p + 1) + pow(1 - c, p + 1)) / (p + 1) + 1 - q / 3);
        const double width = pow(10, -1 - 3 * p), centre = 1 + 8 * c;
        (void)snprintf(text, sizeof text, "cos(x) + exp(-((x-%.17g)/%.17g)^2)", centre, width);
        expect_value(text, -5, 15, sin(15) + sin(5) + width * sqrt(M_PI));
    }
}

Test(quadrature, says_why_it_gives_up)
{
    const struct {
        const char *text;
        double from, to;
        enum integral_outcome outcome;
    } cases[] = {
        {"1/x", -1, 1, DIVERGENT},
        {"x>0 ? 1/x : 0", 0, 1, DIVERGENT},
        {"1/x^2", 0, 1, DIVERGENT},
        {"1+1e-13/x", 0, 1, DIVERGENT},
        {"1/(x-0.3)", 0, 1, DIVERGENT},
        {"1/(x*log(x))", 2, INFINITY, DIVERGENT},
        {"1/sqrt(1+x^2)", 0, INFINITY, DIVERGENT},
        {"sin(x)", 0, INFINITY, DIVERGENT},
        {"x", -INFINITY, INFINITY, DIVERGENT},
        {"tan(x)", 0, M_PI_2, SINGULAR},
        {"sqrt(x)", -1, 1, NOT_FINITE},
        {"sqrt(x-1e-6)", 0, 1, NOT_FINITE},
        {"exp(-x)*sqrt(100-x)", 0, INFINITY, NOT_FINITE},
        {"exp(x)*(cosh(x)-sinh(x))", 0, 1e4, NOT_FINITE},
        {"1", -1e308, 1e308, TOO_LARGE},
        {"sin(1e9*x)", 0, 1, TOO_COSTLY},
        {"exp(-x)+exp(-(x-1e17)^2)", 0, INFINITY, SINGULAR},
        {"1e12*sin(x)", -1, 1, ROUNDING},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct integral_result result =
            solve(cases[i].text, cases[i].from, cases[i].to, usual);
        cr_expect_eq(result.outcome, cases[i].outcome, "%s: %d", cases[i].text, result.outcome);
        cr_expect_leq(result.evaluations, usual.max_evaluations);
    }
}

Test(quadrature, a_value_below_the_normal_doubles_claims_only_the_digits_that_it_has)
{
    const struct integral_result coarse = solve("exp(-x)", 740, INFINITY, usual);
    cr_expect_neq(coarse.outcome, REACHED);
    cr_expect_leq(fabs(coarse.value - exp(-740)), coarse.error);
    cr_expect_eq(solve("exp(-x)", 690, INFINITY, usual).outcome, REACHED);
    cr_expect_eq(solve("0*x", 0, 1, usual).outcome, REACHED);
}

Test(quadrature, is_bit_identical_on_any_cores_and_places)
{
    const char *text = "sin(1e5*x^2)/sqrt(1-x)";
    struct integral_problem problem = usual;
    problem.max_cores = 1;
    const struct integral_result first = solve(text, 0, 1, problem);
    cr_assert_eq(first.outcome, REACHED);
    for (problem.max_cores = 2; problem.max_cores <= 6; problem.max_cores++) {
        problem.background = problem.max_cores % 2 == 1;
        const struct integral_result result = solve(text, 0, 1, problem);
        cr_expect(result.value == first.value && result.error == first.error);
        cr_expect_gt(result.most_cores, 1);
        cr_expect_leq(result.most_cores, problem.max_cores);
    }
}

Test(quadrature, its_claim_follows_the_open_intervals)
{
    cr_expect_eq(solve("exp(x)", 0, 1, usual).most_cores, 1);
    /* Many intervals for the oscillation, then a few rounds of two for the jump. */
    const struct integral_result result = solve("sin(3e4*x) + (x>0.3)", 0, 1, usual);
    cr_expect_eq(result.most_cores, 6);
    cr_expect_eq(result.last_cores, 1);
}
