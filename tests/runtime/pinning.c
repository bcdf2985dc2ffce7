/* On the real machine, with a private manager. */
#include "tests/runtime/expect.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static cpu_set_t own_mask(void)
{
    cpu_set_t mask;
    CHECK(sched_getaffinity(0, sizeof mask, &mask) == 0);
    return mask;
}

static void real_machine(void)
{
    unsetenv("CLAIMS_TOPOLOGY");
    unsetenv("CLAIMS_TILE");
    setenv("CLAIMS_MANAGER", "private", 1);
}

TestSuite(pinning, .init = real_machine, .timeout = 20);

static bool runs_within(claim_place place)
{
    unsigned cpus[CPU_SETSIZE];
    cpu_set_t mask = own_mask();
    for (size_t i = claim_place_cpus(place, cpus, CPU_SETSIZE); i-- > 0;)
        CPU_CLR(cpus[i], &mask);
    return CPU_COUNT(&mask) == 0;
}

static void check_own_core(void *arg)
{
    (void)arg;
    const cpu_set_t mask = own_mask();
    uint16_t users[CPU_SETSIZE];
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        users[cpu] = CPU_ISSET(cpu, &mask) != 0;
    CHECK(claim_all_reduce(users, CPU_SETSIZE, CLAIM_U16, CLAIM_SUM) == CLAIM_OK);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        CHECK(users[cpu] <= 1);
    CHECK(runs_within(claim_here()));
}

static void check_team(void *thread)
{
    CHECK(pthread_equal(*(pthread_t *)thread, pthread_self()));
    CHECK(claim_team(check_own_core, NULL, 0) == CLAIM_OK);
}

Test(pinning, members_have_a_core_each_and_the_caller_gets_its_mask_back)
{
    const cpu_set_t before = own_mask();
    OK(run_in("cores(1,all)", check_team, &(pthread_t){pthread_self()}));
    const cpu_set_t after = own_mask();
    cr_expect(CPU_EQUAL(&before, &after));
}

static atomic_uint stage;

static void compute_through_a_shrink(void *arg)
{
    (void)arg;
    count_one(&stage);
    spin_until(&stage, 2);
    CHECK(runs_within(claim_here()));
    count_one(&stage);
}

static void shrink_beside_a_long_activity(void *arg)
{
    claim_async(compute_through_a_shrink, arg, 0);
    spin_until(&stage, 1);
    CHECK(reinvade(claim_current(), "cores(1)") == CLAIM_OK);
    count_one(&stage);
    spin_until(&stage, 3);
}

Test(pinning, a_running_activity_is_moved_off_a_core_that_leaves)
{
    if (free_cores() < 2)
        cr_skip_test("this needs two cores");
    OK(run_in("cores(2) && places(1)", shrink_beside_a_long_activity, NULL));
}

Test(pinning, a_mask_of_one_cpu_limits_the_claim)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    const unsigned cpu = (unsigned)sched_getcpu();
    CPU_SET(cpu, &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    claim_t claim;
    EXPECT_STATUS(invade("cores(2)", &claim), CLAIM_NOT_ENOUGH_RESOURCES);
    OK(invade("cores(1,all)", &claim));
    unsigned granted = 0;
    cr_expect_eq(claim_place_cpus(claim_nth_place(claim, 0), &granted, 1), 1);
    cr_expect_eq(granted, cpu);
}

static void outlast_a_rival(void *arg)
{
    (void)arg;
    count_one(&stage);
    spin_until(&stage, 3);
    CHECK(runs_within(claim_here()));
}

static void get_evicted(void *arg)
{
    claim_async(outlast_a_rival, arg, 0);
    spin_until(&stage, 1);
    CHECK(reinvade(claim_current(), "cores(1) && background") == CLAIM_OK);
    count_one(&stage);
}

Test(pinning, a_moved_activity_keeps_its_claim_from_pausing)
{
    const unsigned cores = free_cores();
    if (cores < 2)
        cr_skip_test("this needs two cores");
    claim_t claim;
    OK(invade("cores(2) && places(1)", &claim));
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_infect_async(claim, get_evicted, NULL, 0);
    spin_until(&stage, 2);
    claim_t rival;
    OK(invade("cores(1,all)", &rival));
    cr_expect_eq(claim_cores(rival), cores - 1);
    count_one(&stage);
    OK(claim_finish_end(&scope));
}

static void *sleep_for_ever(void *arg)
{
    for (;;)
        pause();
    return arg;
}

static void start_sleeper(void *thread)
{
    CHECK(pthread_create(thread, NULL, sleep_for_ever, NULL) == 0);
}

static bool has_mask(pthread_t thread, const cpu_set_t *expected)
{
    cpu_set_t mask;
    return pthread_getaffinity_np(thread, sizeof mask, &mask) == 0 && CPU_EQUAL(&mask, expected);
}

Test(pinning, a_thread_that_an_activity_starts_is_freed_by_the_retreat)
{
    if (free_cores() < 2)
        cr_skip_test("this needs two cores");
    const cpu_set_t all = own_mask();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((unsigned)sched_getcpu(), &one);
    pthread_t bound_by_program, inheritor;
    start_sleeper(&bound_by_program);
    cr_assert_eq(pthread_setaffinity_np(bound_by_program, sizeof one, &one), 0);

    claim_t claim;
    OK(invade("cores(1,all)", &claim));
    OK(claim_infect(claim, start_sleeper, &inheritor, 0));
    cr_expect(!has_mask(inheritor, &all));
    OK(claim_retreat(claim));
    cr_expect(has_mask(inheritor, &all));
    cr_expect(has_mask(bound_by_program, &one));
}

static bool has_all_cpus_of_its_place(void)
{
    const cpu_set_t mask = own_mask();
    return runs_within(claim_here()) &&
           (size_t)CPU_COUNT(&mask) == claim_place_cpus(claim_here(), NULL, 0);
}

Test(pinning, an_entered_thread_has_the_mask_of_its_place_as_that_changes)
{
    const cpu_set_t before = own_mask();
    claim_t claim;
    OK(invade("cores(1,all) && places(1)", &claim));
    OK(claim_enter(claim));
    claim_block_begin();
    claim_block_end();
    cr_expect(has_all_cpus_of_its_place());
    OK(reinvade(claim, "cores(1)"));
    cr_expect(has_all_cpus_of_its_place());
    OK(reinvade(claim, "cores(1,all) && places(1)"));
    cr_expect(has_all_cpus_of_its_place());
    OK(claim_leave());
    cr_expect(has_mask(pthread_self(), &before));
}
