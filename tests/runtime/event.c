#include "tests/runtime/expect.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(event, .init = four_tiles_of_two, .timeout = 30);

enum { STEPS = 200, MEMBERS = 8, SIDE = 24 };

static SHARED claim_events events;

static claim_event nth(size_t index)
{
    return (claim_event){events, index};
}

static void run_with_events(size_t count, const char *want, claim_fn *fn, claim_status expected)
{
    claim_t claim;
    OK(invade(want, &claim));
    OK(claim_events_create(count, &events));
    EXPECT_STATUS(claim_infect(claim, fn, NULL, 0), expected);
    OK(claim_retreat(claim));
}

static SHARED unsigned front[STEPS][MEMBERS];

static void sweep(void *arg)
{
    (void)arg;
    const size_t rank = claim_team_rank();
    for (size_t step = 0; step < STEPS; step++) {
        if (rank > 0)
            CHECK(claim_event_wait(nth(step * MEMBERS + rank - 1)) == CLAIM_OK);
        front[step][rank] = 1 + (rank > 0 ? front[step][rank - 1] : 0);
        claim_event_post(nth(step * MEMBERS + rank));
    }
}

static void run_wavefront(void *arg)
{
    CHECK(claim_team(sweep, arg, 0) == CLAIM_OK);
}

Test(event, a_wavefront_passes_through_a_team)
{
    run_with_events((size_t)STEPS * MEMBERS, "cores(8)", run_wavefront, CLAIM_OK);
    for (size_t step = 0; step < STEPS; step++)
        cr_assert_eq(front[step][MEMBERS - 1], MEMBERS);
}

static SHARED uint64_t paths[SIDE * SIDE];

static void add_paths(void *arg)
{
    const size_t cell = *(size_t *)arg;
    const bool on_edge = cell < SIDE || cell % SIDE == 0;
    paths[cell] = on_edge ? 1 : paths[cell - 1] + paths[cell - SIDE];
    claim_event_post(nth(cell));
}

static void start_cell(void *arg)
{
    const size_t cell = *(size_t *)arg;
    const claim_event before[] = {nth(cell - 1), nth(cell - SIDE)};
    claim_async_after(before, cell < SIDE || cell % SIDE == 0 ? 0 : 2, add_paths, arg, sizeof cell);
}

static void start_grid_backwards(void *arg)
{
    (void)arg;
    for (size_t cell = (size_t)SIDE * SIDE; cell-- > 0;)
        claim_at_async(claim_nth_place(claim_current(), cell % 4), start_cell, &cell, sizeof cell);
}

Test(event, activities_start_after_their_events_at_any_place)
{
    run_with_events((size_t)SIDE * SIDE, "cores(8)", start_grid_backwards, CLAIM_OK);
    cr_expect_eq(paths[SIDE * SIDE - 1], UINT64_C(8233430727600)); /* 46 choose 23 */
}

static void wait_for_first(void *arg)
{
    (void)arg;
    const claim_status status = claim_event_wait(nth(0));
    claim_fail(status, claim_error());
}

static void post_first(void *arg)
{
    (void)arg;
    claim_event_post(nth(0));
}

static void post_under_waiter(void *arg)
{
    claim_async(post_first, arg, 0);
    claim_async(wait_for_first, arg, 0);
}

Test(event, a_waiter_leaves_its_only_core_to_the_poster)
{
    run_with_events(1, "cores(1)", post_under_waiter, CLAIM_OK);
}

static void wait_before_barrier(void *arg)
{
    if (claim_team_rank() == 1)
        wait_for_first(arg);
    claim_barrier();
}

static void run_stuck_team(void *arg)
{
    const claim_status status = claim_team(wait_before_barrier, arg, 0);
    claim_fail(status, claim_error());
}

static void start_cycle(void *arg)
{
    (void)arg;
    claim_async_after(&(claim_event){events, 0}, 1, count_one, NULL, 0); /* it would crash */
}

Test(event, a_wait_that_nothing_can_end_fails, ONE_PROCESS("only one process tells a standstill"))
{
    claim_fn *const stuck[] = {wait_for_first, run_stuck_team, start_cycle};
    for (size_t i = 0; i < sizeof stuck / sizeof *stuck; i++) {
        run_with_events(1, "cores(4)", stuck[i], CLAIM_INVALID);
        cr_expect(error_mentions("can never be posted"), "%s", claim_error());
    }
}

static void wait_in_child(void *status)
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(10);
        _exit(claim_events_create(1, &events) != CLAIM_OK ||
              run_in("cores(1)", wait_for_first, NULL) != CLAIM_INVALID ||
              !error_mentions("can never be posted"));
    }
    CHECK(waitpid(child, status, 0) == child);
}

Test(event, the_child_of_a_fork_does_not_count_on_its_parents_activities,
     ONE_PROCESS("only one process tells a standstill"))
{
    int status = -1;
    OK(run_in("cores(1)", wait_in_child, &status));
    cr_expect_eq(status, 0);
}

static void post_late(void *arg)
{
    claim_async(wait_for_first, arg, 0);
    usleep(250000);
    post_first(arg);
}

static void *enter_twice(void *entered)
{
    OK(run_in("cores(1)", count_one, entered));
    usleep(250000);
    OK(run_in("cores(1)", post_first, NULL));
    return NULL;
}

Test(event, a_wait_does_not_fail_for_being_long, ONE_PROCESS("only one process tells a standstill"))
{
    run_with_events(1, "cores(2)", post_late, CLAIM_OK);

    OK(claim_events_create(1, &events));
    pthread_t thread;
    atomic_uint *entered = fresh_counter();
    cr_assert_eq(pthread_create(&thread, NULL, enter_twice, entered), 0);
    spin_until(entered, 1);
    OK(run_in("cores(1)", wait_for_first, NULL));
    pthread_join(thread, NULL);
}

static void *wait_in_own_claim(void *status)
{
    *(claim_status *)status = run_in("cores(1)", wait_for_first, NULL);
    return NULL;
}

Test(event, the_maker_of_events_can_post_though_it_has_not_been_in_a_claim,
     ONE_PROCESS("only one process tells a standstill"))
{
    OK(claim_events_create(1, &events));
    claim_status status = CLAIM_FAILED;
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, wait_in_own_claim, &status), 0);
    usleep(250000);
    OK(run_in("cores(1)", post_first, NULL));
    pthread_join(thread, NULL);
    cr_expect_eq(status, CLAIM_OK);
}

static void arm_at_leaving_place(void *arg)
{
    start_cycle(arg);
    claim_event_post(nth(1));
}

static void shrink_before_posting(void *arg)
{
    claim_at_async(claim_nth_place(claim_current(), 1), arm_at_leaving_place, arg, 0);
    CHECK(claim_event_wait(nth(1)) == CLAIM_OK);
    CHECK(reinvade_with(claim_current(), "cores(1)", NULL, NULL) == CLAIM_OK);
    post_first(arg);
}

Test(event, a_wait_fails_if_its_poster_waits_for_its_place_to_leave,
     ONE_PROCESS("only one process tells a standstill"))
{
    run_with_events(2, "cores(2) && places(2)", shrink_before_posting, CLAIM_INVALID);
    cr_expect(error_mentions("can never be posted"), "%s", claim_error());
}

static void post_twice(void *arg)
{
    post_first(arg);
    post_first(arg);
}

static void destroy_while_awaited(void *arg)
{
    start_cycle(arg);
    CHECK(claim_events_destroy(events) == CLAIM_OK);
}

Test(event, misuse_names_its_cause)
{
    run_with_events(1, "cores(1)", post_twice, CLAIM_INVALID);
    cr_expect(error_mentions("posted twice"));
    run_with_events(0, "cores(1)", wait_for_first, CLAIM_INVALID);
    cr_expect(error_mentions("not below the count"));
    run_with_events(1, "cores(1)", destroy_while_awaited, CLAIM_INVALID);
    cr_expect(error_mentions("destroyed while it was awaited"));
    EXPECT_STATUS(run_in("cores(1)", post_first, NULL), CLAIM_INVALID);
    cr_expect(error_mentions("have been destroyed"));
    EXPECT_STATUS(claim_events_destroy(events), CLAIM_INVALID);
    EXPECT_STATUS(claim_event_wait(nth(0)), CLAIM_INVALID);
    cr_expect(error_mentions("outside any claim"));
    EXPECT_STATUS(claim_events_create(SIZE_MAX / 2, &events), CLAIM_NO_MEMORY);
}
