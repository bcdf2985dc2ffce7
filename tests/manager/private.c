#include "tests/manager/puppet.h"

#include "manager/ledger/busy.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static void two_tiles(void)
{
    simulate_tiles(2, 2);
}

TestSuite(private, .init = two_tiles, .timeout = 10);

static claim_status open_two(const char *first, const char *second, struct lease **out)
{
    claim_constraint *wants[] = {claim_constraint_parse(first), claim_constraint_parse(second)};
    const claim_status status = lease_open(2, (const claim_constraint *const *)wants, out);
    claim_constraint_free(wants[0]);
    claim_constraint_free(wants[1]);
    return status;
}

Test(private, several_leases_open_together_or_not_at_all)
{
    struct lease *leases[2];
    cr_expect_eq(open_two("cores(3)", "cores(2)", leases), CLAIM_NOT_ENOUGH_RESOURCES);
    cr_assert_eq(open_two("cores(1,all)", "cores(1,all)", leases), CLAIM_OK);
    cr_expect(lease_grant(leases[0])->core_count == 2 && lease_grant(leases[1])->core_count == 2);
    cr_expect_neq(lease_id(leases[0]), lease_id(leases[1]));
}

static void *open_all_cores(void *argument)
{
    *(claim_status *)argument = open_lease("cores(4) && wait(9s)");
    return NULL;
}

static void wait_beside_another_thread(void)
{
    cr_assert_eq(open_lease("cores(1)"), CLAIM_OK);
    struct lease *first = own_lease;
    cr_expect_eq(open_lease("cores(4) && wait(20ms)"), CLAIM_NOT_ENOUGH_RESOURCES);
    claim_status status = CLAIM_FAILED;
    pthread_t thread;
    pthread_create(&thread, NULL, open_all_cores, &status);
    usleep(10000);
    struct lease *more[2];
    cr_expect_eq(open_two("cores(2)", "cores(2)", more), CLAIM_NOT_ENOUGH_RESOURCES);
    lease_close(first);
    pthread_join(thread, NULL);
    cr_expect_eq(status, CLAIM_OK);
}

Test(private, a_waiting_thread_holds_up_no_other)
{
    wait_beside_another_thread();
}

Test(private, nor_does_it_with_claimsd, .fini = daemon_finish)
{
    daemon_prepare(4);
    daemon_start(NULL);
    wait_beside_another_thread();
    close_lease("");
}

Test(private, a_sticky_request_settles_only_sticky_ones)
{
    cr_assert_eq(open_lease("cores(4)"), CLAIM_OK);
    cr_expect_eq(check_settled("cores(4)"), CLAIM_OK);
    cr_expect_neq(check_settled("cores(1)"), CLAIM_OK);
    cr_assert_eq(change_lease("cores(1)"), CLAIM_OK);
    cr_expect_eq(lease_grant(own_lease)->core_count, 2);
    cr_expect_eq(check_settled("cores(1)"), CLAIM_OK);

    claim_constraint *one = claim_constraint_parse("cores(1)");
    cr_expect_not(lease_is_settled(own_lease, one, false));
    const struct lease_terms terms = {(unsigned[]){1}, 1, false, NO_CORE};
    cr_assert_eq(lease_request(own_lease, one, &terms), CLAIM_OK);
    cr_expect(lease_grant(own_lease)->tile_count == 1 && lease_grant(own_lease)->home_tile == 1);
    lease_abort(own_lease);
    cr_expect_eq(lease_grant(own_lease)->tile_count, 2);
    cr_expect_not(lease_is_settled(own_lease, one, false));
    claim_constraint_free(one);
}

Test(private, the_core_of_another_program_counts_as_busy)
{
    struct machine *machine;
    struct ledger ledger;
    cr_assert_eq(machine_load(NULL, NULL, &machine), CLAIM_OK);
    cr_assert_eq(ledger_init(&ledger, machine), CLAIM_OK);
    const int cpu = sched_getcpu();
    const pid_t hog = fork_dependant();
    if (hog == 0)
        for (;;)
            sched_yield();
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    cr_assert_eq(sched_setaffinity(hog, sizeof only, &only), 0);
    unsigned core = 0;
    while (!hwloc_bitmap_isset(machine->cores[core].cpus, cpu))
        core++;
    EVENTUALLY((busy_look(&ledger), set_has(ledger.busy, core)));
    kill(hog, SIGKILL);
    ledger_finish(&ledger);
    machine_free(machine);
}

Test(private, a_bad_manager_variable_gets_a_sentence)
{
    char long_path[200] = "";
    memset(long_path, '/', sizeof long_path - 1);
    const char *const values[] = {"privat", "/dev/null", "@", long_path};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        setenv("CLAIMS_MANAGER", values[i], 1);
        cr_expect_eq(open_lease("cores(1)"), CLAIM_INVALID, "%s", values[i]);
        expect_text(claim_error(), "CLAIMS_MANAGER");
    }
    setenv("CLAIMS_MANAGER", " Private\r\n", 1);
    cr_expect_eq(open_lease("cores(1)"), CLAIM_OK);
}
