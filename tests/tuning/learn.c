/* Programs are formulas for a unit's time, run against the real manager on a simulated machine. */
#include "tests/runtime/expect.h"
#include "tests/tuning/fake_clock.h"
#include "tuning/scaling.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef double program(double cores);

static double doubles(double cores)
{
    return 1 / cores;
}

static double gets_slower(double cores)
{
    return cores;
}

static double best_on_twelve(double cores)
{
    return 1 / cores + 0.02 + cores / 144;
}

static double best_on_three(double cores)
{
    return 1 / cores + cores / 9;
}

static claim_t claim;
static claim_learner *learner;
static claim_constraint *want;

static void start(const char *text, claim_learner_spec spec)
{
    spec.clock = fake_clock;
    want = claim_constraint_parse(text);
    OK(claim_invade(want, &claim));
    OK(claim_learner_create(&spec, &learner));
}

static void finish(void)
{
    claim_learner_destroy(learner);
    claim_constraint_free(want);
    claim_retreat(claim);
}

TestSuite(learn, .fini = finish, .timeout = 20);

struct run {
    double efficiency; /* against the best size, noise apart */
    unsigned least, most, changes;
};

static struct run run(program *unit, unsigned best, unsigned units)
{
    struct run run = {.least = UINT_MAX};
    double total = 0;
    claim_status status = CLAIM_OK;
    for (unsigned i = 0; i < units && status == CLAIM_OK; i++) {
        const unsigned before = claim_cores(claim);
        status = claim_unit_begin(learner, claim, want);
        const unsigned cores = claim_cores(claim), work = 1 + i % 3;
        spend(work * unit(cores) / 1000);
        total += unit(cores);
        run.changes += cores != before;
        run.least = cores < run.least ? cores : run.least;
        run.most = cores > run.most ? cores : run.most;
        if (status == CLAIM_OK)
            status = claim_unit_end(learner, work);
    }
    OK(status);
    run.efficiency = units * unit(best) / total;
    return run;
}

static void two_cores(void)
{
    simulate_tiles(1, 2);
}

static void many_cores(void)
{
    simulate_tiles(1, 128);
}

Test(learn, a_program_that_doubles_keeps_both_cores, .init = two_cores)
{
    start("cores(1,all)", (claim_learner_spec){0});
    cr_expect_eq(claim_learner_curve(learner, NULL, 0), 0);
    cr_expect_gt(run(doubles, 2, 3000).efficiency, 0.98);
    unsigned curve[4];
    cr_assert_eq(claim_learner_curve(learner, curve, 4), 2);
    cr_expect(curve[0] == 100 && curve[1] == 200);
}

Test(learn, a_program_that_gets_slower_gives_a_core_back, .init = two_cores)
{
    start("cores(1,all)", (claim_learner_spec){0});
    cr_expect_gt(run(gets_slower, 1, 3000).efficiency, 0.975);
    while (claim_cores(claim) == 2)
        run(gets_slower, 1, 1);
    cr_expect_eq(free_cores(), 1);
}

Test(learn, a_large_machine_takes_few_trials, .init = many_cores)
{
    start("cores(1,all)", (claim_learner_spec){0});
    cr_expect_leq(run(best_on_twelve, 12, 40).changes, 5);
    cr_expect_gt(run(best_on_twelve, 12, 200).efficiency, 0.97);
    unsigned curve[128];
    cr_assert_eq(claim_learner_curve(learner, curve, 128), 12);
    cr_expect_float_eq(curve[11], 100 * best_on_twelve(1) / best_on_twelve(12), 5);
}

Test(learn, noise_seldom_misleads_it, .init = many_cores)
{
    start("cores(1,32)", (claim_learner_spec){0});
    add_noise(0.1, 15);
    cr_expect_gt(run(best_on_twelve, 12, 3000).efficiency, 0.94);
}

Test(learn, follows_changes_of_phase, .init = many_cores)
{
    start("cores(1,16)", (claim_learner_spec){0});
    run(doubles, 16, 500);
    cr_expect_gt(run(best_on_three, 3, 2000).efficiency, 0.9);
    run(doubles, 16, 300);
    cr_expect_gt(run(doubles, 16, 1000).efficiency, 0.97);
}

Test(learn, notices_a_change_that_its_own_size_hides, .init = two_cores)
{
    start("cores(1,all)", (claim_learner_spec){0});
    run(gets_slower, 1, 1000);
    run(doubles, 2, 1000);
    cr_expect_gt(run(doubles, 2, 1000).efficiency, 0.98);
}

Test(learn, a_guess_is_the_start_and_is_corrected, .init = many_cores)
{
    start("cores(1,16) && curve(100,110)", (claim_learner_spec){0});
    const struct run first = run(doubles, 16, 16);
    cr_expect(first.least == 2 && first.most == 2);
    cr_expect_eq(run(doubles, 16, 20).most, 16);
}

Test(learn, trials_keep_to_the_stated_overhead_and_limits, .init = many_cores)
{
    start("cores(5,8)", (claim_learner_spec){.overhead = 0.001, .warm_up = 0.1});
    cr_expect_eq(run(doubles, 8, 390).changes, 0);
    const struct run later = run(doubles, 8, 20000);
    cr_expect(later.least == 5 && later.most == 8 && later.changes >= 4);
    cr_expect_gt(later.efficiency, 0.999);
}

Test(learn, the_manager_shares_by_the_learnt_curve, .init = many_cores)
{
    start("cores(1,all)", (claim_learner_spec){0});
    run(best_on_three, 3, 45);
    cr_expect_geq(free_cores(), 120);
}

Test(learn, sticky_keeps_every_place, .init = four_tiles_of_two)
{
    start("cores(1,all)", (claim_learner_spec){0});
    cr_expect_eq(run(gets_slower, 4, 500).least, 4);
}

Test(learn, two_phase_lets_places_leave, .init = four_tiles_of_two)
{
    start("cores(1,all)", (claim_learner_spec){.two_phase = true});
    cr_expect_eq(run(gets_slower, 1, 500).least, 1);
}

static void three_tiles_of_eight(void)
{
    simulate_tiles(3, 8);
}

static void agree_on_size(void *cores)
{
    uint32_t members = 1;
    CHECK(claim_all_reduce(&members, 1, CLAIM_U32, CLAIM_SUM) == CLAIM_OK);
    CHECK(members == *(unsigned *)cores && claim_cores(claim_current()) == members);
}

static void learn_with_teams(void *arg)
{
    (void)arg;
    unsigned at_best = 0;
    for (int i = 0; i < 80; i++) {
        CHECK(claim_unit_begin(learner, claim, want) == CLAIM_OK);
        unsigned cores = claim_cores(claim);
        CHECK(claim_team(agree_on_size, &cores, sizeof cores) == CLAIM_OK);
        spend(best_on_twelve(cores) / 1000);
        CHECK(claim_unit_end(learner, 1) == CLAIM_OK);
        at_best += cores == 12;
    }
    CHECK(at_best >= 40);
}

Test(learn, all_places_follow_what_is_learnt, .init = three_tiles_of_eight)
{
    start("cores(1,all)", (claim_learner_spec){.two_phase = true});
    cr_assert_eq(claim_places(claim), 3);
    OK(claim_infect(claim, learn_with_teams, NULL, 0));
    cr_expect_eq(claim_learner_curve(learner, NULL, 0), 12);
}

/* On ranks, the first has a smaller machine than the others. */
static void small_first_host(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    simulate_tiles(3, rank != NULL && strcmp(rank, "0") == 0 ? 1 : 8);
}

Test(learn, a_small_first_host_does_not_limit_the_curve, .init = small_first_host)
{
    start("cores(1,all)", (claim_learner_spec){0});
    const unsigned all = claim_cores(claim);
    cr_expect_geq(all, 17);
    run(doubles, all, 60);
    cr_expect_geq(claim_learner_curve(learner, NULL, 0), all);
    cr_expect_eq(run(doubles, all, 20).most, all);
}

Test(learn, misuse_is_refused, .init = two_cores)
{
    EXPECT_STATUS(claim_learner_create(&(claim_learner_spec){.overhead = 2}, &learner),
                  CLAIM_INVALID);
    start("cores(1)", (claim_learner_spec){0});
    EXPECT_STATUS(claim_unit_end(learner, 1), CLAIM_INVALID);
    EXPECT_STATUS(claim_unit_begin(learner, claim, NULL), CLAIM_INVALID);
    EXPECT_STATUS(claim_unit_begin(learner, (claim_t){0}, want), CLAIM_INVALID);
    OK(claim_unit_begin(learner, claim, want));
    EXPECT_STATUS(claim_unit_end(learner, NAN), CLAIM_INVALID);
}

Test(scaling, three_points_give_the_law, .timeout = 10)
{
    const struct scaling_point points[] = {
        {16, best_on_twelve(16)}, {512, best_on_twelve(512)}, {4096, best_on_twelve(4096)}};
    const struct scaling scaling = scaling_fit(points, 3);
    for (unsigned cores = 1; cores <= 4096; cores++)
        cr_assert_float_eq(scaling_cost(&scaling, cores) / best_on_twelve(cores), 1, 1e-6);
}

Test(scaling, any_points_give_a_sound_curve_through_them, .timeout = 10)
{
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        struct scaling_point points[6];
        const size_t count = 1 + random_below(&seed, 6);
        for (unsigned i = 0, cores = 0; i < count; i++) {
            cores += 1 + (unsigned)random_below(&seed, 40);
            points[i] = (struct scaling_point){cores, exp((double)random_below(&seed, 8) - 12)};
        }
        const struct scaling scaling = scaling_fit(points, count);
        for (size_t i = 0; i < count; i++)
            cr_assert_float_eq(scaling_cost(&scaling, points[i].cores) / points[i].cost, 1, 1e-9);
        unsigned curve[256];
        claim_constraint *sound =
            claim_scalability_curve(curve, scaling_curve(&scaling, 256, curve));
        cr_assert(sound != NULL && curve[0] == 100);
        claim_constraint_free(sound);
    }
}
