#include "runtime/schedule/worker.h"
#include "tests/runtime/expect.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(spawn, .init = four_cores, .timeout = 30);

static long fib(int n);
CLAIM_TASK(long, fib, int);

static long fib(int n)
{
    if (n < 2)
        return n;
    fib_task first;
    fib_spawn(&first, n - 1);
    const long second = fib(n - 2);
    return fib_sync(&first) + second;
}

static void check_fib(void *arg)
{
    (void)arg;
    for (int round = 0; round < 8; round++)
        CHECK(fib(24) == 46368);
}

Test(spawn, a_recursion_gives_its_result_on_any_number_of_cores_and_outside_a_claim)
{
    OK(run_in("cores(1)", check_fib, NULL));
    OK(run_in("cores(4)", check_fib, NULL));
    cr_expect_eq(fib(15), 610);
}

static long count_leaves(unsigned depth, unsigned seed);
CLAIM_TASK(long, count_leaves, unsigned, unsigned);

/* Syncs in an order that the seed picks, and spawns again between syncs. */
static long count_leaves(unsigned depth, unsigned seed)
{
    if (depth == 0)
        return 1;
    count_leaves_task tasks[5];
    for (unsigned i = 0; i < 3; i++)
        count_leaves_spawn(&tasks[i], depth - 1, seed * 31 + i);
    long sum = count_leaves_sync(&tasks[seed % 3]);
    count_leaves_spawn(&tasks[seed % 3], depth - 1, seed * 31 + 3);
    count_leaves_spawn(&tasks[3], depth - 1, seed * 31 + 4);
    for (unsigned i = 0; i < 4; i++)
        sum += count_leaves_sync(&tasks[(seed / 3 + (seed & 64 ? i : 3 - i)) % 4]);
    return sum;
}

static void check_leaves(void *arg)
{
    (void)arg;
    for (unsigned seed = 0; seed < 10; seed++)
        CHECK(count_leaves(6, seed) == 15625);
}

Test(spawn, syncs_may_come_in_any_order)
{
    OK(run_in("cores(1)", check_leaves, NULL));
    OK(run_in("cores(4)", check_leaves, NULL));
}

static void cross_finishes(void *arg)
{
    atomic_uint *counter = arg;
    fib_task outer, inner;
    claim_scope scope;
    fib_spawn(&outer, 10);
    claim_async(count_one, counter, 0);
    claim_finish_begin(&scope);
    fib_spawn(&inner, 11);
    CHECK(fib_sync(&outer) == 55);
    claim_async(count_one, counter, 0);
    CHECK(claim_finish_end(&scope) == CLAIM_OK);
    CHECK(atomic_load(counter) >= 1);
    CHECK(fib_sync(&inner) == 89);
}

Test(spawn, a_sync_may_lie_in_another_finish_than_its_spawn)
{
    atomic_uint *counter = fresh_counter();
    OK(run_in("cores(1)", cross_finishes, counter));
    cr_expect_eq(atomic_load(counter), 2);
}

static void fail_and_count(atomic_uint *counter, const char *why)
{
    claim_fail(CLAIM_FAILED, why);
    count_one(counter);
}
CLAIM_VOID_TASK(fail_and_count, atomic_uint *, const char *);

static void spawn_failure(void *stolen)
{
    atomic_uint *counter = fresh_counter();
    fail_and_count_task task;
    fail_and_count_spawn(&task, counter, "on purpose");
    spin_until(counter, *(bool *)stolen);
    fail_and_count_sync(&task);
}

Test(spawn, a_failure_reaches_the_finish_whether_or_not_the_call_was_stolen)
{
    EXPECT_STATUS(run_in("cores(1)", spawn_failure, &(bool){false}), CLAIM_FAILED);
    cr_expect(error_mentions("on purpose"));
    EXPECT_STATUS(run_in("cores(2)", spawn_failure, &(bool){true}), CLAIM_FAILED);
    cr_expect(error_mentions("on purpose"));
}

/* Only a streak of short tasks splits a deque. On a slow machine none is short, so each streak is
 * said to begin in the future. */
static void spawn_until_private(void)
{
    while (!deque_is_split(&this_worker->deque)) {
        this_worker->streak_began = INT64_MAX;
        fib(12);
    }
}

struct held_core {
    atomic_uint started, released, ran;
};

static void hold_core(void *arg)
{
    struct held_core *held = arg;
    count_one(&held->started);
    spin_until(&held->released, 1);
}

static void spawn_and_never_call_again(void *arg)
{
    struct held_core *held = arg;
    claim_async(hold_core, held, 0);
    spin_until(&held->started, 1);
    spawn_until_private();
    claim_async(count_one, &held->ran, 0);
    CHECK(deque_is_split(&this_worker->deque));
    count_one(&held->released);
    spin_until(&held->ran, 1);
}

static bool kernel_has_remote_fences(void)
{
    const long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
    return commands > 0 && (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

Test(spawn, an_idle_core_takes_from_a_private_deque_whose_owner_never_calls_again)
{
    if (!kernel_has_remote_fences())
        cr_skip_test("no membarrier");
    OK(run_in("cores(2)", spawn_and_never_call_again, &(struct held_core){0}));
}

CLAIM_VOID_TASK(count_one, void *);

static void list_and_never_call_again(void *arg)
{
    struct held_core *held = arg;
    claim_async(hold_core, held, 0);
    spin_until(&held->started, 1);
    spawn_until_private();
    count_one_task tasks[300];
    for (size_t i = 0; i < 300; i++)
        count_one_spawn(&tasks[i], &held->ran);
    CHECK(deque_has_list(&this_worker->deque));
    count_one(&held->released);
    spin_until(&held->ran, 300);
    for (size_t i = 300; i-- > 0;)
        count_one_sync(&tasks[i]);
    CHECK(atomic_load(&held->ran) == 300);
}

Test(spawn, an_idle_core_takes_typed_spawns_whose_owner_never_calls_again)
{
    if (!kernel_has_remote_fences())
        cr_skip_test("no membarrier");
    OK(run_in("cores(2)", list_and_never_call_again, &(struct held_core){0}));
}

static void sync_in_child(void *arg)
{
    (void)arg;
    fib_task task;
    fib_spawn(&task, 10);
    const pid_t child = fork();
    const long result = fib_sync(&task);
    if (child == 0)
        _exit((int)result);
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 55 && result == 55);
}

Test(spawn, the_child_of_a_fork_makes_the_calls_that_it_syncs)
{
    OK(run_in("cores(1)", sync_in_child, NULL));
}

static void meet_on_all_cores(void *arrived)
{
    count_one(arrived);
    spin_until(arrived, 8);
}

static void spawn_one_for_each_core(void *arrived)
{
    CHECK(claim_places(claim_current()) == 1);
    for (int i = 0; i < 8; i++)
        claim_async(meet_on_all_cores, arrived, 0);
}

Test(spawn, activities_reach_every_socket_if_the_machine_is_one_tile)
{
    simulate_tiles(4, 2);
    setenv("CLAIMS_TILE", "machine", 1);
    OK(run_in("cores(8)", spawn_one_for_each_core, fresh_counter()));
}

static void grow_while_private(void *ran)
{
    spawn_until_private();
    CHECK(reinvade(claim_current(), "cores(2)") == CLAIM_OK);
    claim_async(count_one, ran, 0);
    spin_until(ran, 1);
}

Test(spawn, a_private_deque_wakes_a_core_that_has_arrived)
{
    if (!kernel_has_remote_fences())
        cr_skip_test("no membarrier");
    OK(run_in("cores(1)", grow_while_private, fresh_counter()));
}

static void check_stays_fenced(void *arg)
{
    (void)arg;
    for (int round = 0; round < 200; round++) {
        CHECK(fib(20) == 6765);
        CHECK(!deque_is_split(&this_worker->deque));
    }
}

Test(spawn, deques_keep_their_fences_where_membarrier_is_forbidden)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) != 0)
        cr_skip_test("no seccomp");
    OK(run_in("cores(1)", check_stays_fenced, NULL));
    OK(run_in("cores(4)", check_fib, NULL));
}
