#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static void two_cores(void)
{
    simulate_tiles(1, 2);
}

TestSuite(command, .init = two_cores, .timeout = 60);

static char output[2048];

/* Returns the exit status, and leaves standard output and error in `output`. */
static int run(const char *arguments)
{
    char command[PATH_MAX + 256];
    (void)snprintf(command, sizeof command, "'%s' 2>&1 %s", PROGRAM, arguments);
    FILE *pipe = popen(command, "r");
    cr_assert_not_null(pipe);
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    const int status = pclose(pipe);
    cr_assert(WIFEXITED(status), "%s: %s", arguments, output);
    return WEXITSTATUS(status);
}

Test(command, prints_the_value_and_then_the_estimate)
{
    const char *const forms[] = {
        "'-x*sin(x)' -pi -0 --tolerance 1e-12",
        "--cores=1 --background 'x*sin(x)' π 0",
        "-- -1 -pi/2 --cores all pi/2",
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        cr_assert_eq(run(forms[i]), 0, "%s: %s", forms[i], output);
        char *rest;
        const double value = strtod(output, &rest), error = strtod(rest, &rest);
        cr_expect(fabs(value + M_PI) <= error && error < 1e-12, "%s: %s", forms[i], output);
        cr_expect_str_eq(rest, "\n");
    }
}

Test(command, fails_with_a_status_and_a_cause)
{
    const struct {
        const char *arguments;
        int status;
        const char *cause;
    } cases[] = {
        {"1/x 0 1", 1, "diverges"},
        {"x 0 1 --tolerance 1e-30", 1, "rounding"},
        {"'sin(1e6*x)' 0 1 --evaluations 1e4", 1, "--evaluations"},
        {"x 0 1 >/dev/full", 1, "cannot be written"},
        {"--help >/dev/full", 1, "cannot be written"},
        {"x 0", 2, "two limits"},
        {"x + 1 0 1", 2, "quotes"},
        {"x 0 1,5", 2, "upper limit: a comma"},
        {"x 0 1 --cores 0", 2, "--cores"},
        {"x 0 1 --tolerance -1", 2, "--tolerance"},
        {"x 0 1 --fast", 2, "--help"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cr_expect_eq(run(cases[i].arguments), cases[i].status, "%s", cases[i].arguments);
        cr_expect_not_null(strstr(output, cases[i].cause), "%s: %s", cases[i].arguments, output);
    }
}
