/* usage: integrate-SIDE EXPRESSION A B [RULE]
 * Both sides evaluate the expression through the same callback, to the same relative tolerance. */
#pragma once

#include <bench.h>
#include <integrate.h>

static inline struct integral_problem read_problem(int argc, char **argv)
{
    bench_require(argc >= 4, "an expression and two limits are needed");
    char message[MESSAGE_SIZE];
    struct integral_problem problem = {.formula = formula_create(argv[1], message),
                                       .tolerance = DEFAULT_TOLERANCE,
                                       .max_evaluations = DEFAULT_EVALUATIONS,
                                       .max_cores = 2};
    bench_require(problem.formula != NULL && formula_constant(argv[2], &problem.from, message) &&
                      formula_constant(argv[3], &problem.to, message),
                  message);
    return problem;
}

/* The first run warms up. */
static inline void time_solver(struct integral_result (*solver)(const struct integral_problem *),
                               const struct integral_problem *problem)
{
    for (int run = 0; run < 4; run++) {
        const double start = bench_now();
        const struct integral_result result = solver(problem);
        const double seconds = bench_now() - start;
        bench_require(result.outcome == REACHED, "the tolerance was not reached");
        if (run > 0)
            bench_report("cost", 1e3 * seconds);
        bench_report("answer", result.value);
        bench_report("evaluations", (double)result.evaluations);
    }
}
