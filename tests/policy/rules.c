/* One rule of docs/policy.md in each test. */
#include "tests/policy/world.h"

#include <criterion/criterion.h>
#include <string.h>

static struct machine *machine;
static struct world *world;

static void load(const char *topology)
{
    cr_assert_eq(machine_load(topology, NULL, &machine), CLAIM_OK, "%s", claim_error());
    world = world_create(machine);
}

/* Tile t has cores 4t to 4t + 3, and 1 GiB. */
static void two_tiles(void)
{
    load("node:2(memory=1073741824) core:4 pu:1");
}

static void unload(void)
{
    world_free(world);
    machine_free(machine);
}

TestSuite(rules, .init = two_tiles, .fini = unload, .timeout = 10);

static const uint64_t GIB = 1 << 30;

static struct demand *demand(unsigned claim)
{
    return &world->demands[claim][0];
}

static void set_curve(unsigned claim, const unsigned *curve, size_t count)
{
    demand(claim)->curve = curve;
    demand(claim)->curve_count = count;
}

static void set_mask(unsigned claim, core_word cores)
{
    world->masks[claim][0] = cores;
    world->processes[claim].allowed = world->masks[claim];
}

static void set_user(unsigned claim, unsigned user)
{
    world->processes[claim].user = user;
    world->input.user_count = larger(world->input.user_count, user + 1);
}

static void settle(void)
{
    world_decide(world);
    world_apply(world);
}

static unsigned hold(unsigned min, unsigned max, enum elasticity elasticity)
{
    unsigned claim = world_ask(world, min, max);
    demand(claim)->elasticity = elasticity;
    settle();
    return claim;
}

static void reinvade(unsigned claim)
{
    world_reinvade(world, claim, false);
    settle();
}

static unsigned count(unsigned claim)
{
    return world->outcomes[claim].core_count;
}

static core_word cores(unsigned claim)
{
    core_word set = 0;
    for (unsigned k = 0; k < count(claim); k++)
        set_add(&set, world->outcomes[claim].cores[k]);
    return set;
}

static void expect_refusal(unsigned claim, enum policy_verdict verdict, const char *sentence)
{
    char text[200];
    world_decide(world);
    cr_assert_eq(world->outcomes[claim].verdict, verdict);
    policy_describe(&world->input, claim, &world->outcomes[claim], text, sizeof text);
    cr_expect_str_eq(text, sentence);
}

Test(rules, no_claims_is_no_error)
{
    const struct policy_outcome *outcomes;
    cr_expect_eq(policy_decide(world->policy, &(struct policy_input){0}, &outcomes), CLAIM_OK);
}

Test(rules, equals_share_evenly_on_a_tile_each)
{
    unsigned a = world_ask(world, 1, CLAIM_ALL), b = world_ask(world, 1, CLAIM_ALL);
    settle();
    cr_expect_eq(cores(a), 0x0f);
    cr_expect_eq(cores(b), 0xf0);
}

Test(rules, a_core_that_adds_nothing_is_given_only_for_the_minimum)
{
    unsigned a = world_ask(world, 1, 8), b = world_ask(world, 3, 8);
    const unsigned curve[] = {100, 150, 150, 140};
    set_curve(a, curve, 4);
    set_curve(b, curve, 4);
    settle();
    cr_expect_eq(count(a), 2);
    cr_expect_eq(count(b), 3);
}

Test(rules, a_plain_holder_gives_way_in_its_reinvade_and_does_not_take_it_back)
{
    unsigned first = hold(1, CLAIM_ALL, PLAIN), second = hold(1, CLAIM_ALL, PLAIN);
    cr_expect_eq(world->outcomes[second].verdict, POLICY_NOT_NOW);
    cr_expect_eq(world->outcomes[second].share, 4);
    cr_expect(world->outcomes[first].should_ask);
    reinvade(first);
    cr_expect_eq(cores(first), 0x0f);
    cr_expect_eq(cores(second), 0xf0);
    settle();
    cr_expect(!world->outcomes[first].should_ask && !world->outcomes[second].should_ask);

    unsigned third = hold(1, CLAIM_ALL, ELASTIC);
    reinvade(second);
    cr_expect(count(first) == 4 && count(second) == 2 && count(third) == 2);
    reinvade(first);
    reinvade(second);
    cr_expect(count(first) == 3 && count(second) == 3 && count(third) == 2);
}

Test(rules, cores_left_for_a_plain_holder_are_lent_to_elastic_claims_only)
{
    unsigned small = hold(1, 1, PLAIN);
    demand(small)->max_cores = CLAIM_ALL;
    unsigned other = hold(1, CLAIM_ALL, PLAIN);
    cr_expect_eq(count(other), 4);
    demand(other)->elasticity = ELASTIC;
    reinvade(other);
    cr_expect_eq(count(other), 7);
    cr_expect_eq(world->outcomes[other].share, 4);
    reinvade(small);
    cr_expect(count(small) == 4 && count(other) == 4);
}

Test(rules, appetite_frees_cores_but_never_cuts_the_minimum)
{
    unsigned idle = hold(2, CLAIM_ALL, ELASTIC);
    world->claims[idle].usable_cores = 0;
    unsigned eager = hold(1, CLAIM_ALL, PLAIN);
    cr_expect(count(idle) == 2 && count(eager) == 6);
}

Test(rules, an_elastic_holder_stays_inside_its_tiles)
{
    unsigned claim = hold(1, 2, ELASTIC);
    demand(claim)->max_cores = CLAIM_ALL;
    settle();
    cr_expect_eq(cores(claim), 0x0f);
    cr_expect(world->outcomes[claim].should_ask);
}

Test(rules, a_background_claim_is_paused_and_resumes_on_all_its_places)
{
    unsigned background = hold(2, CLAIM_ALL, BACKGROUND), front = hold(7, 7, PLAIN);
    cr_expect(count(front) == 7 && count(background) == 0);
    demand(front)->min_cores = demand(front)->max_cores = 1;
    demand(background)->max_cores = 2;
    reinvade(front);
    cr_expect(count(background) == 2 && (cores(background) & 0x0f) && (cores(background) & 0xf0));
}

Test(rules, a_paused_background_claim_is_a_guest_until_its_own_tile_has_a_core)
{
    unsigned background = hold(1, 3, BACKGROUND), front = hold(8, 8, PLAIN);
    cr_assert(count(background) == 0 && world->claims[background].kept_count == 1);
    cr_assert_eq(world->kept[background][0], 0);
    world->claims[front].role = POLICY_FIXED;
    world->claims[front].held_count = 4;
    settle();
    cr_expect(count(background) == 3 && (cores(background) & 0x0f) == 0);
    cr_expect(world->outcomes[background].is_guest && world->outcomes[background].should_ask);
    world->claims[front].held_count = 3;
    settle();
    cr_expect_eq(cores(background), 0x08);
}

Test(rules, an_idle_background_claim_has_no_minimum_set_aside)
{
    unsigned idle = hold(6, 6, BACKGROUND), busy = hold(6, 6, BACKGROUND);
    cr_assert(count(idle) == 6 && count(busy) == 0);
    for (unsigned tile = 0; tile < 2; tile++)
        world->kept[busy][world->claims[busy].kept_count++] = tile;
    for (unsigned left = 3; left-- > 0;) {
        world->claims[idle].usable_cores = world->claims[idle].held_count = left;
        settle();
        cr_expect(count(idle) == left && count(busy) == 6, "with %u left", left);
    }
}

Test(rules, an_idle_background_claim_below_its_minimum_still_gives_way)
{
    unsigned idle = hold(6, 6, BACKGROUND);
    world->claims[idle].usable_cores = world->claims[idle].held_count = 2;
    unsigned front = hold(8, 8, PLAIN);
    cr_expect(count(front) == 8 && count(idle) == 0);
}

Test(rules, a_core_that_only_keeps_a_place_does_not_unsettle_users)
{
    static const unsigned stepped[] = {100, 100, 220}, modest[] = {100, 140};
    world->withheld[0] = 0xe8;
    unsigned first = world_ask(world, 1, 3), second = world_ask(world, 1, 2);
    demand(first)->elasticity = demand(second)->elasticity = ELASTIC;
    set_curve(first, stepped, 3);
    set_curve(second, modest, 2);
    set_mask(second, 0x07);
    set_user(second, 1);
    settle();
    cr_assert(count(first) == 3 && count(second) == 1);
    settle();
    cr_expect(count(first) == 3 && count(second) == 1);
}

Test(rules, cores_are_saved_up_for_the_oldest_waiter)
{
    hold(6, 6, PLAIN);
    unsigned large = world_ask(world, 4, 4), small = world_ask(world, 1, 1);
    unsigned filler = world_ask(world, 1, CLAIM_ALL);
    demand(filler)->elasticity = BACKGROUND;
    world->claims[large].saves_up = true;
    expect_refusal(large, POLICY_NOT_NOW,
                   "the claim needs 4 cores, but other claims leave only 2 for now");
    cr_expect_eq(world->outcomes[small].verdict, POLICY_NOT_NOW);
    cr_expect_eq(count(filler), 2);
    world->claims[small].turn = 0;
    world_decide(world);
    cr_expect_eq(count(small), 1);
}

static unsigned ask_with_memory(unsigned min, unsigned max, uint64_t memory)
{
    unsigned claim = world_ask(world, min, max);
    demand(claim)->memory_per_core = memory;
    world->claims[claim].saves_up = true;
    return claim;
}

Test(rules, memory_is_saved_up_for_the_oldest_waiter)
{
    ask_with_memory(2, 2, GIB * 3 / 4);
    unsigned large = ask_with_memory(1, 1, GIB / 2), small = ask_with_memory(1, 1, GIB / 8);
    unsigned frugal = world_ask(world, 1, 1), filler = ask_with_memory(1, 2, GIB / 8);
    demand(filler)->elasticity = BACKGROUND;
    world_decide(world);
    cr_expect_eq(world->outcomes[large].obstacle, OBSTACLE_MEMORY);
    cr_expect_eq(world->outcomes[small].verdict, POLICY_NOT_NOW);
    cr_expect(count(frugal) == 1 && count(filler) == 2);
    world->claims[large].saves_up = false;
    world_decide(world);
    cr_expect_eq(count(small), 1);
}

Test(rules, a_saved_core_keeps_its_memory)
{
    set_mask(ask_with_memory(1, 1, GIB), 0xf0);
    ask_with_memory(2, 2, GIB);
    unsigned small = ask_with_memory(1, 1, GIB / 8);
    world_decide(world);
    cr_expect_eq(world->outcomes[small].verdict, POLICY_NOT_NOW);
}

Test(rules, saved_memory_bars_growth_but_shrinks_nobody)
{
    ask_with_memory(2, 2, GIB * 5 / 8);
    unsigned holder = ask_with_memory(1, 3, GIB / 8);
    settle();
    ask_with_memory(1, 1, GIB / 2);
    demand(holder)->max_cores = 5;
    reinvade(holder);
    cr_expect_eq(count(holder), 3);
}

Test(rules, nobody_shrinks_for_a_waiter_that_it_cannot_help)
{
    hold(4, 4, PLAIN);
    unsigned holder = hold(1, CLAIM_ALL, PLAIN), waiter = world_ask(world, 5, 5);
    world->claims[waiter].saves_up = true;
    reinvade(holder);
    cr_expect_eq(count(holder), 4);
}

Test(rules, a_holder_moves_off_the_only_core_that_a_waiter_may_use)
{
    unsigned holder = hold(1, 1, PLAIN), waiter = world_ask(world, 1, 1);
    set_mask(waiter, cores(holder));
    settle();
    cr_expect(world->outcomes[holder].should_ask);
    reinvade(holder);
    cr_expect(count(holder) == 1 && count(waiter) == 1);
}

Test(rules, a_user_gains_nothing_by_a_steep_curve_or_many_claims)
{
    const unsigned steep[] = {1, 1, 1, 1, 1, 1, 100000}, modest[] = {100, 101, 102, 103, 104};
    unsigned a = world_ask(world, 1, 8), b = world_ask(world, 1, 8), c = world_ask(world, 1, 8);
    set_curve(a, steep, 7);
    set_curve(c, modest, 5);
    set_user(c, 1);
    settle();
    cr_expect(count(a) + count(b) == 4 && count(c) == 4);
}

Test(rules, a_quota_is_shared_by_the_claims_of_a_process)
{
    unsigned a = world_ask(world, 1, 8), b = world_ask(world, 1, 8), c = world_ask(world, 3, 3);
    world->claims[b].process = world->claims[c].process = a;
    world->processes[a].quota = 4;
    expect_refusal(c, POLICY_NOT_NOW,
                   "the claim needs 3 cores, but the process's CPU quota leaves only 2 for now");
    cr_expect(count(a) == 2 && count(b) == 2);
}

Test(rules, what_can_never_be_met_names_its_cause)
{
    unsigned claim = world_ask(world, 9, 9);
    expect_refusal(claim, POLICY_NEVER, "the claim needs 9 cores, but this machine offers only 8");
    demand(claim)->min_cores = 5;
    demand(claim)->max_places = 1;
    expect_refusal(claim, POLICY_NEVER,
                   "the claim needs 5 cores, but its terms on places can be met with only 4");
    demand(claim)->min_places = demand(claim)->max_places = 3;
    expect_refusal(claim, POLICY_NEVER, "the claim needs 3 places, but can have cores on only 2");
    *demand(claim) = (struct demand){5, 5, 1, CLAIM_ALL, .memory_per_core = GIB / 2};
    expect_refusal(claim, POLICY_NEVER,
                   "the claim needs 5 cores, but there is enough memory for only 4");
    world->user_caps[0] = 3;
    expect_refusal(claim, POLICY_NEVER,
                   "the claim needs 5 cores, but the cap on this user leaves only 3");
    set_mask(claim, 0x2);
    expect_refusal(claim, POLICY_NEVER,
                   "the claim needs 5 cores, but the process's affinity mask allows only 1");
}

Test(rules, claims_asked_for_together_get_all_or_nothing)
{
    hold(2, 2, PLAIN);
    unsigned a = world_ask(world, 4, 4), b = world_ask(world, 4, 4);
    world->claims[a].with_next = true;
    world->claims[b].turn = world->claims[a].turn;
    expect_refusal(a, POLICY_NOT_NOW, "the claims asked for together do not all fit for now");
    demand(b)->min_cores = demand(b)->max_cores = 5;
    expect_refusal(b, POLICY_NEVER, "the claims asked for together do not all fit");
}

Test(rules, a_better_alternative_is_taken_once_it_can_be_met)
{
    unsigned other = hold(6, 6, PLAIN), claim = world_ask(world, 4, 4);
    world->demands[claim][1] = (struct demand){1, 1, 1, CLAIM_ALL, .curve = NULL};
    world->claims[claim].demand_count = 2;
    settle();
    cr_expect_eq(world->outcomes[claim].alternative, 1);
    demand(other)->min_cores = demand(other)->max_cores = 4;
    reinvade(other);
    cr_expect(world->outcomes[claim].should_ask);
    reinvade(claim);
    cr_expect(world->outcomes[claim].alternative == 0 && count(claim) == 4);
}

Test(rules, sticky_tiles_keep_a_core_above_the_maximum_and_the_favorite_goes_last)
{
    unsigned claim = hold(8, 8, PLAIN);
    demand(claim)->min_cores = demand(claim)->max_cores = 1;
    world->claims[claim].favorite_core = 6;
    world_reinvade(world, claim, true);
    settle();
    cr_expect_eq(cores(claim), 0x41);
}

Test(rules, cores_lost_to_the_cpuset_go_whatever_the_minimum)
{
    unsigned claim = world_ask(world, 8, 8);
    settle();
    set_mask(claim, 0x03);
    world_reinvade(world, claim, true);
    cr_assert_eq(policy_decide(world->policy, &world->input, &world->outcomes), CLAIM_OK);
    cr_expect(world->outcomes[claim].verdict == POLICY_GRANTED && cores(claim) == 0x03);
}

Test(rules, places_that_were_asked_for_get_even_parts)
{
    unsigned claim = world_ask(world, 4, 4);
    demand(claim)->min_places = 2;
    settle();
    cr_expect_eq(cores(claim), 0x33);
}

Test(rules, places_are_counted_in_the_clients_own_tiles)
{
    unsigned claim = world_ask(world, 1, CLAIM_ALL);
    world_deal_tiles(world, 4);
    world->processes[claim].tiles = world->own_tiles;
    demand(claim)->max_places = 1;
    world_decide(world);
    cr_expect_eq(cores(claim), 0x11);
    world_deal_tiles(world, 1);
    world->processes[claim].tiles = world->own_tiles;
    world_decide(world);
    cr_expect_eq(cores(claim), 0xff, "the old map was remembered");
}

Test(rules, busy_cores_come_last_and_withheld_ones_never)
{
    world->busy[0] = 0x3d;
    world->withheld[0] = 0x80;
    unsigned claim = hold(1, 1, PLAIN);
    cr_expect(cores(claim) == 0x02 || cores(claim) == 0x40);
    demand(claim)->max_cores = CLAIM_ALL;
    reinvade(claim);
    cr_expect_eq(cores(claim), 0x7f);
}
