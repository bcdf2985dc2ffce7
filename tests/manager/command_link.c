/* A command's link to a real claimsd. */
#include "manager/client/command_link.h"

#include "manager/protocol/command_wire.h"
#include "os-shim/sleep.h"
#include "tests/manager/puppet.h"

#include <pthread.h>
#include <signal.h>

static struct command_link *links[2];
static hwloc_cpuset_t mask;

static void set_up(void)
{
    daemon_prepare(4);
    daemon_start(NULL);
    mask = hwloc_bitmap_alloc();
}

static void tear_down(void)
{
    command_link_close(links[0]);
    command_link_close(links[1]);
    hwloc_bitmap_free(mask);
    puppets_finish();
}

TestSuite(command_link, .init = set_up, .fini = tear_down, .timeout = 30);

/* Both run full teams. Returns a bit for each that is paused. */
static unsigned serve_teams(void)
{
    unsigned paused = 0;
    for (unsigned i = 0; i < 2; i++) {
        command_link_serve(links[i]);
        command_link_report(links[i], &(struct command_use){.team_threads = 4});
        paused |= (unsigned)command_link_orders(links[i])->pause << i;
    }
    return paused;
}

static void open_both(void)
{
    for (unsigned i = 0; i < 2; i++) {
        cr_assert_eq(command_link_open("job", NULL, mask, &links[i]), CLAIM_OK, "%s",
                     claim_error());
        cr_expect_eq(hwloc_bitmap_to_ulong(mask), 0xf);
    }
}

Test(command_link, turns_end_with_the_manager_and_go_on_with_its_successor)
{
    open_both();
    EVENTUALLY(serve_teams() == 1);
    EVENTUALLY(serve_teams() == 2);
    daemon_signal(SIGKILL);
    serve_teams(); /* its last orders may come before the end of the connection */
    cr_expect_eq(serve_teams(), 0);
    cr_expect_eq(command_link_descriptor(links[0]), -1);
    daemon_start(NULL);
    EVENTUALLY(serve_teams() == 1);
    struct snapshot snapshot;
    cr_assert(look(&snapshot) && snapshot.command_count == 2);
    cr_expect_str_eq(snapshot.commands[0].process.name, "job");
    cr_expect_str_eq(snapshot.commands[0].cpus, "0-3");
}

Test(command_link, a_stopped_manager_neither_blocks_nor_keeps_a_team_paused)
{
    open_both();
    const pid_t manager = manager_pid();
    EVENTUALLY(serve_teams() != 0);
    kill(manager, SIGSTOP);
    for (unsigned i = 0; i < 2; i++)
        cr_expect_leq(command_link_deadline(links[i]), clock_now_ns() + LAPSE_NS);
    EVENTUALLY(serve_teams() == 0);
    for (unsigned threads = 0; threads < 5000; threads++) { /* more than the socket takes */
        command_link_report(links[0], &(struct command_use){.other_threads = threads});
        command_link_serve(links[0]);
    }
    kill(manager, SIGCONT);
    EVENTUALLY(serve_teams() == 1);
}

static void *open_first(void *status)
{
    *(claim_status *)status = command_link_open("late", NULL, mask, &links[0]);
    return NULL;
}

Test(command_link, a_command_that_finds_no_core_waits_in_line)
{
    const struct puppet *holder = puppet_new();
    must(holder, open_lease, "cores(4) && exclusive");
    pthread_t thread;
    claim_status status;
    pthread_create(&thread, NULL, open_first, &status);
    EVENTUALLY(waiters() == 1);
    struct snapshot snapshot;
    cr_assert(look(&snapshot));
    cr_expect_str_eq(snapshot.waiters[0].process.name, "late");
    must(holder, close_lease, NULL);
    pthread_join(thread, NULL);
    cr_assert_eq(status, CLAIM_OK);
    cr_expect_eq(hwloc_bitmap_to_ulong(mask), 0xf);
    EVENTUALLY(free_cores() == 4);
}

Test(command_link, a_bound_that_can_never_be_met_is_refused)
{
    claim_constraint *bound = claim_pe_quantity(5, 5);
    cr_expect_eq(command_link_open("job", bound, mask, &links[0]), CLAIM_NOT_ENOUGH_RESOURCES);
    expect_text(claim_error(), "needs 5 cores");
    claim_constraint_free(bound);
}
