#include "tests/runtime/expect.h"

#include <criterion/redirect.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(misuse, .init = four_cores, .timeout = 20);

static atomic_uint ran;

Test(misuse, a_retreated_handle_stays_dead_when_its_memory_is_reused)
{
    claim_t old;
    claim_t fresh;
    OK(invade("cores(1)", &old));
    const claim_place place = claim_nth_place(old, 0);
    OK(claim_retreat(old));
    OK(invade("cores(1)", &fresh));
    const claim_t bad[] = {old, {0}, {UINT64_MAX}, {claim_nth_place(fresh, 0).id}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        EXPECT_STATUS(claim_retreat(bad[i]), CLAIM_INVALID);
        EXPECT_STATUS(reinvade(bad[i], "cores(1)"), CLAIM_INVALID);
        EXPECT_STATUS(claim_infect(bad[i], count_one, &ran, 0), CLAIM_INVALID);
        cr_expect(error_mentions(bad[i].id == 0 ? "claim_current() does outside" : "retreated"));
        cr_expect(claim_cores(bad[i]) == 0 && claim_places(bad[i]) == 0);
    }
    cr_expect_null(claim_alloc(place, 1));
    cr_expect_eq(ran, 0);
}

Test(misuse, activities_need_a_claim, .init = cr_redirect_stderr)
{
    four_cores();
    claim_async(count_one, &ran, 0);
    cr_expect(error_mentions("claim_async was called outside any claim"));
    OK(run_in("cores(1)", do_nothing, NULL));
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_async(count_one, &ran, 0);
    claim_at_async(claim_here(), count_one, &ran, 0);
    claim_barrier();
    claim_yield();
    EXPECT_STATUS(claim_finish_end(&scope), CLAIM_INVALID);
    EXPECT_STATUS(claim_team(count_one, &ran, 0), CLAIM_INVALID);
    EXPECT_STATUS(claim_at(claim_here(), count_one, &ran, 0), CLAIM_INVALID);
    EXPECT_STATUS(claim_for(0, 1, NULL, NULL), CLAIM_INVALID);
    EXPECT_STATUS(claim_sum(0, 1, NULL, NULL, NULL), CLAIM_INVALID);
    cr_expect(error_mentions("claim_sum was called outside any claim"));
    cr_expect(ran == 0 && claim_current().id == 0);
}

Test(misuse, a_bad_constraint_is_reported_by_the_invade)
{
    claim_t claim;
    EXPECT_STATUS(claim_invade(claim_and(claim_pe_quantity(3, 2), claim_elastic()), &claim),
                  CLAIM_INVALID);
    cr_expect(error_mentions("3") && claim.id == 0);
    EXPECT_STATUS(invade("cores(1)", NULL), CLAIM_INVALID);
}

Test(misuse, a_bad_variable_is_named)
{
    static const char *const names[] = {"CLAIMS_TOPOLOGY", "CLAIMS_TILE", "CLAIMS_MANAGER"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        four_cores();
        setenv(names[i], "no such thing", 1);
        cr_expect_neq(invade("cores(1)", &(claim_t){0}), CLAIM_OK);
        cr_expect(error_mentions(names[i]), "%s", claim_error());
    }
}

static void misuse_from_inside(void *other)
{
    CHECK(claim_retreat(claim_current()) == CLAIM_BUSY);
    CHECK(claim_at(claim_nth_place(*(claim_t *)other, 0), do_nothing, NULL, 0) ==
          CLAIM_NO_SUCH_PLACE);
    CHECK(error_mentions("another claim"));
    CHECK(claim_at(claim_here(), NULL, NULL, 0) == CLAIM_INVALID);
    CHECK(claim_at(claim_here(), do_nothing, other, (size_t)-1) == CLAIM_INVALID);
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_async(do_nothing, NULL, 8);
    CHECK(claim_finish_end(&scope) == CLAIM_INVALID && error_mentions("NULL"));
    CHECK(claim_finish_end(&scope) == CLAIM_INVALID && error_mentions("already ended"));
    CHECK(claim_finish_end(NULL) == CLAIM_INVALID);
}

Test(misuse, bad_calls_in_an_activity_get_a_status)
{
    claim_t other;
    OK(invade("cores(1)", &other));
    OK(run_in("cores(2)", misuse_from_inside, &other));
}

static void return_early(void *arg)
{
    claim_scope scope;
    claim_finish_begin(&scope);
    for (int i = 0; i < 100; i++)
        claim_async(count_one, arg, 0);
}

static void end_out_of_order(void *arg)
{
    claim_scope scope;
    claim_finish_begin(&scope);
    return_early(arg);
    CHECK(claim_finish_end(&scope) == CLAIM_INVALID && ran == 100);
    claim_async(return_early, arg, 0);
}

Test(misuse, a_finish_left_open_is_still_waited_for)
{
    EXPECT_STATUS(run_in("cores(4)", end_out_of_order, &ran), CLAIM_INVALID);
    cr_expect(error_mentions("returned between") && ran == 200);
}

Test(misuse, the_child_of_a_fork_gets_an_error_on_its_parents_handles)
{
    claim_t claim;
    OK(invade("cores(2)", &claim));
    OK(claim_infect(claim, count_one, &ran, 0));
    const pid_t child = fork();
    if (child == 0)
        _exit(claim_infect(claim, do_nothing, NULL, 0) != CLAIM_INVALID ||
              claim_retreat(claim) != CLAIM_INVALID ||
              run_in("cores(2)", return_early, &ran) != CLAIM_INVALID || ran != 101);
    int status = -1;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_expect_eq(status, 0);
    OK(claim_retreat(claim));
}

static void *take_lock_often(void *stop)
{
    while (*(atomic_uint *)stop == 0)
        (void)claim_local_destroy((claim_local){0});
    return NULL;
}

Test(misuse, the_child_of_a_fork_gets_the_locks_that_another_thread_held)
{
    atomic_uint stop = 0;
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, take_lock_often, &stop), 0);
    int status = 0;
    for (int i = 0; i < 30 && status == 0; i++) {
        const pid_t child = fork();
        if (child == 0) {
            alarm(5);
            _exit(claim_local_destroy((claim_local){0}) != CLAIM_INVALID);
        }
        cr_assert_eq(waitpid(child, &status, 0), child);
    }
    stop = 1;
    pthread_join(thread, NULL);
    cr_expect_eq(status, 0);
}

static int fork_with_work_queued(int argc, char **argv)
{
    (void)argv;
    claim_async(count_one, &ran, 0);
    const pid_t child = fork();
    int status = -1;
    return child == 0 ? argc : waitpid(child, &status, 0) == child ? status : -1;
}

Test(misuse, the_child_of_a_fork_may_return_from_the_app)
{
    const int result = claim_main(7, NULL, fork_with_work_queued);
    if (result == 7)
        _exit((int)ran); /* the child, which must not have run its parent's activity */
    cr_expect(result == 0 && ran == 1);
}

Test(misuse, idle_workers_take_no_signals)
{
    OK(run_in("cores(4)", do_nothing, NULL));
    usleep(20000);
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    kill(getpid(), SIGUSR2);
    usleep(20000);
    cr_expect_eq(sigwaitinfo(&awaited, NULL), SIGUSR2);
}

static int leave_work_behind(int argc, char **argv)
{
    claim_change *left_open = NULL;
    claim_async(count_one, &ran, 0);
    CHECK(claim_cores(claim_current()) == 1);
    CHECK(request(claim_current(), "cores(3)", &left_open) == CLAIM_OK);
    if (argv != NULL)
        claim_fail(CLAIM_FAILED, "nobody caught this");
    return argc;
}

Test(misuse, claim_main_cleans_up_and_reports, .init = cr_redirect_stderr)
{
    four_cores();
    cr_expect_eq(claim_main(7, NULL, leave_work_behind), 7);
    cr_expect(ran == 1 && free_cores() == 4);
    cr_expect_neq(claim_main(0, (char *[]){NULL}, leave_work_behind), 0);
    cr_expect_neq(claim_main_with(NULL, 0, NULL, leave_work_behind), 0);
    cr_expect_eq(ran, 2);
}

static void spawn_nothing(void)
{
    claim_async(NULL, NULL, 0);
}

static void send_nowhere(void)
{
    claim_at_async((claim_place){0}, free, NULL, 0);
}

static void see_failures_at_once(void *arg)
{
    (void)arg;
    void (*const calls[])(void) = {spawn_nothing, send_nowhere, claim_barrier};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        claim_scope scope;
        claim_finish_begin(&scope);
        CHECK(!claim_has_failed());
        calls[i]();
        CHECK(claim_has_failed());
        CHECK(claim_finish_end(&scope) == (i == 1 ? CLAIM_NO_SUCH_PLACE : CLAIM_INVALID));
    }
}

Test(misuse, a_spawn_or_barrier_that_fails_shows_before_the_finish_ends)
{
    OK(run_in("cores(2)", see_failures_at_once, NULL));
}
