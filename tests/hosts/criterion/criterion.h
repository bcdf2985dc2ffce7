/* The part of Criterion's interface that the suites use. Criterion forks for each test, which a
 * rank of an MPI job cannot; runner.c starts a job for each test instead. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <string.h>

struct test {
    const char *suite, *name; /* a suite's own entry has no name */
    void (*body)(void);
    void (*init)(void);
    void (*fini)(void);
    double timeout;
    const char *description; /* why the test needs all places in one process */
};

#define ENLIST(variable, ...)                                                                      \
    static const struct test variable = {__VA_ARGS__};                                             \
    __attribute__((used, section("tests"))) static const struct test *const variable##_entry =     \
        &variable

#define TestSuite(suite_, ...) ENLIST(suite_##_suite, .suite = #suite_, __VA_ARGS__)
#define Test(suite_, name_, ...)                                                                   \
    static void suite_##_##name_(void);                                                            \
    ENLIST(suite_##_##name_##_test, .suite = #suite_, .name = #name_, .body = suite_##_##name_,    \
           __VA_ARGS__);                                                                           \
    static void suite_##_##name_(void)

/* Every failure ends the test. The message may be empty. */
_Noreturn void test_fail(const char *file, int line, const char *condition, const char *format,
                         ...);
_Noreturn void test_skip(const char *format, ...);

#define cr_assert(condition, ...)                                                                  \
    ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, #condition, "" __VA_ARGS__))
#define cr_assert_fail(...) test_fail(__FILE__, __LINE__, "false", "" __VA_ARGS__)
#define cr_skip_test(...) test_skip(__VA_ARGS__)

#define cr_assert_eq(a, b, ...) cr_assert((a) == (b), __VA_ARGS__)
#define cr_assert_neq(a, b, ...) cr_assert((a) != (b), __VA_ARGS__)
#define cr_assert_not_null(a, ...) cr_assert((a) != NULL, __VA_ARGS__)
#define cr_expect cr_assert
#define cr_expect_eq cr_assert_eq
#define cr_expect_neq cr_assert_neq
#define cr_expect_not_null cr_assert_not_null
#define cr_expect_null(a, ...) cr_assert((a) == NULL, __VA_ARGS__)
#define cr_expect_lt(a, b, ...) cr_assert((a) < (b), __VA_ARGS__)
#define cr_expect_leq(a, b, ...) cr_assert((a) <= (b), __VA_ARGS__)
#define cr_expect_gt(a, b, ...) cr_assert((a) > (b), __VA_ARGS__)
#define cr_expect_geq(a, b, ...) cr_assert((a) >= (b), __VA_ARGS__)
#define cr_expect_str_eq(a, b, ...) cr_assert(strcmp((a), (b)) == 0, __VA_ARGS__)
#define cr_assert_float_eq(a, b, epsilon, ...) cr_assert(fabs((a) - (b)) <= (epsilon), __VA_ARGS__)
#define cr_expect_float_eq cr_assert_float_eq
