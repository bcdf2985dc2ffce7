/* CPUs that go offline and come back. */
#include "program.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void go_and_come(const struct program *program, cpu_bits cpus)
{
    set_online(cpus, false);
    AWAIT_CPUS(program, ALL_CPUS & ~cpus);
    set_online(cpus, true);
    AWAIT_CPUS(program, ALL_CPUS);
}

static void lose_cpu_core_and_node(const char *want)
{
    const struct program program = program_start(want);
    AWAIT_CPUS(&program, ALL_CPUS);
    go_and_come(&program, CPU(4));
    go_and_come(&program, CORE(1));
    go_and_come(&program, NODE(2));
}

CHECK(hotplug, under_a_plain_claim)
{
    lose_cpu_core_and_node("cores(8)");
}

CHECK(hotplug, under_an_elastic_claim)
{
    lose_cpu_core_and_node("elastic");
}

CHECK(hotplug, under_a_background_claim_in_a_cpuset)
{
    join_group();
    lose_cpu_core_and_node("background");
}

CHECK(hotplug, under_a_private_manager)
{
    setenv("CLAIMS_MANAGER", "private", true);
    const struct program program = program_start("cores(1,all)");
    AWAIT_CPUS(&program, ALL_CPUS);
    go_and_come(&program, CORE(1));
}

CHECK(hotplug, an_elastic_claim_needs_no_reinvade)
{
    struct program program = program_start("elastic");
    program.reinvades = false;
    AWAIT_CPUS(&program, ALL_CPUS);
    set_online(CPU(6), false);
    AWAIT_CPUS(&program, ALL_CPUS & ~CPU(6));
    go_and_come(&program, CORE(3));
}

/* Nobody would replace this manager if it died. The kernel sends no events into its namespaces. */
CHECK(hotplug, under_a_service_in_a_container)
{
    const int log = shell_start("unshare -rn claimsd --socket /tmp/socket --reserve 3 2>&1 & "
                                "read x; kill $!; wait $!; echo status $?");
    char line[256] = "";
    REQUIRE(read(log, line, sizeof line - 1) > 0 && strstr(line, "managing 7"), "%s", line);
    setenv("CLAIMS_MANAGER", "/tmp/socket", true);
    const cpu_bits pool = ALL_CPUS & ~CORE(1);
    const struct program program = program_start("cores(1,all)");
    EXPECT_CPUS(&program, pool);
    set_online(CPU(3) | CORE(4), false);
    AWAIT_CPUS(&program, pool & ~CORE(4));
    set_online(CPU(3) | CORE(4), true);
    AWAIT_CPUS(&program, pool);

    REQUIRE(write(log, "\n", 1) == 1, "the shell has gone");
    while (strncmp(line, "status", strlen("status")) != 0)
        REQUIRE(read(log, memset(line, 0, sizeof line), sizeof line - 1) > 0, "no status");
    REQUIRE(strcmp(line, "status 0\n") == 0, "claimsd ends with %s", line);
}

/* Without core 1, the later program gives every core after it another number. */
CHECK(hotplug, earlier_and_later_programs_share_no_core)
{
    confine_self(CORE(2) | CORE(5));
    struct program earlier = program_start("cores(2)");
    EXPECT_CPUS(&earlier, CORE(2) | CORE(5));
    confine_self(ALL_CPUS);
    const cpu_bits gone = CORE(1) | CPU(4) | NODE(3), rest = CORE(0) | CORE(3) | CORE(4);
    set_online(gone, false);
    struct program later = program_start("elastic");
    AWAIT_CPUS(&later, rest);
    AWAIT_CPUS(&earlier, CPU(5) | CORE(5));

    set_online(gone, true);
    const struct program latest = program_start("cores(3)");
    AWAIT_CORES(&latest, 3);
    AWAIT_CPUS(&earlier, CORE(2) | CORE(5));
    const cpu_bits held = program_cpus(&latest);
    REQUIRE(!(held & (CORE(2) | CORE(5))), "the latest has %04x", held);
    AWAIT_CPUS(&later, rest & ~held);
    program_end(&earlier);
    AWAIT_CPUS(&later, (rest | CPU(5) | CORE(5)) & ~held);
}

CHECK(hotplug, a_manager_grants_cpus_that_it_has_never_seen)
{
    set_online(CORE(1) | CPU(7), false);
    end_manager();
    confine_self(CORE(4));
    const struct program earlier = program_start("cores(1)");
    EXPECT_CPUS(&earlier, CORE(4));
    set_online(CORE(1) | CPU(7), true);
    confine_self(ALL_CPUS);
    const struct program later = program_start("cores(1,all)");
    EXPECT_CPUS(&later, ALL_CPUS & ~CORE(4));
}

CHECK(hotplug, a_stopped_program_keeps_its_cores_from_a_successor)
{
    confine_self(CORE(2) | CORE(5));
    const struct program stopped = program_start("cores(2)");
    EXPECT_CPUS(&stopped, CORE(2) | CORE(5));
    confine_self(ALL_CPUS);
    kill(stopped.pid, SIGSTOP);
    set_online(CPU(4) | CORE(5), false);
    end_manager();
    struct program other = program_start("cores(1,all)");
    EXPECT_CPUS(&other, ALL_CPUS & ~CORE(2) & ~CORE(5));
    program_end(&other);
    set_online(CPU(4) | CORE(5), true);
    other = program_start("cores(1,all)");
    EXPECT_CPUS(&other, ALL_CPUS & ~CORE(2) & ~CORE(5));
    kill(stopped.pid, SIGCONT);
    AWAIT_CPUS(&stopped, CORE(2) | CORE(5));
}
