#include "apps/integrate/kronrod.h"

#include <criterion/criterion.h>
#include <math.h>

TestSuite(kronrod, .timeout = 10);

/* A Chebyshev polynomial: unlike a power, it shows a wrong digit at any node. */
static double chebyshev(double x, void *degree)
{
    return cos(*(int *)degree * acos(x));
}

static double step_at(double x, void *edge)
{
    return x > *(double *)edge;
}

Test(kronrod, is_exact_up_to_degree_91_and_sure_of_it_up_to_59)
{
    for (int degree = 0; degree <= 92; degree++) {
        const struct interval whole =
            kronrod((struct integrand){chebyshev, chebyshev, .context = &degree}, -1, 1, false);
        const double exact = degree % 2 == 1 ? 0 : 2.0 / (1 - degree * degree);
        cr_expect_eq(fabs(whole.value - exact) < 1e-14, degree <= 91, "degree %d", degree);
        cr_expect_eq(whole.error < 1e-12, degree <= 59, "degree %d", degree);
    }
}

Test(kronrod, notices_a_jump_outside_its_outermost_node)
{
    double edge = 1e-4;
    const struct interval whole =
        kronrod((struct integrand){step_at, step_at, .context = &edge}, 0, 1, false);
    cr_expect_geq(whole.error, fabs(whole.value - (1 - edge)));
}
