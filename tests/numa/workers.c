/* Where workers run, on a machine that does not change. */
#include "program.h"

#include <inttypes.h>
#include <stdio.h>

CHECK(workers, each_has_a_core_in_its_node)
{
    const struct program program = program_start("cores(1,all)");
    EXPECT_CPUS(&program, ALL_CPUS);
}

CHECK(workers, one_place_is_one_node)
{
    const struct program program = program_start("places(1)");
    const cpu_bits cpus = program_cpus(&program);
    REQUIRE(cpus == NODE(__builtin_ctz(cpus) / 4), "it has %04x", cpus);
}

CHECK(workers, two_programs_share_no_core)
{
    const struct program a = program_start("cores(3)"), b = program_start("cores(5)");
    const cpu_bits first = AWAIT_CORES(&a, 3), second = AWAIT_CORES(&b, 5);
    REQUIRE(first == whole_cores(first) && second == (ALL_CPUS & ~first), "they have %04x and %04x",
            first, second);
}

CHECK(workers, siblings_never_go_to_two_claims)
{
    confine_self(0x5555);
    const struct program even = program_start("cores(5)");
    const cpu_bits first = AWAIT_CORES(&even, 5);
    confine_self(0xaaaa);
    const struct program odd = program_start("cores(1,all)");
    EXPECT_CPUS(&odd, 0xaaaa & ~whole_cores(first));
}

CHECK(workers, an_elastic_claim_gives_way_and_grows_back)
{
    struct program elastic = program_start("elastic");
    elastic.reinvades = false;
    AWAIT_CPUS(&elastic, ALL_CPUS);
    struct program plain = program_start("cores(3)");
    AWAIT_CPUS(&elastic, ALL_CPUS & ~AWAIT_CORES(&plain, 3));
    program_end(&plain);
    AWAIT_CPUS(&elastic, ALL_CPUS);
}

static claim_status invade_with_memory(const char *want, uint64_t memory, claim_t *out)
{
    char text[128];
    (void)snprintf(text, sizeof text, "%s && wait(0) && memory(%" PRIu64 ")", want, memory);
    return invade(text, out);
}

CHECK(workers, memory_is_booked_against_real_nodes)
{
    uint64_t least = UINT64_MAX, most = 0;
    for (unsigned node = 0; node < NODES; node++) {
        const uint64_t memory = memory_of_node(node);
        least = memory < least ? memory : least;
        most = memory > most ? memory : most;
    }
    claim_t claim, other;
    REQUIRE(invade_with_memory("cores(1)", most + 1, &claim) == CLAIM_NOT_ENOUGH_RESOURCES,
            "more than any node has is granted");
    SUCCEEDS(invade_with_memory("cores(1)", most, &claim));
    claim_place_info place;
    SUCCEEDS(claim_place_inspect(claim_nth_place(claim, 0), &place));
    REQUIRE(memory_of_node(place.numa_node) == most, "node %u is too small", place.numa_node);
    SUCCEEDS(claim_retreat(claim));

    SUCCEEDS(invade_with_memory("cores(1,all)", least, &claim));
    REQUIRE(claim_cores(claim) == NODES && claim_places(claim) == NODES, "%u cores in %u places",
            claim_cores(claim), claim_places(claim));
    REQUIRE(invade_with_memory("cores(1)", least, &other) == CLAIM_NOT_ENOUGH_RESOURCES,
            "memory is booked twice");
}
