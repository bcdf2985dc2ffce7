/* The programs that come with Claims. */
#include "program.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct team {
    unsigned size;
    cpu_bits cpus;
};

static struct team parse_team(const char *masks)
{
    struct team team = {0};
    char *rest = (char *)masks;
    for (cpu_bits mask; (mask = (cpu_bits)strtoul(rest, &rest, 16)) != 0; team.size++) {
        team.cpus |= mask;
    }
    return team;
}

static struct team run_region(int command)
{
    char masks[256] = "";
    send(command, "\n", 1, MSG_NOSIGNAL);
    REQUIRE(read(command, masks, sizeof masks - 1) > 0, "the command has ended");
    return parse_team(masks);
}

static void await_region(int command, cpu_bits cpus)
{
    struct team team;
    for (double end = deadline(); (team = run_region(command)).cpus != cpus && lingers(end);)
        continue;
    REQUIRE(team.cpus == cpus, "the team has %04x, not %04x", team.cpus, cpus);
}

CHECK(commands, run_confines_a_command_to_whole_cores)
{
    const struct team team = run_region(shell_start("claims run --cores 3 -- regions"));
    REQUIRE(team.size == 6 && count_cores(team.cpus) == 3 && team.cpus == whole_cores(team.cpus),
            "%u threads have %04x", team.size, team.cpus);
    const struct program other = program_start("cores(1,all)");
    EXPECT_CPUS(&other, ALL_CPUS & ~team.cpus);
}

CHECK(commands, run_keeps_its_cores_and_descendants_through_hotplug)
{
    set_online(CPU(13), false);
    confine_self(NODE(3));
    const int command =
        shell_start("claims run -c 1-all -- sh -c 'read x; echo 1; claims run -c 2 -- regions'");
    run_region(command);
    await_region(command, NODE(3) & ~CPU(13));
    confine_self(ALL_CPUS);
    set_online(CORE(1), false);
    struct program other = program_start("cores(1,all)");
    EXPECT_CPUS(&other, ALL_CPUS & ~NODE(3) & ~CORE(1));
}

CHECK(commands, descendants_that_start_after_hotplug_stay_inside)
{
    set_online(CPU(13), false);
    confine_self(NODE(3));
    const int command = shell_start(
        "claims run -c 1-all -- sh -c 'read x; echo 1; read x; echo | claims run -c 2 -- regions'");
    run_region(command);
    set_online(CPU(13), true);
    const cpu_bits cpus = run_region(command).cpus;
    REQUIRE(whole_cores(cpus) == NODE(3), "the descendant has %04x", cpus);
}

CHECK(commands, a_shared_command_keeps_off_held_cores_and_follows_every_change)
{
    join_group();
    const int command = shell_start("env OMP_WAIT_POLICY=passive claims run -- regions");
    await_region(command, ALL_CPUS);
    REQUIRE(run_region(command).size == 2 * CORES, "the team has not one thread for each CPU");
    struct program other = program_start("cores(3)");
    await_region(command, ALL_CPUS & ~AWAIT_CORES(&other, 3));
    program_end(&other);
    await_region(command, ALL_CPUS);
    set_group("cpuset.cpus", "0-12");
    await_region(command, 0x1fff);
    set_online(CORE(2), false);
    await_region(command, 0x1fff & ~CORE(2));
    kernel_restore();
    await_region(command, ALL_CPUS);
}

/* The CPUs of the cores that `claims status` gives to a process. */
static cpu_bits listed_cpus(pid_t pid)
{
    cpu_bits cpus = 0;
    const char *json = shell("claims status --json");
    while ((json = strstr(json, "\"cpus\": \"")) != NULL) {
        char *end;
        const unsigned long first = strtoul(json + strlen("\"cpus\": \""), &end, 10);
        json = strstr(end, "\"holder\": ") + strlen("\"holder\": ");
        if (strtol(json, NULL, 10) == pid)
            cpus |= whole_cores(CPU(first));
    }
    return cpus;
}

CHECK(commands, status_agrees_with_the_kernel)
{
    confine_self(CORE(2) | NODE(3));
    const struct program program = program_start("cores(3)");
    confine_self(ALL_CPUS);
    EXPECT_CPUS(&program, CORE(2) | NODE(3));
    REQUIRE(listed_cpus(program.pid) == (CORE(2) | NODE(3)), "%s", shell("claims status"));
    REQUIRE(strstr(shell("claims status"), "8 cores on 4 tiles: 3 held"), "%s",
            shell("claims status"));
    set_online(CORE(1) | CPU(12), false);
    REQUIRE(listed_cpus(program.pid) == whole_cores(AWAIT_CORES(&program, 3)), "%s",
            shell("claims status"));
    REQUIRE(strstr(shell("claims status"), "7 cores on 4 tiles: 3 held"), "%s",
            shell("claims status"));
}

CHECK(commands, heat_gives_the_same_plate_on_one_core_and_on_all)
{
    static const char heat[] = "claims-heat --text I --size 255 --steps 1 2>&1";
    shell("%s --cores 1 --npy one.npy", heat);
    const char *account = shell("%s --removal two-phase --npy all.npy", heat);
    REQUIRE(strstr(account, "in 4 places") != NULL, "%s", account);
    shell("cmp one.npy all.npy");
}
