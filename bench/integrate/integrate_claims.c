#include "timing.h"

int main(int argc, char **argv)
{
    const struct integral_problem problem = read_problem(argc, argv);
    time_solver(integrate, &problem);
    formula_destroy(problem.formula);
    return 0;
}
