/* Masks, cpusets and quotas. */
#include "program.h"

#include <string.h>
#include <unistd.h>

CHECK(limits, a_mask_of_one_cpu)
{
    confine_self(CPU(5));
    struct program program = program_start("cores(1,all)");
    EXPECT_CPUS(&program, CPU(5));
    claim_t claim;
    REQUIRE(invade("cores(2)", &claim) == CLAIM_NOT_ENOUGH_RESOURCES, "two cores are granted");
    REQUIRE(strstr(claim_error(), "mask") != NULL, "the mask is not named: %s", claim_error());
}

CHECK(limits, the_quota_of_an_ancestor)
{
    set_group("cpu.max", "250000 100000");
    join_group();
    const struct program program = program_start("cores(1,all)");
    const cpu_bits cpus = program_cpus(&program);
    REQUIRE(count_cores(cpus) == 2, "it has %04x", cpus);
    set_group("cpu.max", "max");
    AWAIT_CPUS(&program, ALL_CPUS);
    set_group("cpu.max", "500000 100000");
    AWAIT_CORES(&program, 5);
}

CHECK(limits, a_cpuset_with_one_sibling_of_each_core)
{
    set_group("cpuset.cpus", "1,3,5,7,9,11,13,15");
    join_group();
    const struct program program = program_start("cores(8)");
    EXPECT_CPUS(&program, 0xaaaa);
}

/* Before Linux 6.2, each change gives every thread the whole cpuset as its mask. */
static void shrink_and_grow(const char *want)
{
    join_group();
    const struct program program = program_start(want);
    AWAIT_CPUS(&program, ALL_CPUS);
    set_group("cpuset.cpus", "0-12");
    EXPECT_CPUS(&program, 0x1fff);
    set_group("cpuset.cpus", "6-9");
    EXPECT_CPUS(&program, CORE(3) | CORE(4));
    set_group("cpuset.cpus", "0-15");
    AWAIT_CPUS(&program, ALL_CPUS);
}

CHECK(limits, a_plain_claim_follows_the_cpuset)
{
    shrink_and_grow("cores(8)");
}

CHECK(limits, an_elastic_claim_follows_the_cpuset)
{
    shrink_and_grow("elastic");
}

CHECK(limits, a_background_claim_follows_the_cpuset)
{
    shrink_and_grow("background");
}

CHECK(limits, a_change_that_is_undone_at_once_leaves_workers_pinned)
{
    join_group();
    const struct program program = program_start("cores(8)");
    EXPECT_CPUS(&program, ALL_CPUS);
    set_group("cpuset.cpus", "0-3");
    set_group("cpuset.cpus", "0-15");
    EXPECT_CPUS(&program, ALL_CPUS);
}

static void run_regions(void *want)
{
    for (int round = 0; round < 2; round++) {
        cpu_bits cpus = 0;
        unsigned cores = 0;
#pragma omp parallel reduction(| : cpus) reduction(+ : cores)
        cores = count_cores(cpus = mask_of(0));
        REQUIRE(cpus == NODE(2) && cores == 2, "in round %d, masks of %u cores in all cover %04x",
                round, cores, cpus);
        set_group("cpuset.cpus", round == 0 ? "4-15" : "0-15");
        usleep(100000);
        SUCCEEDS(claim_reinvade(claim_current(), want));
    }
}

CHECK(limits, openmp_threads_stay_pinned)
{
    join_group();
    confine_self(NODE(2));
    claim_constraint *want = claim_constraint_parse("cores(2)");
    claim_t claim;
    SUCCEEDS(claim_invade(want, &claim));
    SUCCEEDS(claim_infect(claim, run_regions, want, 0));
}

CHECK(limits, a_cpuset_grows_beyond_its_size_at_the_start)
{
    set_group("cpuset.cpus", "4-7");
    join_group();
    const struct program program = program_start("cores(1,all)");
    EXPECT_CPUS(&program, NODE(1));
    set_group("cpuset.cpus", "0-15");
    AWAIT_CPUS(&program, ALL_CPUS);
}

CHECK(limits, a_mask_outlasts_changes_of_the_cpuset)
{
    join_group();
    confine_self(NODE(1));
    const struct program program = program_start("cores(1,all)");
    EXPECT_CPUS(&program, NODE(1));
    set_group("cpuset.cpus", "6-15");
    EXPECT_CPUS(&program, CORE(3));
    set_group("cpuset.cpus", "0-15");
    AWAIT_CPUS(&program, NODE(1));
}
