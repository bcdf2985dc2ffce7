/* A move fails, and does not hang, if the holder of an array is waiting for it. */
#include "runtime/deadlock.h"
#include "tests/dist/fixture.h"

#include <pthread.h>
#include <unistd.h>

TestSuite(deadlocks, .init = eight_tiles, .timeout = 30);

/* Two arrays of different families, which lie on two places of three and so are due to move. */
struct setup {
    claim_t claim;
    claim_array arrays[2];
};

static struct setup make_setup(void)
{
    simulate_tiles(3, 1);
    struct setup setup = {.claim = claim_of(2, 2)};
    for (size_t i = 0; i < 2; i++)
        setup.arrays[i] =
            make_numbered(setup.claim, (claim_array_spec){.dims = 1, .shape = {90 + 3 * i}});
    resize(setup.claim, 3, 3);
    return setup;
}

static void run_case(claim_fn *fn)
{
    struct setup setup = make_setup();
    OK(claim_infect(setup.claim, fn, &setup, sizeof setup));
    OK(claim_rebalance(setup.claim));
    cr_expect(is_numbered(setup.arrays[0]) && held_at(setup.arrays[0], 2) == 30);
    OK(claim_retreat(setup.claim));
}

static claim_place place_at(unsigned index)
{
    return claim_nth_place(claim_current(), index);
}

static void open_first(const struct setup *setup)
{
    claim_part part;
    REQUIRE(claim_array_open(setup->arrays[0], &part) == CLAIM_OK);
}

static void close_first(const struct setup *setup)
{
    REQUIRE(claim_array_close(setup->arrays[0]) == CLAIM_OK);
}

static void move_expecting_busy(void *arg)
{
    const struct setup *setup = arg;
    REQUIRE(claim_array_rebalance(setup->arrays[0]) == CLAIM_BUSY);
    REQUIRE(strstr(claim_error(), "cannot move or end") != NULL);
}

static void move(void *arg)
{
    const struct setup *setup = arg;
    REQUIRE(claim_array_rebalance(setup->arrays[0]) == CLAIM_OK);
}

static void try_all_kinds_of_move(void *arg)
{
    const struct setup *setup = arg;
    move_expecting_busy(arg);
    REQUIRE(claim_array_destroy(setup->arrays[0]) == CLAIM_BUSY);
    REQUIRE(claim_reinvade_with(setup->claim, shape_of(2, 2), NULL, NULL) == CLAIM_BUSY);
    REQUIRE(claim_array_rebalance(setup->arrays[1]) == CLAIM_OK);
}

static void wait_for_a_child(void *setup)
{
    claim_scope scope;
    open_first(setup);
    claim_finish_begin(&scope);
    claim_at_async(place_at(1), try_all_kinds_of_move, setup, sizeof(struct setup));
    REQUIRE(claim_finish_end(&scope) == CLAIM_OK);
    close_first(setup);
}

Test(deadlocks, the_holder_waits_in_a_finish)
{
    run_case(wait_for_a_child);
}

static void call_home(void *setup)
{
    REQUIRE(claim_at(place_at(0), move_expecting_busy, setup, sizeof(struct setup)) == CLAIM_OK);
}

static void hold_and_call_on(void *setup)
{
    open_first(setup);
    REQUIRE(claim_at(place_at(2), call_home, setup, sizeof(struct setup)) == CLAIM_OK);
    close_first(setup);
}

static void call_the_holder(void *setup)
{
    REQUIRE(claim_at(place_at(1), hold_and_call_on, setup, sizeof(struct setup)) == CLAIM_OK);
}

Test(deadlocks, the_holder_waits_through_a_chain_of_places)
{
    run_case(call_the_holder);
}

static void spawn_a_move(const claim_part *part, void *setup)
{
    if (part->first[0] == 0)
        claim_at_async(place_at(1), move_expecting_busy, setup, sizeof(struct setup));
}

static void loop_and_spawn(void *arg)
{
    const struct setup *setup = arg;
    REQUIRE(claim_array_for(1, setup->arrays, spawn_a_move, setup, sizeof *setup) == CLAIM_OK);
}

Test(deadlocks, a_loop_waits_for_what_its_body_spawns)
{
    run_case(loop_and_spawn);
}

static void meet_the_mover(void *setup)
{
    const bool moves = claim_team_rank() == 1;
    if (!moves)
        open_first(setup);
    claim_barrier();
    if (moves)
        move_expecting_busy(setup);
    claim_barrier();
    if (!moves)
        close_first(setup);
}

static void team_with_a_mover(void *setup)
{
    REQUIRE(claim_team(meet_the_mover, setup, sizeof(struct setup)) == CLAIM_OK);
}

Test(deadlocks, the_holders_wait_at_a_barrier)
{
    run_case(team_with_a_mover);
}

static void set_mark(const struct setup *setup)
{
    REQUIRE(claim_array_put(setup->arrays[1], 1, 1, &(int64_t){-1}) == CLAIM_OK);
}

static void await_mark(const struct setup *setup)
{
    for (int64_t mark = 1; mark == 1; usleep(200))
        REQUIRE(claim_array_get(setup->arrays[1], 1, 1, &mark) == CLAIM_OK);
}

static void destroy_expecting_busy(void *arg)
{
    const struct setup *setup = arg;
    set_mark(setup);
    REQUIRE(claim_array_destroy(setup->arrays[0]) == CLAIM_BUSY);
}

static void hold_and_shrink(void *setup)
{
    open_first(setup);
    claim_at_async(place_at(1), destroy_expecting_busy, setup, sizeof(struct setup));
    await_mark(setup);
    REQUIRE(claim_reinvade_with(claim_current(), shape_of(1, 1), NULL, NULL) == CLAIM_BUSY);
    close_first(setup);
}

Test(deadlocks, the_holder_waits_for_a_place_to_drain)
{
    run_case(hold_and_shrink);
}

static void do_nothing(void *arg)
{
    (void)arg;
}

static void hold_and_start_a_team(void *setup)
{
    open_first(setup);
    set_mark(setup);
    REQUIRE(claim_team(do_nothing, NULL, 0) == CLAIM_OK);
    close_first(setup);
}

static void *infect_to_hold(void *setup)
{
    cr_expect_eq(claim_infect(((struct setup *)setup)->claim, hold_and_start_a_team, setup,
                              sizeof(struct setup)),
                 CLAIM_OK);
    return NULL;
}

static pthread_t rival;
static struct setup other_setup;

/* The rival needs the place's only core, which a wait for the last member gives it. */
static void move_while_a_rival_queues(void *setup)
{
    if (claim_team_rank() == 0)
        REQUIRE(pthread_create(&rival, NULL, infect_to_hold, &other_setup) == 0);
    if (claim_team_rank() == 2) {
        await_mark(setup);
        move_expecting_busy(setup);
    }
}

static void team_with_a_rival(void *setup)
{
    REQUIRE(claim_team(move_while_a_rival_queues, setup, sizeof(struct setup)) == CLAIM_OK);
}

Test(deadlocks, the_holder_waits_for_its_turn_at_a_team)
{
    struct setup setup = other_setup = make_setup();
    OK(claim_infect(setup.claim, team_with_a_rival, &setup, sizeof setup));
    pthread_join(rival, NULL);
    OK(claim_retreat(setup.claim));
}

static void move_what_the_other_holds(void *arg)
{
    const struct setup *setup = arg;
    const unsigned rank = claim_team_rank();
    claim_part part;
    uint64_t refusals = 0;
    if (rank < 2)
        REQUIRE(claim_array_open(setup->arrays[rank], &part) == CLAIM_OK);
    claim_barrier();
    if (rank < 2) {
        refusals = claim_array_rebalance(setup->arrays[1 - rank]) == CLAIM_BUSY;
        REQUIRE(claim_array_close(setup->arrays[rank]) == CLAIM_OK);
    }
    REQUIRE(claim_all_reduce(&refusals, 1, CLAIM_U64, CLAIM_SUM) == CLAIM_OK && refusals > 0);
}

static void team_of_two_movers(void *setup)
{
    REQUIRE(claim_team(move_what_the_other_holds, setup, sizeof(struct setup)) == CLAIM_OK);
}

Test(deadlocks, each_moves_what_the_other_holds)
{
    run_case(team_of_two_movers);
}

static void sleep_long(void *arg)
{
    (void)arg;
    usleep(3 * LONG_WAIT_NS / 1000);
}

/* The mover is a child, but its parent waits for something else while it holds the array. */
static void wait_for_others(void *setup)
{
    claim_scope scope;
    claim_finish_begin(&scope);
    open_first(setup);
    claim_at_async(place_at(1), move, setup, sizeof(struct setup));
    REQUIRE(claim_at(place_at(2), sleep_long, NULL, 0) == CLAIM_OK);
    close_first(setup);
    REQUIRE(claim_finish_end(&scope) == CLAIM_OK);
}

/* And here the holders wait long at a barrier, but not for the mover. */
static void wait_for_a_slow_member(void *setup)
{
    open_first(setup);
    claim_barrier();
    if (claim_team_rank() == 0)
        claim_at_async(place_at(1), move, setup, sizeof(struct setup));
    if (claim_team_rank() == 2)
        sleep_long(NULL);
    claim_barrier();
    close_first(setup);
}

static void team_with_a_slow_member(void *setup)
{
    REQUIRE(claim_team(wait_for_a_slow_member, setup, sizeof(struct setup)) == CLAIM_OK);
}

Test(deadlocks, a_long_wait_for_something_else_is_none)
{
    run_case(wait_for_others);
}

Test(deadlocks, a_long_barrier_that_the_mover_has_no_part_in_is_none)
{
    run_case(team_with_a_slow_member);
}
