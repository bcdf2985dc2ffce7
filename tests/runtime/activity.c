#include "tests/runtime/expect.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

TestSuite(activity, .init = four_cores, .timeout = 20);

struct fib {
    unsigned n;
    unsigned long *result;
};

static void fib(void *arg)
{
    const struct fib *call = arg;
    const pthread_t thread = pthread_self();
    unsigned long left = call->n;
    unsigned long right = 0;
    if (call->n >= 2) {
        claim_scope scope;
        claim_finish_begin(&scope);
        claim_async(fib, &(struct fib){call->n - 1, &left}, sizeof *call);
        fib(&(struct fib){call->n - 2, &right});
        CHECK(claim_finish_end(&scope) == CLAIM_OK);
    }
    CHECK(pthread_equal(thread, pthread_self()));
    *call->result = left + right;
}

Test(activity, nested_finishes_compute_fib_and_stay_on_their_threads)
{
    unsigned long result = 0;
    OK(run_in("cores(4)", fib, &(struct fib){22, &result}));
    cr_expect_eq(result, 17711);
}

static atomic_uint leaves;

static void branch(void *arg)
{
    unsigned depth = *(unsigned *)arg;
    if (depth-- == 0) {
        count_one(&leaves);
        return;
    }
    claim_async(branch, &depth, sizeof depth);
    claim_async(branch, &depth, sizeof depth);
}

Test(activity, a_finish_waits_for_what_its_activities_spawn)
{
    OK(run_in("cores(4)", branch, &(unsigned){14}));
    cr_expect_eq(leaves, 1U << 14);
}

static void meet(void *arg)
{
    count_one(arg);
    spin_until(arg, 4);
}

static void spawn_three_and_meet(void *arg)
{
    for (int i = 0; i < 3; i++)
        claim_async(meet, arg, 0);
    meet(arg);
}

Test(activity, idle_cores_take_work_while_its_spawner_computes)
{
    for (int round = 0; round < 50; round++)
        OK(run_in("cores(4)", spawn_three_and_meet, fresh_counter()));
}

static void check_pattern(void *arg)
{
    const unsigned char *bytes = arg;
    CHECK((uintptr_t)arg % _Alignof(max_align_t) == 0);
    for (unsigned i = 0; i < bytes[0]; i++)
        CHECK(bytes[i] == (unsigned char)(bytes[0] + i));
    count_one(&leaves);
}

static void spawn_every_size(void *arg)
{
    (void)arg;
    unsigned char bytes[255];
    for (unsigned size = 1; size <= sizeof bytes; size++) {
        for (unsigned i = 0; i < size; i++)
            bytes[i] = (unsigned char)(size + i);
        claim_async(check_pattern, bytes, size);
    }
}

Test(activity, closures_of_every_size_are_copied)
{
    OK(run_in("cores(2)", spawn_every_size, NULL));
    cr_expect_eq(leaves, 255);
}

static void spawn_many(void *arg)
{
    for (int i = 0; i < 100000; i++)
        claim_async(count_one, arg, 0);
}

Test(activity, a_flat_loop_of_spawns_runs_each_once)
{
    OK(run_in("cores(1)", spawn_many, &leaves));
    OK(run_in("cores(4)", spawn_many, &leaves));
    cr_expect_eq(leaves, 200000);
}

static void fail_with(void *why)
{
    claim_fail(CLAIM_FAILED, why);
}

static void fail_in_a_grandchild(void *arg)
{
    claim_async(fail_with, arg, 0);
}

static void catch_failure(void *arg)
{
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_async(fail_in_a_grandchild, arg, 0);
    CHECK(claim_finish_end(&scope) == CLAIM_FAILED);
    CHECK(strcmp(claim_error(), arg) == 0);

    claim_finish_begin(&scope);
    claim_fail(CLAIM_BUSY, "first");
    claim_fail(CLAIM_FAILED, "second");
    CHECK(claim_finish_end(&scope) == CLAIM_BUSY && error_mentions("first"));
}

Test(activity, the_first_failure_reaches_the_innermost_finish_only)
{
    OK(run_in("cores(4)", catch_failure, (char[]){"100% of %s stays text"}));
    EXPECT_STATUS(run_in("cores(4)", fail_in_a_grandchild, (char[]){"uncaught"}), CLAIM_FAILED);
    cr_expect_str_eq(claim_error(), "uncaught");
}

static void mark_range(size_t begin, size_t end, void *arg)
{
    atomic_uchar *marks = arg;
    for (size_t i = begin; i < end; i++)
        marks[i]++;
}

static void loop_over_many_ranges(void *arg)
{
    (void)arg;
    static const size_t counts[] = {0, 1, 2, 3, 17, 1000, 200003};
    for (size_t k = 0; k < sizeof counts / sizeof *counts; k++) {
        atomic_uchar *marks = calloc(counts[k] + 10, 1);
        CHECK(claim_for(5, 5 + counts[k], mark_range, marks) == CLAIM_OK);
        for (size_t i = 0; i < counts[k] + 10; i++)
            CHECK(marks[i] == (i >= 5 && i < 5 + counts[k]));
        free(marks);
    }
}

Test(activity, a_loop_covers_its_range_once)
{
    OK(run_in("cores(1)", loop_over_many_ranges, NULL));
    OK(run_in("cores(4)", loop_over_many_ranges, NULL));
}

static void meet_in_range(size_t begin, size_t end, void *arg)
{
    for (size_t i = begin; i < end; i++)
        meet(arg);
}

static void loop_of_four(void *arg)
{
    CHECK(claim_for(SIZE_MAX - 4, SIZE_MAX, meet_in_range, arg) == CLAIM_OK);
}

Test(activity, four_long_iterations_run_at_once_on_four_cores)
{
    OK(run_in("cores(4)", loop_of_four, fresh_counter()));
}

static void meet_all_cores(size_t begin, size_t end, void *arg)
{
    atomic_fetch_add((atomic_uint *)arg, end - begin == 1);
    spin_until(arg, 32);
}

static void loop_behind_another_task(void *arg)
{
    claim_async(do_nothing, NULL, 0);
    CHECK(claim_for(0, 32, meet_all_cores, arg) == CLAIM_OK);
}

Test(activity, long_iterations_reach_every_core_whatever_else_is_queued)
{
    simulate_tiles(1, 32);
    OK(run_in("cores(32)", loop_behind_another_task, fresh_counter()));
}

static double harmonic(size_t begin, size_t end, void *arg)
{
    (void)arg;
    double sum = 0;
    for (size_t i = begin; i < end; i++)
        sum += 1 / (double)i;
    return sum;
}

static void sum_harmonic(void *sum)
{
    CHECK(claim_sum(1, 1000001, harmonic, NULL, sum) == CLAIM_OK);
}

Test(activity, a_sum_has_the_same_bits_on_any_cores)
{
    double alone = 0;
    double together = 0;
    OK(run_in("cores(1)", sum_harmonic, &alone));
    OK(run_in("cores(3)", sum_harmonic, &together));
    cr_expect_float_eq(alone, 14.392726722865724, 1e-12);
    cr_expect_eq(alone, together);
}

/* A loop is shared at first, and runs on its caller once it is known to be short. */
static void sum_short_ranges(void *arg)
{
    (void)arg;
    for (size_t end = 1; end < 600; end += 7) {
        double first = 0;
        CHECK(claim_sum(1, end, harmonic, NULL, &first) == CLAIM_OK);
        const double error = first - harmonic(1, end, NULL);
        CHECK(error * error < 1e-26);
        for (int round = 0; round < 20; round++) {
            double again = 0;
            CHECK(claim_sum(1, end, harmonic, NULL, &again) == CLAIM_OK && again == first);
        }
    }
}

Test(activity, a_short_sum_has_the_same_bits_whether_or_not_it_is_shared)
{
    OK(run_in("cores(3)", sum_short_ranges, NULL));
}

enum { TEXT_BYTES = 200 };

static void spell(size_t begin, size_t end, void *partial, void *arg)
{
    strncat(partial, (const char *)arg + begin, end - begin);
}

static void join(void *left, const void *right, void *arg)
{
    (void)arg;
    strncat(left, right, TEXT_BYTES - 1 - strlen(left));
}

static void reduce_text(void *text)
{
    char result[TEXT_BYTES] = "";
    const claim_reduction reduction = {sizeof result, 3, spell, join};
    CHECK(claim_reduce(0, strlen(text), &reduction, result, text) == CLAIM_OK);
    CHECK(strcmp(result, text) == 0);
}

Test(activity, a_reduction_keeps_the_order_of_indices)
{
    OK(run_in("cores(4)", reduce_text, (char[]){"the quick brown fox jumps over the lazy dog"}));
}

static atomic_uint stage;

static void outlast_the_waiter(void *arg)
{
    (void)arg;
    count_one(&stage);
    spin_until(&stage, 2);
}

/* If it ran on the waiter's stack, the waiter could never get to stage 3. */
static void unrelated(void *arg)
{
    (void)arg;
    count_one(&stage);
    spin_until(&stage, 3);
}

static void wait_beside_unrelated_work(void *other_claim)
{
    claim_async(unrelated, NULL, 0);
    CHECK(claim_infect(*(claim_t *)other_claim, outlast_the_waiter, NULL, 0) == CLAIM_OK);
    count_one(&stage);
}

static void add_a_core_at_stage_two(void *claim)
{
    spin_until(&stage, 2);
    CHECK(reinvade(*(claim_t *)claim, "cores(2)") == CLAIM_OK);
}

Test(activity, other_work_runs_on_the_waiters_core_but_not_on_its_stack)
{
    claim_t waiter;
    claim_t other;
    OK(invade("cores(1)", &waiter));
    OK(invade("cores(2)", &other));
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_infect_async(waiter, wait_beside_unrelated_work, &other, sizeof other);
    claim_infect_async(other, add_a_core_at_stage_two, &waiter, sizeof waiter);
    OK(claim_finish_end(&scope));
    cr_expect_eq(stage, 3);
}

struct changing_loop {
    bool heavy, reduces;
    pthread_t caller;
    atomic_uint done, elsewhere;
};

/* Once heavy, the caller's first piece outlasts a tick, and its later ones wait for a helper. */
static void light_then_heavy(size_t begin, size_t end, void *arg)
{
    struct changing_loop *loop = arg;
    if (loop->heavy && !pthread_equal(pthread_self(), loop->caller))
        count_one(&loop->elsewhere);
    else if (loop->heavy && begin == 0)
        nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
    else if (loop->heavy)
        spin_until(&loop->elsewhere, 1);
    atomic_fetch_add(&loop->done, (unsigned)(end - begin));
}

static void reduce_light_then_heavy(size_t begin, size_t end, void *partial, void *arg)
{
    /* A reduction looks at the clock after its first piece, and shares from the fourth on. */
    if (begin == 0 || begin >= 4)
        light_then_heavy(begin, end, arg);
    else
        count_one(&((struct changing_loop *)arg)->done);
    *(size_t *)partial += end - begin;
}

static void add_sizes(void *left, const void *right, void *arg)
{
    (void)arg;
    *(size_t *)left += *(const size_t *)right;
}

static void run_changing_loop(void *arg)
{
    struct changing_loop *loop = arg;
    loop->caller = pthread_self();
    for (unsigned round = 1; round <= 1000; round++) {
        loop->heavy = round == 1000;
        const claim_reduction reduction = {sizeof(size_t), 1, reduce_light_then_heavy, add_sizes};
        size_t count = 0;
        CHECK(loop->reduces
                  ? claim_reduce(0, 32, &reduction, &count, loop) == CLAIM_OK && count == 32
                  : claim_for(0, 100, light_then_heavy, loop) == CLAIM_OK);
        CHECK(atomic_load(&loop->done) == (loop->reduces ? 32 : 100) * round);
    }
}

Test(activity, a_loop_that_was_always_short_is_shared_once_it_proves_long)
{
    OK(run_in("cores(4)", run_changing_loop, &(struct changing_loop){0}));
    OK(run_in("cores(4)", run_changing_loop, &(struct changing_loop){.reduces = true}));
}
