/* What bindings for other languages are built on. */
#include "tests/runtime/expect.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(embedding, .init = four_cores, .timeout = 20);

Test(embedding, the_version_is_the_same_as_text_and_as_a_number)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%d.%d.%d", CLAIM_VERSION_NUMBER / 10000,
                   CLAIM_VERSION_NUMBER / 100 % 100, CLAIM_VERSION_NUMBER % 100);
    cr_expect_str_eq(claim_version(), text);
}

static claim_t entered(const char *want)
{
    claim_t claim;
    OK(invade(want, &claim));
    OK(claim_enter(claim));
    return claim;
}

Test(embedding, leave_waits_for_what_the_thread_spawned)
{
    const claim_t claim = entered("cores(3)");
    cr_expect_eq(claim_current().id, claim.id);
    EXPECT_STATUS(claim_enter(claim), CLAIM_INVALID);
    EXPECT_STATUS(claim_retreat(claim), CLAIM_BUSY);
    atomic_uint *count = fresh_counter();
    OK(claim_team(count_one, count, 0));
    OK(reinvade(claim, "cores(1)"));
    OK(reinvade(claim, "cores(4)"));
    for (int i = 0; i < 100; i++)
        claim_async(count_one, count, 0);
    OK(claim_leave());
    cr_expect_eq(*count, 103);
    cr_expect_eq(claim_current().id, 0);
    EXPECT_STATUS(claim_leave(), CLAIM_INVALID);
    OK(claim_retreat(claim));
    EXPECT_STATUS(claim_enter(claim), CLAIM_INVALID);
}

static void try_to_leave(void *arg)
{
    (void)arg;
    CHECK(claim_leave() == CLAIM_INVALID);
}

Test(embedding, only_the_code_that_entered_can_leave)
{
    const claim_t claim = entered("cores(1)");
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_async(try_to_leave, NULL, 0);
    OK(claim_finish_end(&scope));
    claim_async(try_to_leave, NULL, 0);
    OK(claim_leave());
    OK(claim_retreat(claim));
}

Test(embedding, leave_reports_failures_and_cleans_up)
{
    const claim_t claim = entered("cores(2)");
    claim_fail(CLAIM_FAILED, "no good");
    EXPECT_STATUS(claim_leave(), CLAIM_FAILED);
    cr_expect(error_mentions("no good"));

    OK(claim_enter(claim));
    claim_scope left_open;
    claim_finish_begin(&left_open);
    EXPECT_STATUS(claim_leave(), CLAIM_INVALID);
    cr_expect_eq(claim_current().id, 0);

    claim_array array;
    claim_part part;
    OK(claim_array_create(claim, &(claim_array_spec){.type = CLAIM_F64, .dims = 1, .shape = {8}},
                          &array));
    OK(claim_enter(claim));
    OK(claim_array_open(array, &part));
    EXPECT_STATUS(claim_leave(), CLAIM_INVALID);
    OK(claim_array_destroy(array));
    OK(claim_retreat(claim));
}

static void *enter_and_end(void *claim)
{
    return claim_enter(*(claim_t *)claim) == CLAIM_OK ? claim : NULL;
}

Test(embedding, a_thread_that_ends_leaves_its_claim)
{
    claim_t claim;
    OK(invade("cores(1)", &claim));
    pthread_t thread;
    void *result = NULL;
    cr_assert_eq(pthread_create(&thread, NULL, enter_and_end, &claim), 0);
    pthread_join(thread, &result);
    cr_expect_eq(result, &claim);
    OK(claim_retreat(claim));
}

Test(embedding, the_child_of_a_fork_is_in_no_claim_and_may_leave)
{
    const claim_t claim = entered("cores(1)");
    const pid_t child = fork();
    if (child == 0)
        _exit(claim_current().id == 0 && claim_leave() == CLAIM_OK ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    cr_expect_eq(status, 0);
    OK(claim_leave());
    OK(claim_retreat(claim));
}

static void write_byte(void *descriptor)
{
    CHECK(write(*(int *)descriptor, "x", 1) == 1);
}

Test(embedding, the_only_core_goes_on_working_during_a_blocking_call)
{
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    claim_block_begin(); /* outside any claim, both do nothing */
    claim_block_end();
    const claim_t claim = entered("cores(1)");
    claim_async(write_byte, &ends[1], 0);
    claim_block_begin();
    char byte = 0;
    cr_expect_eq(read(ends[0], &byte, 1), 1);
    claim_block_end();
    claim_block_begin(); /* left open */
    OK(claim_leave());
    OK(claim_retreat(claim));
}

static void on_signal(int number)
{
    (void)number;
    claim_interrupt(); // NOLINT(bugprone-signal-handler,cert-sig30-c): safe by its contract
}

static void signal_at_once(size_t begin, size_t end, void *done)
{
    (void)raise(SIGUSR1);
    atomic_fetch_add((atomic_size_t *)done, end - begin);
}

static double signal_and_count(size_t begin, size_t end, void *done)
{
    signal_at_once(begin, end, done);
    return (double)(end - begin);
}

Test(embedding, an_interrupt_ends_loops_until_the_resume)
{
    enum { COUNT = 1000000 };
    (void)signal(SIGUSR1, on_signal);
    for (int alone = 0; alone < 2; alone++) {
        const claim_t claim = entered(alone ? "cores(1)" : "cores(4)");
        atomic_size_t done = 0;
        EXPECT_STATUS(claim_for(0, COUNT, signal_at_once, &done), CLAIM_INTERRUPTED);
        cr_expect(done > 0 && done <= 4);
        cr_expect(claim_interrupted());
        done = 0;
        EXPECT_STATUS(claim_for(0, COUNT, signal_at_once, &done), CLAIM_INTERRUPTED);
        cr_expect_eq(done, 0);

        OK(claim_resume());
        double sum = -1;
        EXPECT_STATUS(claim_sum(0, COUNT, signal_and_count, &done, &sum), CLAIM_INTERRUPTED);
        cr_expect(sum < 0 && done > 0 && done < COUNT / 100);
        OK(claim_leave());
        OK(claim_retreat(claim));
        OK(claim_resume());
        cr_expect(!claim_interrupted());
    }
}

static void *interrupt_soon(void *thread)
{
    usleep(30000); /* most likely the invade is waiting by then, and either order is right */
    pthread_kill(*(pthread_t *)thread, SIGUSR1);
    return NULL;
}

Test(embedding, an_interrupt_ends_only_requests_that_wait)
{
    (void)signal(SIGUSR1, on_signal);
    claim_t held, other;
    OK(invade("cores(3)", &held));
    pthread_t self = pthread_self(), thread;
    cr_assert_eq(pthread_create(&thread, NULL, interrupt_soon, &self), 0);
    EXPECT_STATUS(invade("cores(2) && wait(600)", &other), CLAIM_INTERRUPTED);
    pthread_join(thread, NULL);
    OK(invade("cores(1) && wait(600)", &other));
    EXPECT_STATUS(reinvade(other, "cores(2) && wait(600)"), CLAIM_INTERRUPTED);
    cr_expect(claim_cores(held) == 3 && claim_cores(other) == 1);
    OK(claim_retreat(other));
    OK(claim_resume());
    cr_expect_eq(free_cores(), 1);
}

Test(embedding, structs_may_be_of_an_older_or_a_newer_version)
{
    claim_t claim;
    OK(invade("cores(2)", &claim));
    const claim_place home = claim_nth_place(claim, 0);
    struct {
        claim_place_info known;
        size_t added;
    } info = {.added = 1};
    OK(claim_place_inspect_sized(home, &info.known, sizeof info));
    cr_expect(info.known.cores == 2 && info.added == 0);
    EXPECT_STATUS(claim_place_inspect_sized(home, &info.known, 8), CLAIM_INVALID);

    struct {
        claim_local_spec known;
        size_t added;
    } spec = {{.size = 8}, 0};
    claim_local local;
    OK(claim_local_create_sized(claim, &spec.known, sizeof spec, &local));
    spec.added = 1;
    EXPECT_STATUS(claim_local_create_sized(claim, &spec.known, sizeof spec, &local), CLAIM_INVALID);
    cr_expect(error_mentions("newer version"));
    claim_learner *learner;
    EXPECT_STATUS(claim_learner_create_sized(&(claim_learner_spec){0}, 8, &learner), CLAIM_INVALID);

/* The symbols that programs built against 0.2.0 call. */
#undef claim_place_inspect
#undef claim_local_create
#undef claim_learner_create
    info.added = 1;
    OK(claim_place_inspect(home, &info.known));
    cr_expect_eq(info.added, 1);
    OK(claim_local_create(claim, &spec.known, &local));
    OK(claim_learner_create(&(claim_learner_spec){0}, &learner));
    claim_learner_destroy(learner);
    OK(claim_retreat(claim));
}
