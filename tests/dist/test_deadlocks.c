/* A move fails, and does not hang, if the holder of an array is waiting for it. */
#include "runtime/deadlock.h"
#include "tests/dist/fixture.h"

#include <pthread.h>
#include <unistd.h>

TestSuite(deadlocks, .init = eight_tiles, .timeout = 30);

/* Two arrays of different families, which lie on two places of three and so are due to move. */
struct scene {
    claim_t claim;
    claim_array arrays[2];
};

static struct scene set_scene(void)
{
    simulate_tiles(3, 1);
    struct scene scene = {.claim = claim_of(2, 2)};
    for (size_t i = 0; i < 2; i++)
        scene.arrays[i] =
            make_numbered(scene.claim, (claim_array_spec){.dims = 1, .shape = {90 + 3 * i}});
    resize(scene.claim, 3, 3);
    return scene;
}

static void play(claim_fn *fn)
{
    struct scene scene = set_scene();
    OK(claim_infect(scene.claim, fn, &scene, sizeof scene));
    OK(claim_rebalance(scene.claim));
    cr_expect(is_numbered(scene.arrays[0]) && held_at(scene.arrays[0], 2) == 30);
    OK(claim_retreat(scene.claim));
}

static claim_place place_at(unsigned index)
{
    return claim_nth_place(claim_current(), index);
}

static void open_first(const struct scene *scene)
{
    claim_part part;
    REQUIRE(claim_array_open(scene->arrays[0], &part) == CLAIM_OK);
}

static void close_first(const struct scene *scene)
{
    REQUIRE(claim_array_close(scene->arrays[0]) == CLAIM_OK);
}

static void move_in_vain(void *arg)
{
    const struct scene *scene = arg;
    REQUIRE(claim_array_rebalance(scene->arrays[0]) == CLAIM_BUSY);
    REQUIRE(strstr(claim_error(), "cannot move or end") != NULL);
}

static void move(void *arg)
{
    const struct scene *scene = arg;
    REQUIRE(claim_array_rebalance(scene->arrays[0]) == CLAIM_OK);
}

static void try_all_kinds_of_move(void *arg)
{
    const struct scene *scene = arg;
    move_in_vain(arg);
    REQUIRE(claim_array_destroy(scene->arrays[0]) == CLAIM_BUSY);
    REQUIRE(claim_reinvade_with(scene->claim, shape_of(2, 2), NULL, NULL) == CLAIM_BUSY);
    REQUIRE(claim_array_rebalance(scene->arrays[1]) == CLAIM_OK);
}

static void wait_for_a_child(void *scene)
{
    claim_scope scope;
    open_first(scene);
    claim_finish_begin(&scope);
    claim_at_async(place_at(1), try_all_kinds_of_move, scene, sizeof(struct scene));
    REQUIRE(claim_finish_end(&scope) == CLAIM_OK);
    close_first(scene);
}

Test(deadlocks, the_holder_waits_in_a_finish)
{
    play(wait_for_a_child);
}

static void call_home(void *scene)
{
    REQUIRE(claim_at(place_at(0), move_in_vain, scene, sizeof(struct scene)) == CLAIM_OK);
}

static void hold_and_call_on(void *scene)
{
    open_first(scene);
    REQUIRE(claim_at(place_at(2), call_home, scene, sizeof(struct scene)) == CLAIM_OK);
    close_first(scene);
}

static void call_the_holder(void *scene)
{
    REQUIRE(claim_at(place_at(1), hold_and_call_on, scene, sizeof(struct scene)) == CLAIM_OK);
}

Test(deadlocks, the_holder_waits_through_a_chain_of_places)
{
    play(call_the_holder);
}

static void spawn_a_move(const claim_part *part, void *scene)
{
    if (part->first[0] == 0)
        claim_at_async(place_at(1), move_in_vain, scene, sizeof(struct scene));
}

static void loop_and_spawn(void *arg)
{
    const struct scene *scene = arg;
    REQUIRE(claim_array_for(1, scene->arrays, spawn_a_move, scene, sizeof *scene) == CLAIM_OK);
}

Test(deadlocks, a_loop_waits_for_what_its_body_spawns)
{
    play(loop_and_spawn);
}

static void meet_the_mover(void *scene)
{
    const bool moves = claim_team_rank() == 1;
    if (!moves)
        open_first(scene);
    claim_barrier();
    if (moves)
        move_in_vain(scene);
    claim_barrier();
    if (!moves)
        close_first(scene);
}

static void team_with_a_mover(void *scene)
{
    REQUIRE(claim_team(meet_the_mover, scene, sizeof(struct scene)) == CLAIM_OK);
}

Test(deadlocks, the_holders_wait_at_a_barrier)
{
    play(team_with_a_mover);
}

static void set_mark(const struct scene *scene)
{
    REQUIRE(claim_array_put(scene->arrays[1], 1, 1, &(int64_t){-1}) == CLAIM_OK);
}

static void await_mark(const struct scene *scene)
{
    for (int64_t mark = 1; mark == 1; usleep(200))
        REQUIRE(claim_array_get(scene->arrays[1], 1, 1, &mark) == CLAIM_OK);
}

static void destroy_in_vain(void *arg)
{
    const struct scene *scene = arg;
    set_mark(scene);
    REQUIRE(claim_array_destroy(scene->arrays[0]) == CLAIM_BUSY);
}

static void hold_and_shrink(void *scene)
{
    open_first(scene);
    claim_at_async(place_at(1), destroy_in_vain, scene, sizeof(struct scene));
    await_mark(scene);
    REQUIRE(claim_reinvade_with(claim_current(), shape_of(1, 1), NULL, NULL) == CLAIM_BUSY);
    close_first(scene);
}

Test(deadlocks, the_holder_waits_for_a_place_to_drain)
{
    play(hold_and_shrink);
}

static void do_nothing(void *arg)
{
    (void)arg;
}

static void hold_and_start_a_team(void *scene)
{
    open_first(scene);
    set_mark(scene);
    REQUIRE(claim_team(do_nothing, NULL, 0) == CLAIM_OK);
    close_first(scene);
}

static void *infect_to_hold(void *scene)
{
    cr_expect_eq(claim_infect(((struct scene *)scene)->claim, hold_and_start_a_team, scene,
                              sizeof(struct scene)),
                 CLAIM_OK);
    return NULL;
}

static pthread_t rival;
static struct scene rivals_scene;

/* The rival needs the place's only core, which a wait for the last member gives it. */
static void move_while_a_rival_queues(void *scene)
{
    if (claim_team_rank() == 0)
        REQUIRE(pthread_create(&rival, NULL, infect_to_hold, &rivals_scene) == 0);
    if (claim_team_rank() == 2) {
        await_mark(scene);
        move_in_vain(scene);
    }
}

static void team_with_a_rival(void *scene)
{
    REQUIRE(claim_team(move_while_a_rival_queues, scene, sizeof(struct scene)) == CLAIM_OK);
}

Test(deadlocks, the_holder_waits_for_its_turn_at_a_team)
{
    struct scene scene = rivals_scene = set_scene();
    OK(claim_infect(scene.claim, team_with_a_rival, &scene, sizeof scene));
    pthread_join(rival, NULL);
    OK(claim_retreat(scene.claim));
}

static void move_what_the_other_holds(void *arg)
{
    const struct scene *scene = arg;
    const unsigned rank = claim_team_rank();
    claim_part part;
    uint64_t refusals = 0;
    if (rank < 2)
        REQUIRE(claim_array_open(scene->arrays[rank], &part) == CLAIM_OK);
    claim_barrier();
    if (rank < 2) {
        refusals = claim_array_rebalance(scene->arrays[1 - rank]) == CLAIM_BUSY;
        REQUIRE(claim_array_close(scene->arrays[rank]) == CLAIM_OK);
    }
    REQUIRE(claim_all_reduce(&refusals, 1, CLAIM_U64, CLAIM_SUM) == CLAIM_OK && refusals > 0);
}

static void team_of_two_movers(void *scene)
{
    REQUIRE(claim_team(move_what_the_other_holds, scene, sizeof(struct scene)) == CLAIM_OK);
}

Test(deadlocks, each_moves_what_the_other_holds)
{
    play(team_of_two_movers);
}

static void dawdle(void *arg)
{
    (void)arg;
    usleep(3 * LONG_WAIT_NS / 1000);
}

/* The mover is a child, but its parent waits for something else while it holds the array. */
static void wait_for_others(void *scene)
{
    claim_scope scope;
    claim_finish_begin(&scope);
    open_first(scene);
    claim_at_async(place_at(1), move, scene, sizeof(struct scene));
    REQUIRE(claim_at(place_at(2), dawdle, NULL, 0) == CLAIM_OK);
    close_first(scene);
    REQUIRE(claim_finish_end(&scope) == CLAIM_OK);
}

/* And here the holders wait long at a barrier, but not for the mover. */
static void wait_for_a_slow_member(void *scene)
{
    open_first(scene);
    claim_barrier();
    if (claim_team_rank() == 0)
        claim_at_async(place_at(1), move, scene, sizeof(struct scene));
    if (claim_team_rank() == 2)
        dawdle(NULL);
    claim_barrier();
    close_first(scene);
}

static void team_with_a_slow_member(void *scene)
{
    REQUIRE(claim_team(wait_for_a_slow_member, scene, sizeof(struct scene)) == CLAIM_OK);
}

Test(deadlocks, a_long_wait_for_something_else_is_none)
{
    play(wait_for_others);
}

Test(deadlocks, a_long_barrier_that_the_mover_has_no_part_in_is_none)
{
    play(team_with_a_slow_member);
}
