/* claims-integrate: the command line. */
#include "integrate.h"

#include <claims.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_NOT_REACHED = 1, EXIT_USAGE = 2 };

static const char usage[] =
    "usage: claims-integrate EXPRESSION A B [OPTION...]\n"
    "Integrate an expression in x from A to B, and print the value and its error estimate.\n"
    "A and B may be expressions too, such as -pi/2 or inf.\n"
    "\n"
    "  --tolerance T    relative error to reach (1e-9)\n"
    "  --cores MAX      use at most so many cores (all)\n"
    "  --background     use only cores that no other program wants\n"
    "  --evaluations N  give up after about so many evaluations (3e8)\n"
    "  --verbose        tell of the work done, on standard error\n"
    "\n"
    "example: claims-integrate 'exp(-x^2)' -inf inf\n";

struct integrate_request {
    struct integral_problem problem;
    const char *operands[3];
    size_t operand_count;
    bool verbose, help;
};

/* Returns false, for the caller to pass on. */
__attribute__((format(printf, 1, 2))) static bool complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("claims-integrate: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    return false;
}

static bool flush_output(void)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) || complain("the output cannot be written");
}

static bool read_number(const char *what, const char *text, double *value)
{
    char message[MESSAGE_SIZE];
    return formula_constant(text, value, message) || complain("%s: %s", what, message);
}

static bool read_count(const char *what, const char *text, uint64_t most, uint64_t *count)
{
    double value = INFINITY;
    if (strcasecmp(text, "all") != 0 && !read_number(what, text, &value))
        return false;
    if (value < 1 || value != floor(value))
        return complain("%s must be a whole number, 1 or more", what);
    *count = value < (double)most ? (uint64_t)value : most;
    return true;
}

static bool read_option(int option, struct integrate_request *request)
{
    struct integral_problem *problem = &request->problem;
    uint64_t cores = 0;
    switch (option) {
    case 't':
        return read_number("--tolerance", optarg, &problem->tolerance) &&
               ((problem->tolerance > 0 && problem->tolerance < 1) ||
                complain("--tolerance must be above 0 and below 1"));
    case 'c':
        if (!read_count("--cores", optarg, CLAIM_ALL, &cores))
            return false;
        problem->max_cores = (unsigned)cores;
        return true;
    case 'e':
        return read_count("--evaluations", optarg, INT64_MAX, &problem->max_evaluations);
    case 'b':
        return problem->background = true;
    case 'v':
        return request->verbose = true;
    case 'h':
        return request->help = true;
    default:
        return complain("--help lists the options");
    }
}

static bool read_arguments(int argc, char **argv, struct integrate_request *request)
{
    static const struct option options[] = {
        {"tolerance", required_argument, NULL, 't'},
        {"cores", required_argument, NULL, 'c'},
        {"evaluations", required_argument, NULL, 'e'},
        {"background", no_argument, NULL, 'b'},
        {"verbose", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    /* Operands such as -1, -inf and -x^2 look like short options, so getopt never sees them. */
    while (optind < argc) {
        const char *word = argv[optind];
        if (strcmp(word, "--") == 0) {
            optind++;
        } else if (strncmp(word, "--", 2) == 0 || strcmp(word, "-h") == 0) {
            if (!read_option(getopt_long(argc, argv, "+h", options, NULL), request))
                return false;
        } else if (request->operand_count < 3) {
            request->operands[request->operand_count++] = argv[optind++];
        } else {
            return complain("too many arguments; put the expression in quotes");
        }
    }
    if (request->help)
        return true;
    if (request->operand_count < 3)
        return complain("an expression and two limits are needed; --help shows how");
    return read_number("the lower limit", request->operands[1], &request->problem.from) &&
           read_number("the upper limit", request->operands[2], &request->problem.to);
}

static void explain(const struct integral_result *result)
{
    const char *missed = "the tolerance was not reached";
    switch (result->outcome) {
    case REACHED:
        break;
    case ROUNDING:
        complain("%s: rounding leaves an error of %.2g, where %.2g is allowed", missed,
                 result->error, result->allowed_error);
        break;
    case TOO_COSTLY:
        complain("%s in %" PRIu64 " evaluations; --evaluations allows more", missed,
                 result->evaluations);
        break;
    case SINGULAR:
        complain("%s: the integrand cannot be resolved near x = %.15g", missed, result->where);
        break;
    case DIVERGENT:
        complain("%s: the integral diverges, or converges too slowly, at x = %.15g", missed,
                 result->where);
        break;
    case NOT_FINITE:
        complain("the integrand is undefined, too large or lost to cancellation around x = %.15g",
                 result->where);
        break;
    case TOO_LARGE:
        complain("the integral is too large for a double");
        break;
    case FAILED:
        complain("%s", claim_error());
        break;
    }
}

static int run(struct integrate_request *request)
{
    char message[MESSAGE_SIZE];
    request->problem.formula = formula_create(request->operands[0], message);
    if (request->problem.formula == NULL) {
        complain("the expression: %s", message);
        return EXIT_USAGE;
    }
    const struct integral_result result = integrate(&request->problem);
    formula_destroy(request->problem.formula);
    /* The factor keeps three digits from rounding the estimate down. */
    if (result.outcome != FAILED)
        printf("%.17g %.3g\n", result.value, 1.005 * result.error);
    const bool written = flush_output();
    explain(&result);
    if (request->verbose)
        complain("%" PRIu64 " evaluations; cores: %u at most, %u at the end", result.evaluations,
                 result.most_cores, result.last_cores);
    return written && result.outcome == REACHED ? EXIT_SUCCESS : EXIT_NOT_REACHED;
}

static int app(int argc, char **argv)
{
    struct integrate_request request = {.problem = {.tolerance = DEFAULT_TOLERANCE,
                                                    .max_evaluations = DEFAULT_EVALUATIONS,
                                                    .max_cores = CLAIM_ALL}};
    if (!read_arguments(argc, argv, &request))
        return EXIT_USAGE;
    if (request.help) {
        (void)fputs(usage, stdout);
        return flush_output() ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    return run(&request);
}

int main(int argc, char **argv)
{
    /* Open MPI 5 may put the start of an unfinished line on the other stream. */
    (void)setvbuf(stderr, NULL, _IOLBF, 0);
    return claim_job_main(argc, argv, app);
}
