#include "constraints/normal_form.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

TestSuite(text, .timeout = 20);

static char buffer[2 * CONSTRAINT_MAX_TEXT];

static void expect_same(const char *text, const char *clean)
{
    claim_constraint *a = claim_constraint_parse(text), *b = claim_constraint_parse(clean);
    cr_expect(a != NULL && b != NULL && constraint_equal(a, b), "%.80s: %s", text, claim_error());
    claim_constraint_free(a);
    claim_constraint_free(b);
}

static void expect_refusal(const char *text, const char *position, const char *cause)
{
    cr_assert_null(claim_constraint_parse(text), "%.80s was accepted", text);
    cr_expect(strstr(claim_error(), position) != NULL && strstr(claim_error(), cause) != NULL,
              "%.80s: %s", text, claim_error());
}

static struct demand demand_of(const char *text)
{
    claim_constraint *constraint = claim_constraint_parse(text);
    cr_assert_not_null(constraint, "%s: %s", text, claim_error());
    struct demand demand = constraint_demand(constraint, 0);
    claim_constraint_free(constraint);
    return demand;
}

static void expect_round_trip(const claim_constraint *constraint)
{
    static char text[CONSTRAINT_MAX_TEXT + 1];
    cr_assert_leq(claim_constraint_print(constraint, text, sizeof text), CONSTRAINT_MAX_TEXT);
    claim_constraint *again = claim_constraint_parse(text);
    if (again == NULL || !constraint_equal(constraint, again))
        cr_assert_fail("%.200s: %s", text, claim_error());
    claim_constraint_free(again);
}

/* In `buffer`. */
static const char *repeat(const char *head, const char *piece, size_t times, const char *tail)
{
    char *end = stpcpy(buffer, head);
    while (times-- > 0)
        end = stpcpy(end, piece);
    stpcpy(end, tail);
    return buffer;
}

Test(text, spacing_and_case_do_not_matter)
{
    static const char *const spellings[] = {
        "cores(1,3)&&curve(100,130)",
        "cores(1-3) && curve(100,130)",
        "  CORES ( 1 , 3 )\t&&  Curve( 100, 130 ) \n",
        "\357\273\277cores(1,3) &&\r\n  curve(100,\r\n130)\r\n",
        "cores(1,\302\2403)\342\200\257&&\342\200\211curve(100,130)\342\200\213",
        "((curve(100%, 130 %)) AND cores(1,3))",
    };
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        expect_same(spellings[i], "cores(1,3) && curve(100,130)");
}

Test(text, and_binds_tighter_than_or)
{
    expect_same("cores(2) or cores(1) && elastic", "cores(2) || (cores(1) && elastic)");
    expect_same("(cores(2) || cores(1)) && elastic", "cores(2) && elastic || cores(1) && elastic");
}

Test(text, sizes_and_times_have_units)
{
    static const struct {
        const char *text;
        uint64_t value;
    } sizes[] =
        {
            {"memory(2GiB)", 2147483648},
            {"memory(2G)", 2147483648},
            {"memory(1.5 GB)", 1500000000},
            {"memory(.5 kib)", 512},
            {"memory(4096)", 4096},
            {"memory(0.1TB)", 100000000000},
            {"memory(18446744073709551615)", UINT64_MAX},
        },
      times[] = {
          {"wait(5s)", 5000000000},    {"wait(0.3)", 300000000},
          {"wait(200 MS)", 200000000}, {"wait(1.5min)", 90000000000},
          {"wait(7\302\265s)", 7000},  {"wait(Forever)", WAIT_FOREVER},
      };
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        cr_expect_eq(demand_of(sizes[i].text).memory_per_core, sizes[i].value, "%s", sizes[i].text);
    for (size_t i = 0; i < sizeof times / sizeof *times; i++)
        cr_expect_eq((uint64_t)demand_of(times[i].text).wait_ns, times[i].value, "%s",
                     times[i].text);
}

Test(text, a_typo_is_located)
{
    expect_refusal("", "position 1 ", "the text ends");
    expect_refusal("cores(1) && curv(100)", "position 13 ", "found \"curv\"");
    expect_refusal("cores(1) & elastic", "position 10 ", "expected \"&&\"");
    expect_refusal("cores(1,2", "position 10 ", "expected \")\"");
    expect_refusal("(elastic", "position 9 ", "the text ends");
    expect_refusal("cores(-1)", "position 7 ", "found \"-1\"");
    expect_refusal("cores(4294967297)", "position 7 ", "too large");
    expect_refusal("curve(1,1.9)", "position 9 ", "whole percent");
    expect_refusal("memory(2 GiG)", "position 10 ", "found \"GiG\"");
    expect_refusal("memory(1,5GB)", "position 9 ", "with a point");
    expect_refusal("memory(99999999TiB)", "position 8 ", "too large");
    expect_refusal("kind(fast)", "position 6 ", "performance or efficiency");
    expect_refusal("elastic\302\240&&\r\n  cors", "position 15 (line 2, column 3)", "\"cors\"");
    expect_refusal("\033[2J", "position 1 ", "byte 0x1b");
}

Test(text, a_contradiction_is_located)
{
    expect_refusal("elastic && cores(3,2)", "position 12 ", "3, is above the maximum, 2");
    expect_refusal("cores(all)", "position 1 ", "cores(1,all)");
    expect_refusal("cores(4) && cores(1,2)", "position 13 ", "contradict");
    expect_refusal("places(3) && cores(2)", "position 14 ", "3 places need a core each");
    expect_refusal("kind(performance) && kind(efficiency)", "position 22 ", "both");
    expect_refusal("curve(100) && curve(100,120)", "position 15 ", "two different curves");
    expect_refusal("wait(1s) && wait(2s)", "position 13 ", "two different times");
    expect_refusal("cores(1) && (cores(2) || cores(3))", "position 13 ", "contradict");
}

Test(text, limits_are_stated)
{
    expect_refusal(repeat("", "(", 100000, ""), "position 65 ", "limit of 64");
    expect_refusal(repeat("", "elastic||", 1000, "elastic"), "position 577 ", "64 alternatives");
    expect_refusal(repeat("", "(elastic||elastic)&&", 50, "elastic"), "position 121 ", "64 altern");
    expect_refusal(repeat("curve(", "1,", CONSTRAINT_MAX_POINTS, "1)"), "position 1 ", "65536");
    expect_refusal(repeat("(elastic||background)&&curve(", "1,", 40000, "1)"), "", "65536");
    expect_refusal("curve(10000001)", "position 1 ", "10000000 percent");
    expect_refusal(repeat("elastic", " ", CONSTRAINT_MAX_TEXT, ""), "", "1048576 bytes");
}

Test(text, the_largest_curve_survives_printing)
{
    claim_constraint *constraint = claim_constraint_parse(
        repeat("curve(", "10000000,", CONSTRAINT_MAX_POINTS - 1, "10000000)"));
    cr_assert_not_null(constraint, "%s", claim_error());
    expect_round_trip(constraint);
    claim_constraint_free(constraint);
}

Test(text, printing_cuts_as_snprintf_does)
{
    claim_constraint *constraint = claim_pe_quantity(1, 12);
    char text[] = "########";
    cr_expect_eq(claim_constraint_print(constraint, NULL, 0), strlen("cores(1,12)"));
    cr_expect_eq(claim_constraint_print(constraint, text, 6), strlen("cores(1,12)"));
    cr_expect_arr_eq(text, "cores\0##", sizeof text);
    claim_constraint_free(constraint);
}

/* Builds a random constraint with the constructors, and writes the same as text. */
static claim_constraint *random_constraint(uint64_t *seed, unsigned depth, FILE *text)
{
    unsigned low = 1 + (unsigned)random_below(seed, 4), high = (unsigned)random_below(seed, 12);
    switch (random_below(seed, depth > 0 ? 14 : 7)) {
    case 0:
        (void)fprintf(text, "cores(%u,%u)", low, high);
        return claim_pe_quantity(low, high);
    case 1:
        (void)fprintf(text, "places(%u,all)", low);
        return claim_place_quantity(low, CLAIM_ALL);
    case 2:
        (void)fprintf(text, "curve(%u,%u)", low, high);
        return claim_scalability_curve((unsigned[]){low, high}, 2);
    case 3:
        (void)fprintf(text, "memory(%zu)", (size_t)low << 4 * high);
        return claim_local_memory((size_t)low << 4 * high);
    case 4:
        (void)fprintf(text, "wait(%u.%03u)", high, low);
        return claim_wait(high + low / 1000.0);
    case 5:
        (void)fputs(high % 2 ? "kind(performance)" : "kind(efficiency)", text);
        return claim_core_kind(high % 2 ? CLAIM_PERFORMANCE : CLAIM_EFFICIENCY);
    case 6:
        if (high % 3 == 0) {
            (void)fputs("Exclusive", text);
            return claim_exclusive();
        }
        (void)fputs(high % 2 ? "elastic" : "background", text);
        return high % 2 ? claim_elastic() : claim_background();
    default:
        (void)fputs("(", text);
        claim_constraint *left = random_constraint(seed, depth - 1, text);
        (void)fputs(high % 3 ? "&&" : "||", text);
        claim_constraint *right = random_constraint(seed, depth - 1, text);
        (void)fputs(")", text);
        return high % 3 ? claim_and(left, right) : claim_or(left, right);
    }
}

Test(text, the_parser_the_constructors_and_the_printer_agree)
{
    uint64_t seed = 1;
    unsigned valid = 0;
    for (int round = 0; round < 1000; round++) {
        FILE *text = fmemopen(buffer, sizeof buffer, "w");
        claim_constraint *built = random_constraint(&seed, 5, text);
        (void)fclose(text);
        claim_constraint *parsed = claim_constraint_parse(buffer);
        if (built == NULL || parsed == NULL ? built != parsed : !constraint_equal(built, parsed))
            cr_assert_fail("they differ on %s", buffer);
        if (built != NULL) {
            expect_round_trip(built);
            valid++;
        }
        claim_constraint_free(built);
        claim_constraint_free(parsed);
    }
    cr_expect(valid > 500 && valid < 1000, "%u were valid", valid);
}

Test(text, damaged_text_is_read_or_located)
{
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        char text[] = "(cores(1,all) || places(2)) && curve(100,130) && memory(1.5G) && wait(2ms)";
        for (uint64_t i = random_below(&seed, 3); i < 3; i++)
            text[random_below(&seed, sizeof text - 1)] = (char)random_below(&seed, 256);
        claim_constraint *constraint = claim_constraint_parse(text);
        if (constraint != NULL)
            expect_round_trip(constraint);
        else if (strstr(claim_error(), "at position ") != claim_error())
            cr_assert_fail("round %d: %s", round, claim_error());
        claim_constraint_free(constraint);
    }
}
