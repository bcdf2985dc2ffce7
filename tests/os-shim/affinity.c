#include "os-shim/affinity.h"
#include "os-shim/job_mask.h"
#include "tests/os-shim/cpus.h"
#include "tests/support/support.h"

#include <sys/wait.h>
#include <unistd.h>

TestSuite(affinity, .timeout = 10);

static hwloc_cpuset_t allowed(void)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    cr_assert_eq(affinity_allowed(cpus), CLAIM_OK);
    return cpus;
}

static hwloc_cpuset_t cpus_of(unsigned core)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    affinity_add_core(core, cpus);
    return cpus;
}

/* As the kernel reports it. */
static hwloc_cpuset_t own_mask(void)
{
    union cpu_mask mask;
    cr_assert_eq(sched_getaffinity(0, sizeof mask, &mask.set), 0);
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_from_ulongs(cpus, MASK_WORDS, mask.words);
    return cpus;
}

/* Frees both. */
static bool same(hwloc_cpuset_t a, hwloc_cpuset_t b)
{
    bool equal = hwloc_bitmap_isequal(a, b);
    hwloc_bitmap_free(a);
    hwloc_bitmap_free(b);
    return equal;
}

static const struct machine *real_machine(void)
{
    simulate("");
    const struct machine *machine;
    cr_assert_eq(machine_of_process(&machine), CLAIM_OK);
    return machine;
}

static bool is_usable(unsigned core)
{
    return !same(cpus_of(core), hwloc_bitmap_alloc());
}

Test(affinity, pinning_is_real_and_is_undone)
{
    const struct machine *machine = real_machine();
    hwloc_cpuset_t original = own_mask();
    union cpu_mask saved;
    cr_assert_eq(affinity_save(&saved), CLAIM_OK);
    for (unsigned core = 0; core < machine->core_count; core++) {
        if (!is_usable(core))
            continue;
        cr_assert_eq(affinity_pin(pthread_self(), &core, 1), CLAIM_OK);
        cr_expect(same(own_mask(), cpus_of(core)));
        cr_expect(hwloc_bitmap_isset(machine->cores[core].cpus, (unsigned)sched_getcpu()));
    }
    cr_expect(same(allowed(), hwloc_bitmap_dup(original)), "pinning narrowed the job's mask");
    affinity_restore(&saved);
    cr_expect(same(own_mask(), original));
}

Test(affinity, a_mask_set_before_first_use_confines_the_job)
{
    int cpu = sched_getcpu();
    union cpu_mask mask = {0};
    CPU_SET_S((size_t)cpu, sizeof mask, &mask.set);
    cr_assert_eq(sched_setaffinity(0, sizeof mask, &mask.set), 0);
    const struct machine *machine = real_machine();
    cr_expect(same(allowed(), own_mask()));
    for (unsigned core = 0; core < machine->core_count; core++) {
        bool inside = hwloc_bitmap_isset(machine->cores[core].cpus, (unsigned)cpu);
        cr_expect_eq(affinity_pin(pthread_self(), &core, 1), inside ? CLAIM_OK : CLAIM_SYSTEM);
    }
}

Test(affinity, the_child_of_a_pinned_thread_has_the_whole_job)
{
    real_machine();
    hwloc_cpuset_t original = own_mask();
    unsigned core = 0;
    while (!is_usable(core))
        core++;
    cr_assert_eq(affinity_pin(pthread_self(), &core, 1), CLAIM_OK);
    pid_t child = fork();
    if (child == 0) {
        hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
        _exit(affinity_allowed(cpus) != CLAIM_OK || !same(cpus, original));
    }
    int status;
    cr_expect(waitpid(child, &status, 0) == child && status == 0);
    hwloc_bitmap_free(original);
}

Test(affinity, simulated_cores_are_spread_over_the_real_cpus)
{
    simulate("core:1200 pu:1");
    hwloc_cpuset_t original = own_mask(), visited = hwloc_bitmap_alloc();
    for (unsigned i = 0; i < (unsigned)hwloc_bitmap_weight(original) && i < 1200; i++) {
        cr_assert_eq(affinity_pin(pthread_self(), (unsigned[]){1199 - i}, 1), CLAIM_OK);
        hwloc_bitmap_set(visited, (unsigned)sched_getcpu());
    }
    cr_expect(same(visited, original));
}

Test(affinity, cpu_numbers_may_be_sparse_and_high)
{
    simulate("core:3 pu:1(indexes=5,1024,9000)");
    expect_cpus(allowed(), "5,1024,9000");
    expect_cpus(cpus_of(2), "9000");
    cr_expect_eq(affinity_pin(pthread_self(), (unsigned[]){1, 2}, 2), CLAIM_OK);
}

Test(affinity, a_core_offers_only_the_siblings_in_the_cpuset)
{
    simulate("core:2 pu:2");
    expect_cpus(cpus_of(1), "2-3");
    simulate_cpuset("0,2");
    expect_cpus(allowed(), "0,2");
    expect_cpus(cpus_of(1), "2");
}

Test(affinity, the_job_follows_its_cpuset)
{
    simulate("core:8 pu:1");
    hwloc_cpuset_t given = hwloc_bitmap_alloc();
    cr_expect_eq(affinity_adopt(given), CLAIM_INVALID);
    hwloc_bitmap_set_range(given, 0, 3);
    cr_assert_eq(affinity_adopt(given), CLAIM_OK);
    hwloc_bitmap_free(given);
    simulate_cpuset("2-5");
    expect_cpus(allowed(), "2-3");
    simulate_cpuset("6-7");
    expect_cpus(allowed(), "6-7");
    simulate_cpuset("0-7");
    expect_cpus(allowed(), "0-3");
}

Test(affinity, a_recorded_cpuset_is_the_simulated_mask)
{
    struct machine *machine;
    cr_assert_eq(machine_load("core:4 pu:1", NULL, &machine), CLAIM_OK);
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_set_range(cpus, 1, 2);
    cr_assert_eq(hwloc_topology_allow(machine->topology, cpus, NULL, HWLOC_ALLOW_FLAG_CUSTOM), 0);
    char path[] = "/tmp/claims-machine-XXXXXX";
    close(mkstemp(path));
    cr_assert_eq(hwloc_topology_export_xml(machine->topology, path, 0), 0);
    machine_free(machine);
    simulate(path);
    cr_expect(same(allowed(), cpus));
    expect_cpus(cpus_of(2), "2");
    unlink(path);
}

Test(affinity, a_simulated_machine_has_its_own_quota)
{
    simulate("core:64 pu:1");
    cr_expect_eq(affinity_quota(), CLAIM_ALL);
    simulate_quota(2);
    cr_expect_eq(affinity_quota(), 2);
}
