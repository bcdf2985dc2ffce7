/* With no argument, lists the tests and their time limits; with SUITE/NAME, runs that one. */
#include <criterion/criterion.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SKIPPED = 77 };

/* The linker's names for the ends of the section. */
extern const struct test *const first_test[] __asm__("__start_tests");
extern const struct test *const end_of_tests[] __asm__("__stop_tests");

void test_fail(const char *file, int line, const char *condition, const char *format, ...)
{
    (void)fprintf(stderr, "%s:%d: %s is false. ", file, line, condition);
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void test_skip(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vprintf(format, arguments);
    va_end(arguments);
    exit(SKIPPED);
}

static const struct test *suite_of(const struct test *test)
{
    for (const struct test *const *each = first_test; each < end_of_tests; each++)
        if ((*each)->name == NULL && strcmp((*each)->suite, test->suite) == 0)
            return *each;
    return NULL;
}

static void call(void (*fn)(void))
{
    if (fn != NULL)
        fn();
}

int main(int argc, char **argv)
{
    for (const struct test *const *each = first_test; each < end_of_tests; each++) {
        const struct test *test = *each;
        static const struct test no_suite;
        const struct test *suite = suite_of(test) != NULL ? suite_of(test) : &no_suite;
        if (test->name == NULL || test->description != NULL)
            continue;
        char name[256];
        (void)snprintf(name, sizeof name, "%s/%s", test->suite, test->name);
        if (argc == 1) {
            printf("%s %g\n", name, test->timeout > 0 ? test->timeout : suite->timeout);
        } else if (strcmp(name, argv[1]) == 0) {
            call(suite->init);
            call(test->init);
            call(test->body);
            call(test->fini);
            call(suite->fini);
            return EXIT_SUCCESS;
        }
    }
    return argc == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
