/* A manager and a client that saw different CPUs online. tests/numa takes real ones offline. */
#include "manager/ledger/record.h"
#include "manager/protocol/numbering.h"

#include <criterion/criterion.h>
#include <unistd.h>

TestSuite(hotplug, .timeout = 10);

/* Four cores of two CPUs each, as a real machine with only `online`. */
static struct machine *load(const char *online)
{
    struct machine *machine;
    cr_assert_eq(machine_load("core:4 pu:2", NULL, &machine), CLAIM_OK);
    machine->simulated = false;
    hwloc_bitmap_list_sscanf(machine->cpus, online);
    unsigned count = 0;
    for (unsigned core = 0; core < machine->core_count; core++) {
        hwloc_cpuset_t cpus = (hwloc_cpuset_t)machine->cores[core].cpus;
        hwloc_bitmap_and(cpus, cpus, machine->cpus);
        if (hwloc_bitmap_iszero(cpus))
            hwloc_bitmap_free(cpus);
        else
            machine->cores[count++] = machine->cores[core];
    }
    machine->core_count = count;
    return machine;
}

static struct machine *load_managed(const char *online)
{
    struct machine *machine = load(online);
    hwloc_cpuset_t one = hwloc_bitmap_alloc();
    for (unsigned cpu = 0; cpu < 8; cpu++) {
        hwloc_bitmap_only(one, cpu);
        cr_assert_eq(machine_add_offline(machine, one), CLAIM_OK);
    }
    hwloc_bitmap_free(one);
    return machine;
}

/* Frees both machines. */
static claim_status meet(struct machine *client, struct machine *manager, struct numbering *out)
{
    struct wire_buffer buffer = {0};
    numbering_put(&buffer, client);
    struct wire_reader reader = {.at = buffer.data, .end = buffer.data + buffer.end};
    const claim_status status = numbering_get(&reader, manager, out);
    wire_release(&buffer);
    machine_free(client);
    machine_free(manager);
    return status;
}

static void expect_numbers(const char *client, const char *manager, const char *expected)
{
    struct numbering numbering;
    cr_assert_eq(meet(load(client), load_managed(manager), &numbering), CLAIM_OK);
    cr_assert_eq(numbering.count, strlen(expected));
    for (unsigned core = 0; core < numbering.count; core++) {
        core_word set = (core_word)1 << core;
        numbering_import(&numbering, &set, 1);
        cr_expect_eq(set, (core_word)1 << (expected[core] - '0'), "core %u of %s", core, client);
        cr_expect_eq(*numbering_export(&numbering, &set, 1), (core_word)1 << core);
    }
    numbering_finish(&numbering);
}

Test(hotplug, cores_are_matched_by_their_cpus)
{
    expect_numbers("0-7", "0-7", "0123");
    expect_numbers("0-1,5-7", "0-7", "023");
    expect_numbers("0-7", "0-1,5-7", "0312");
    expect_numbers("0-2", "0-1,3-7", "04");
}

Test(hotplug, a_core_that_is_not_there_is_named_as_the_cause)
{
    struct numbering numbering;
    cr_expect_eq(meet(load("0-7"), load("0-5"), &numbering), CLAIM_SYSTEM);
    cr_expect_not_null(strstr(claim_error(), "lacks"), "%s", claim_error());
    numbering_finish(&numbering);
}

/* As a manager does: read which cores are held, and write those again or free them. */
static unsigned succeed(const char *online, unsigned granted, bool frees)
{
    struct user user = {.uid = geteuid()};
    struct process_facts self;
    cr_assert(process_read(getpid(), &self));
    struct holder holder = {.user = &user, .id = self.id};
    struct lease_record lease = {.holder = &holder, .id = 1};
    struct machine *machine = load_managed(online);
    struct record *record;
    cr_assert_eq(record_open((uint64_t)getpid(), machine, &record), CLAIM_OK);
    struct ledger ledger;
    cr_assert_eq(ledger_init(&ledger, machine), CLAIM_OK);
    unsigned held = granted;
    for (unsigned core = 0; core < machine->core_count; core++) {
        struct recorded_grant grant;
        held |= (unsigned)record_read(record, core, 0, &grant) << core;
        ledger.cores[core].lease = frees ? NULL : &lease;
        if (held >> core & 1)
            record_write(record, &ledger, core);
    }
    ledger_finish(&ledger);
    record_close(record);
    machine_free(machine);
    return held;
}

Test(hotplug, the_record_follows_a_core_through_other_numbers)
{
    succeed("0-4,6-7", 1 << 2, false);
    cr_expect_eq(succeed("0-7", 0, false), 1 << 2);
    cr_expect_eq(succeed("0-1,5-7", 0, false), 1 << 1 | 1 << 5);
    cr_expect_eq(succeed("0-7", 0, true), 1 << 2);
    cr_expect_eq(succeed("0-1,5-7", 0, false), 0);
}
