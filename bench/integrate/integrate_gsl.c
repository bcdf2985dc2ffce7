#include "timing.h"

#include <gsl/gsl_errno.h>
#include <gsl/gsl_integration.h>

enum { MOST_INTERVALS = 1 << 20 };

static gsl_integration_workspace *workspace;
static int points;

static struct integral_result qag(const struct integral_problem *problem)
{
    const struct integrand f = formula_here(problem->formula);
    const int key = points / 10; /* GSL_INTEG_GAUSS15 is 1, and GSL_INTEG_GAUSS61 is 6 */
    struct integral_result result = {0};
    const int status = gsl_integration_qag(&(gsl_function){f.at, f.context}, problem->from,
                                           problem->to, 0, problem->tolerance, MOST_INTERVALS, key,
                                           workspace, &result.value, &result.error);
    result.outcome = status == GSL_SUCCESS ? REACHED : FAILED;
    result.evaluations = (2 * workspace->size - 1) * (size_t)points;
    return result;
}

int main(int argc, char **argv)
{
    const struct integral_problem problem = read_problem(argc, argv);
    points = (int)bench_argument(argc, argv, 4);
    gsl_set_error_handler_off();
    workspace = gsl_integration_workspace_alloc(MOST_INTERVALS);
    bench_require(workspace != NULL, "out of memory");
    time_solver(qag, &problem);
    gsl_integration_workspace_free(workspace);
    formula_destroy(problem.formula);
    return 0;
}
