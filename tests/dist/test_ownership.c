/* Open parts and exchanges belong to their activity, whichever thread runs it. */
#include "tests/dist/fixture.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

TestSuite(ownership, .init = eight_tiles, .timeout = 30);

static claim_array with_halo(claim_t claim)
{
    return make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {100}, .halo = {1}});
}

static void open_part(void *array)
{
    claim_part part;
    REQUIRE(claim_array_open(*(claim_array *)array, &part) == CLAIM_OK);
}

static void begin_exchange(void *array)
{
    REQUIRE(claim_array_exchange_begin(*(claim_array *)array) == CLAIM_OK);
}

static void end_nothing(void *arg)
{
    const claim_array array = *(claim_array *)arg;
    REQUIRE(claim_array_close(array) == CLAIM_INVALID);
    REQUIRE(claim_array_exchange_end(array) == CLAIM_INVALID);
    REQUIRE(claim_array_exchange(array) == CLAIM_OK);
}

struct child {
    claim_array array;
    claim_fn *fn;
    atomic_bool started;
};

static void child_main(void *arg)
{
    struct child *child = arg;
    atomic_store(&child->started, true);
    child->fn(&child->array);
}

/* On one core the child runs on its parent's thread. On two, the parent sees that it is stolen. */
static claim_status run_child(claim_fn *fn, claim_array array)
{
    struct child child = {array, fn, false};
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_async(child_main, &child, 0);
    while (claim_cores(claim_current()) > 1 && !atomic_load(&child.started))
        sched_yield();
    return claim_finish_end(&scope);
}

static void parent_main(void *arg)
{
    const claim_array array = *(claim_array *)arg;
    claim_scope scope;
    claim_finish_begin(&scope);
    open_part(arg);
    REQUIRE(claim_finish_end(&scope) == CLAIM_OK);
    begin_exchange(arg);
    REQUIRE(run_child(end_nothing, array) == CLAIM_OK);
    REQUIRE(run_child(open_part, array) == CLAIM_INVALID);
    REQUIRE(strstr(claim_error(), "an array still open") != NULL);
    REQUIRE(run_child(begin_exchange, array) == CLAIM_INVALID);
    REQUIRE(strstr(claim_error(), "an exchange still open") != NULL);
    REQUIRE(claim_array_destroy(array) == CLAIM_BUSY);

    claim_finish_begin(&scope);
    const claim_status closed = claim_array_close(array);
    REQUIRE(claim_finish_end(&scope) == CLAIM_OK && closed == CLAIM_OK);
    REQUIRE(claim_array_exchange_end(array) == CLAIM_OK);
    REQUIRE(claim_array_destroy(array) == CLAIM_OK);
}

Test(ownership, a_child_gets_the_same_statuses_whether_or_not_it_is_stolen)
{
    for (unsigned cores = 1; cores <= 2; cores++) {
        const claim_t claim = claim_of(1, cores);
        claim_array array = with_halo(claim);
        OK(claim_infect(claim, parent_main, &array, sizeof array));
        OK(claim_retreat(claim));
    }
}

static void open_in_piece(size_t begin, size_t end, void *array)
{
    (void)begin;
    (void)end;
    open_part(array);
}

static void leave_open_in_each_way(void *array)
{
    const claim_place other = claim_nth_place(claim_current(), 1);
    REQUIRE(claim_at(other, begin_exchange, array, sizeof(claim_array)) == CLAIM_INVALID);
    REQUIRE(claim_at(claim_here(), open_part, array, sizeof(claim_array)) == CLAIM_INVALID);
    REQUIRE(claim_for(0, 100, open_in_piece, array) == CLAIM_INVALID);
    REQUIRE(claim_team(begin_exchange, array, sizeof(claim_array)) == CLAIM_INVALID);
    REQUIRE(strstr(claim_error(), "an exchange still open") != NULL);
    REQUIRE(claim_array_destroy(*(claim_array *)array) == CLAIM_OK);
}

Test(ownership, what_any_kind_of_activity_leaves_open_fails_it_and_delays_no_destroy)
{
    const claim_t claim = claim_of(2, 3);
    claim_array array = with_halo(claim);
    OK(claim_infect(claim, leave_open_in_each_way, &array, sizeof array));
    OK(claim_retreat(claim));
}

static void *begin_and_exit(void *array)
{
    return claim_array_exchange_begin(*(claim_array *)array) == CLAIM_OK ? array : NULL;
}

Test(ownership, an_exchange_outside_any_claim_ends_with_its_thread)
{
    const claim_t claim = claim_of(2, 2);
    claim_array array = with_halo(claim);
    pthread_t thread;
    void *begun = NULL;
    cr_assert_eq(pthread_create(&thread, NULL, begin_and_exit, &array), 0);
    pthread_join(thread, &begun);
    cr_assert_not_null(begun);
    OK(claim_array_destroy(array));
    OK(claim_retreat(claim));
}
