#include "tests/runtime/expect.h"
#include "tests/tuning/fake_clock.h"

#include <stdlib.h>
#include <string.h>

TestSuite(select, .timeout = 20);

enum { VARIANTS = 3 };

struct job {
    double ms[VARIANTS];
    unsigned runs[VARIANTS];
    size_t last;
    bool forbids_b;
    claim_status result;
    unsigned broken; /* a bit for each variant that fails */
};

static claim_status work(void *arg, size_t variant)
{
    struct job *job = arg;
    spend(job->ms[variant] / 1000);
    job->runs[variant]++;
    job->last = variant;
    return job->broken >> variant & 1 ? CLAIM_FAILED : job->result;
}

static bool b_applies(const void *job)
{
    return !((const struct job *)job)->forbids_b;
}

static const claim_variant PLAIN[] = {
    {"a", work, 0, NULL}, {"b", work, 1, NULL}, {"c", work, 2, NULL}};
static const claim_variant GUARDED[] = {
    {"a", work, 0, NULL}, {"b", work, 1, b_applies}, {"c", work, 2, NULL}};

/* Each test has a process of its own. */
static claim_selector site = {"site", PLAIN, VARIANTS, .clock = fake_clock};

static void call(struct job *job, uint64_t key, unsigned times)
{
    memset(job->runs, 0, sizeof job->runs);
    claim_status status = CLAIM_OK;
    for (unsigned i = 0; i < times && status == CLAIM_OK; i++)
        status = claim_select_on(&site, key, job);
    OK(status);
}

static const char *choices(void)
{
    static char text[1000];
    claim_choices_print(text, sizeof text);
    return text;
}

Test(select, sampling_costs_about_two_percent_for_calls_of_any_length)
{
    static const double lengths[] = {1e-4, 1e-2, 1, 1e4};
    for (unsigned key = 0; key < 4; key++) {
        const double ms = lengths[key], began = fake_clock();
        struct job job = {.ms = {2 * ms, ms, 10 * ms}};
        call(&job, key, 200000);
        cr_expect_lt(fake_clock() - began, 1.025 * 200 * ms, "calls of %g ms", ms);
    }
}

Test(select, follows_a_best_variant_that_becomes_slow)
{
    struct job job = {.ms = {1, 2, 50}};
    call(&job, 0, 100);
    job.ms[0] = 4;
    call(&job, 0, 100);
    cr_expect_geq(job.runs[1], 90);
}

Test(select, finds_a_loser_that_has_quietly_become_fast)
{
    struct job job = {.ms = {1, 2, 2}};
    call(&job, 0, 1000);
    job.ms[2] = 0.5;
    call(&job, 0, 1000);
    cr_expect_geq(job.runs[2], 850);
}

Test(select, noise_seldom_misleads_it)
{
    add_noise(0.1, 10);
    struct job job = {.ms = {1.3, 1, 1.6}};
    call(&job, 0, 50000);
    cr_expect_lt(0.3 * job.runs[0] + 0.6 * job.runs[2], 0.02 * 50000);
}

Test(select, every_sets_the_length_of_production)
{
    site.every = 20;
    site.count = 2;
    struct job job = {.ms = {1, 9}};
    call(&job, 0, 4);
    call(&job, 0, 10 * (20 + 2));
    cr_expect_eq(job.runs[1], 10);
}

Test(select, each_key_has_its_own_choice)
{
    struct job small = {.ms = {1, 2, 3}}, large = {.ms = {30, 20, 10}};
    for (int i = 0; i < 50; i++) {
        call(&small, 3, 1);
        call(&large, UINT64_MAX, 1);
    }
    cr_expect_str_eq(choices(), "site:3@0/0=a\nsite:18446744073709551615@0/0=c\n");
}

Test(select, endless_keys_take_bounded_room)
{
    struct job job = {.ms = {2, 1, 3}};
    for (uint64_t key = 0; key < 100000; key++)
        (void)claim_select_on(&site, key, &job);
    call(&job, 7, 100);
    cr_expect_geq(job.runs[1], 90);
}

static double first_length(const void *job)
{
    return ((const struct job *)job)->ms[0];
}

Test(select, calls_that_shrink_are_compared_by_their_work)
{
    site.work = first_length;
    double ms = 1000;
    for (int i = 0; i < 12; i++, ms *= 0.7)
        call(&(struct job){.ms = {ms, 1.2 * ms, 1.2 * ms}}, 0, 1);
    cr_expect_str_eq(choices(), "site:0@0/0=a\n");
}

Test(select, a_guard_is_asked_in_every_call)
{
    site.variants = GUARDED;
    struct job job = {.ms = {3e-4, 1e-4, 2e-4}};
    for (int i = 0; i < 500; i++) {
        job.forbids_b = false;
        call(&job, 0, 5);
        job.forbids_b = true;
        call(&job, 0, 5);
        cr_assert_eq(job.runs[1], 0);
    }
    cr_expect(strstr(choices(), "site:0@0/0=b\n") && strstr(choices(), "site:0@0/0~5=c\n"));
}

Test(select, a_failure_is_passed_on_and_not_taken_for_speed)
{
    struct job job = {.ms = {2, 1, 3}}, failing = {.result = CLAIM_FAILED};
    for (int i = 0; i < 50; i++) {
        EXPECT_STATUS(claim_select(&site, &failing), CLAIM_FAILED);
        call(&job, 0, 1);
    }
    cr_expect_str_eq(choices(), "site:0@0/0=b\n");
}

static unsigned count_failures(struct job *job, uint64_t key, unsigned calls)
{
    unsigned failures = 0;
    for (unsigned i = 0; i < calls; i++)
        failures += claim_select_on(&site, key, job) != CLAIM_OK;
    return failures;
}

Test(select, variants_that_always_fail_are_tried_ever_more_rarely)
{
    static const size_t best_of_the_rest[] = {0, 1, 0, 2, 0, 1, 0};
    for (unsigned broken = 1; broken < 7; broken++) {
        struct job job = {.ms = {1, 2, 3}, .broken = broken};
        cr_expect_leq(count_failures(&job, broken, 100000), 16, "with %u broken", broken);
        cr_expect_gt(job.runs[best_of_the_rest[broken]], 95000, "with %u broken", broken);
    }
}

Test(select, the_best_variant_may_break_and_recover)
{
    struct job job = {.ms = {2, 1, 3}};
    call(&job, 0, 1000);
    job.broken = 2;
    cr_expect_leq(count_failures(&job, 0, 1000), 4);
    job.broken = 7;
    cr_expect_eq(count_failures(&job, 0, 1000), 1000);
    job.broken = 0;
    call(&job, 0, 100000);
    cr_expect_gt(job.runs[1], 90000);
}

static void change_the_claim(void *arg)
{
    struct job *job = arg;
    for (int i = 0; i < 20; i++)
        CHECK(claim_select(&site, job) == CLAIM_OK);
    CHECK(reinvade(claim_current(), "cores(3)") == CLAIM_OK);
    job->ms[2] = 0.5;
    for (int i = 0; i < 10; i++)
        CHECK(claim_select(&site, job) == CLAIM_OK);
}

Test(select, samples_again_when_the_claim_changes, .init = four_cores)
{
    OK(run_in("cores(1)", change_the_claim, &(struct job){.ms = {1, 20, 20}}));
    cr_expect_str_eq(choices(), "site:0@1/1=a\nsite:0@3/1=c\n");
}

Test(select, pins_follow_the_size_of_the_claim, .init = four_cores)
{
    OK(claim_choices_pin("site@1/1=b, site@3/1=c"));
    struct job job = {.ms = {1, 20, 20}};
    OK(run_in("cores(1)", change_the_claim, &job));
    cr_expect(job.runs[1] == 20 && job.runs[2] == 10);
}

/* Left to themselves, members would disagree: each finds another variant fastest. */
static void select_as_member(void *arg)
{
    const bool is_last = claim_team_rank() == claim_team_size() - 1;
    struct job job = {.ms = {1, 2, 3}, .forbids_b = is_last && *(bool *)arg};
    if (is_last)
        job.ms[0] = 9;
    for (int i = 0; i < 20; i++) {
        CHECK(claim_select_together(&site, claim_team_rank(), &job) == CLAIM_OK);
        int64_t extremes[] = {(int64_t)job.last, -(int64_t)job.last};
        CHECK(claim_all_reduce(extremes, 2, CLAIM_I64, CLAIM_MAX) == CLAIM_OK);
        CHECK(extremes[0] == -extremes[1]);
    }
    CHECK(job.last == (*(bool *)arg ? 2 : 1));
}

static void select_in_teams(void *arg)
{
    (void)arg;
    CHECK(claim_team(select_as_member, &(bool){false}, sizeof(bool)) == CLAIM_OK);
    CHECK(claim_team(select_as_member, &(bool){true}, sizeof(bool)) == CLAIM_OK);
}

Test(select, a_team_runs_one_variant_that_suits_every_member, .init = four_tiles_of_two)
{
    site.variants = GUARDED;
    OK(run_in("cores(5)", select_in_teams, NULL));
}

static void follow_the_pin(void *arg)
{
    struct job *job = arg;
    for (int i = 0; i < 5; i++)
        CHECK(claim_select_together(&site, 0, job) == CLAIM_OK);
    CHECK(job->runs[2] == 5);
}

static void pin_at_home(void *arg)
{
    CHECK(claim_choices_pin("site=c") == CLAIM_OK);
    CHECK(claim_team(follow_the_pin, arg, sizeof(struct job)) == CLAIM_OK);
}

Test(select, a_team_follows_the_pins_of_its_first_member, .init = four_tiles_of_two)
{
    OK(run_in("cores(6) && places(3)", pin_at_home, &(struct job){.ms = {1, 2, 3}}));
}

static void meet_a_wrong_pin(void *arg)
{
    CHECK(claim_select_together(&site, 0, arg) == CLAIM_INVALID);
}

static void run_team(void *arg)
{
    CHECK(claim_team(meet_a_wrong_pin, arg, sizeof(struct job)) == CLAIM_OK);
}

Test(select, a_team_fails_together, .init = four_tiles_of_two)
{
    OK(claim_choices_pin("site=d"));
    OK(run_in("cores(4)", run_team, &(struct job){0}));
}

Test(select, listed_choices_can_be_pinned)
{
    site.variants = GUARDED;
    struct job job = {.ms = {3, 1, 2}}, guarded = {.ms = {3, 1, 2}, .forbids_b = true};
    call(&guarded, 5, 20);
    call(&job, 5, 20);
    OK(claim_choices_pin(choices()));
    job.ms[0] = guarded.ms[0] = 0.1;
    call(&job, 5, 5000);
    call(&guarded, 5, 5000);
    cr_expect(job.runs[1] == 5000 && guarded.runs[2] == 5000);

    OK(claim_choices_pin(""));
    call(&job, 5, 100);
    cr_expect_geq(job.runs[0], 90);
}

Test(select, the_closest_pin_of_the_environment_wins)
{
    setenv("CLAIMS_CHOICES", "\xef\xbb\xbf site:2 = b;\r\nsite=c, other=x\t*\n", 1);
    struct job job = {.ms = {1, 2, 3}};
    call(&job, 2, 50);
    cr_expect_eq(job.runs[1], 50);
    call(&job, 1, 50);
    cr_expect_eq(job.runs[2], 50);
    OK(claim_choices_pin("*"));
    call(&job, 1, 50);
    cr_expect_eq(job.runs[0], 50);
}

Test(select, wrong_pins_are_refused_with_the_cause)
{
    static const char *const wrong[] = {
        "site", "site=", "=a", "site:x=a", "site:-1=a", "site@2=a", "site:99999999999999999999=a"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        EXPECT_STATUS(claim_choices_pin(wrong[i]), CLAIM_INVALID);
    setenv("CLAIMS_CHOICES", "site!", 1);
    EXPECT_STATUS(claim_select(&site, NULL), CLAIM_INVALID);
    cr_expect(error_mentions("CLAIMS_CHOICES has a mistake at byte 5"));
    OK(claim_choices_pin("site=d"));
    EXPECT_STATUS(claim_select(&site, NULL), CLAIM_INVALID);
    cr_expect(error_mentions("no such variant"));
}

Test(select, malformed_selectors_are_refused)
{
    static const claim_variant twins[] = {{"a", work, 0, NULL}, {"a", work, 1, NULL}};
    static claim_selector wrong[] = {
        {"two words", PLAIN, 1, .every = 0}, {"none", PLAIN, 0, .every = 0},
        {"many", PLAIN, 17, .every = 0},     {"twins", twins, 2, .every = 0},
        {NULL, PLAIN, 1, .every = 0},        {"never", &GUARDED[1], 1, .every = 0},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        EXPECT_STATUS(claim_select(&wrong[i], &(struct job){.forbids_b = true}), CLAIM_INVALID);
    cr_expect(error_mentions("no variant of never applies"));
    EXPECT_STATUS(claim_select(NULL, NULL), CLAIM_INVALID);
}
