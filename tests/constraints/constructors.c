#include "constraints/normal_form.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

TestSuite(constructors, .timeout = 10);

static void expect_text(claim_constraint *constraint, const char *expected)
{
    char text[256];
    claim_constraint_print(constraint, text, sizeof text);
    cr_expect(strcmp(text, expected) == 0, "got \"%s\", not \"%s\"", text, expected);
    claim_constraint_free(constraint);
}

static void expect_cause(claim_constraint *constraint, const char *cause)
{
    cr_expect_eq(constraint_check(constraint), CLAIM_INVALID, "no failure for \"%s\"", cause);
    cr_expect_not_null(strstr(claim_error(), cause), "\"%s\" lacks \"%s\"", claim_error(), cause);
    claim_constraint_free(constraint);
}

Test(constructors, each_sets_its_own_field)
{
    expect_text(claim_pe_quantity(2, CLAIM_ALL), "cores(2,all)");
    expect_text(claim_place_quantity(2, 3), "cores(1,all) && places(2,3)");
    expect_text(claim_scalability_curve((unsigned[]){100, 130}, 2),
                "cores(1,all) && curve(100,130)");
    expect_text(claim_local_memory(3 << 20), "cores(1,all) && memory(3MiB)");
    expect_text(claim_core_kind(CLAIM_EFFICIENCY), "cores(1,all) && kind(efficiency)");
    expect_text(claim_wait(0.25), "cores(1,all) && wait(250ms)");
    expect_text(claim_wait(0), "cores(1,all) && wait(0s)");
    expect_text(claim_wait(INFINITY), "cores(1,all) && wait(forever)");
    expect_text(claim_elastic(), "cores(1,all) && elastic");
    expect_text(claim_background(), "cores(1,all) && background");
    expect_text(claim_and(claim_exclusive(), claim_elastic()),
                "cores(1,all) && elastic && exclusive");
}

Test(constructors, and_keeps_the_stricter_of_each_field)
{
    expect_text(claim_and(claim_pe_quantity(1, 4), claim_pe_quantity(2, 8)), "cores(2,4)");
    expect_text(claim_and(claim_local_memory(7), claim_local_memory(5)),
                "cores(1,all) && memory(7B)");
    expect_text(claim_and(claim_background(), claim_elastic()), "cores(1,all) && background");
}

Test(constructors, and_distributes_in_order_and_drops_what_cannot_be)
{
    claim_constraint *sizes = claim_or(claim_pe_quantity(4, 4), claim_pe_quantity(1, 1));
    claim_constraint *places = claim_or(claim_place_quantity(2, 2), claim_place_quantity(1, 1));
    expect_text(claim_and(sizes, places),
                "cores(4) && places(2) || cores(4) && places(1) || cores(1) && places(1)");
}

Test(constructors, one_object_may_be_both_operands)
{
    claim_constraint *two = claim_pe_quantity(2, 2);
    expect_text(claim_and(two, two), "cores(2)");
}

Test(constructors, a_copy_owns_its_curve)
{
    unsigned points[] = {100, 150};
    claim_constraint *original = claim_scalability_curve(points, 2);
    points[1] = 151;
    claim_constraint *copy = claim_constraint_copy(original);
    claim_constraint *other = claim_scalability_curve(points, 2);
    cr_expect(constraint_equal(copy, original));
    cr_expect_not(constraint_equal(copy, other));
    claim_constraint_free(original);
    claim_constraint_free(other);
    expect_text(copy, "cores(1,all) && curve(100,150)");
}

Test(constructors, bad_arguments_get_a_sentence)
{
    expect_cause(NULL, "the constraint is NULL");
    expect_cause(claim_pe_quantity(3, 2), "3, is above the maximum, 2");
    expect_cause(claim_pe_quantity(0, 2), "at least 1");
    expect_cause(claim_place_quantity(CLAIM_ALL, CLAIM_ALL), "places(1,all)");
    expect_cause(claim_scalability_curve(NULL, 3), "at least one point");
    expect_cause(claim_scalability_curve((unsigned[]){100}, SIZE_MAX), "limit of 65536 points");
    expect_cause(claim_core_kind((claim_kind)7), "7 is not a kind");
    expect_cause(claim_wait(-1), "0 or more");
    expect_cause(claim_wait(NAN), "0 or more");
    expect_cause(claim_constraint_parse(NULL), "text is NULL");
}

Test(constructors, null_propagates_with_its_first_cause)
{
    claim_constraint *first = claim_pe_quantity(3, 2);
    claim_constraint *second = claim_wait(-1);
    claim_constraint *third = claim_constraint_parse("typo");
    claim_constraint *all = claim_and(first, claim_or(claim_and(second, claim_elastic()), third));
    cr_expect_not_null(strstr(claim_error(), "above the maximum"));
    expect_cause(claim_or(claim_constraint_copy(all), claim_constraint_copy(all)), "above the max");
    expect_cause(all, "above the maximum");
}

Test(constructors, a_cause_that_was_dealt_with_is_not_reported_again)
{
    for (int i = 0; i < 100; i++)
        cr_assert_null(claim_pe_quantity(3, 2));
    expect_cause(claim_and(claim_wait(-1), claim_elastic()), "time to wait");
}

static void *fail_elsewhere(void *unused)
{
    (void)unused;
    return claim_wait(-1);
}

Test(constructors, causes_belong_to_their_thread)
{
    claim_constraint *broken = claim_pe_quantity(3, 2);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, fail_elsewhere, NULL), 0);
    pthread_join(thread, NULL);
    expect_cause(broken, "above the maximum");
}

Test(constructors, alternatives_are_limited)
{
    claim_constraint *choice = claim_pe_quantity(1, 1);
    for (unsigned cores = 2; cores <= CONSTRAINT_MAX_ALTERNATIVES; cores++)
        choice = claim_or(choice, claim_pe_quantity(cores, cores));
    cr_assert_eq(constraint_alternatives(choice), CONSTRAINT_MAX_ALTERNATIVES);
    expect_cause(claim_or(claim_constraint_copy(choice), claim_elastic()), "64 alternatives");
    expect_cause(claim_and(choice, claim_or(claim_elastic(), claim_background())),
                 "64 alternatives");
}
