/* Whatever a manager answers, a call fails with a reason or returns what its header promises. */
#include "wire.h"

#include "manager/client/client.h"
#include "manager/client/command_link.h"
#include "manager/client/lease.h"
#include "manager/client/observer.h"

#include <unistd.h>

static int near_end = -1;

/* Nothing is ever dialled: the first connection gets the script, and later ones fail. */
claim_status connect_to_script(const struct address *address, int *out) INSTEAD_OF(address_connect);
claim_status connect_to_script(const struct address *address, int *out)
{
    (void)address;
    *out = near_end;
    near_end = -1;
    return *out >= 0 ? CLAIM_OK : FAIL(CLAIM_SYSTEM, "the script has ended");
}

/* Each line is a packet, so that a call reads no further than its own answer. */
static int queue_answers(char *script)
{
    wire_machine();
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    struct wire_buffer packet = {0};
    for (const char *line; (line = strsep(&script, "\n")) != NULL; wire_reset(&packet)) {
        line_encode(line + (line[0] != '\0'), &packet);
        if (wire_size(&packet) > 0)
            (void)send(ends[1], wire_bytes(&packet), wire_size(&packet), MSG_DONTWAIT);
    }
    wire_release(&packet);
    shutdown(ends[1], SHUT_WR);
    near_end = ends[0];
    return ends[1];
}

static void close_ends(int far_end)
{
    if (near_end >= 0)
        close(near_end);
    near_end = -1;
    close(far_end);
}

static bool succeeds(claim_status status)
{
    REQUIRE(status < CLAIM_FAILED && (status == CLAIM_OK || claim_error()[0] != '\0'));
    return status == CLAIM_OK;
}

static void check_lease(const struct lease *lease, const claim_constraint *want)
{
    const struct machine *machine = wire_machine();
    const struct grant *grant = lease_grant(lease);
    REQUIRE(grant->alternative < constraint_alternatives(want));
    core_word tiles = 0;
    for (unsigned i = 0; i < grant->tile_count; i++) {
        REQUIRE(grant->tiles[i] < machine->tile_count);
        set_add(&tiles, grant->tiles[i]);
    }
    REQUIRE(set_has(&tiles, grant->home_tile));
    for (unsigned i = 0; i < grant->core_count; i++)
        REQUIRE(grant->cores[i] < machine->core_count &&
                set_has(&tiles, machine->cores[grant->cores[i]].tile));
}

/* The process has one client. Make it as new, so that an input behaves the same each time. */
static void reset_client(void)
{
    struct client *client;
    client_lock();
    if (client_of_process(&client) == CLAIM_OK) {
        channel_close(client->channel);
        client->channel = NULL;
        client->serial = 0;
    }
    client_unlock();
}

/* It opens two leases with tag 3, and changes the first with tags 4 and 5. */
void play_to_client(char *script)
{
    const int far_end = queue_answers(script);
    struct client *client;
    client_lock();
    if (client_of_process(&client) == CLAIM_OK)
        client->watched = true; /* so that no thread watches the manager */
    client_unlock();
    claim_constraint *want = claim_constraint_parse("cores(2,8) || background");
    struct lease *leases[2];
    if (succeeds(lease_open(2, (const claim_constraint *[]){want, want}, leases))) {
        check_lease(leases[1], want);
        for (int round = 0; round < 2; round++) {
            if (succeeds(lease_request(leases[0], want, &(struct lease_terms){0})))
                (round == 0 ? lease_abort : lease_commit)(leases[0]);
            lease_flush();
            check_lease(leases[0], want);
        }
        lease_close(leases[0]);
        lease_close(leases[1]);
    }
    claim_constraint_free(want);
    close_ends(far_end);
    reset_client();
}

static void check_snapshot(const struct snapshot *snapshot)
{
    unsigned held = 0;
    for (unsigned i = 0; i < snapshot->core_count; i++) {
        const struct seen_core *core = &snapshot->cores[i];
        REQUIRE(core->tile < snapshot->tile_count && core->claim < (int)snapshot->claim_count);
        held += (core->claim != SEEN_FREE) + core->lender_count;
    }
    for (unsigned i = 0; i < snapshot->claim_count; i++)
        held -= snapshot->claims[i].core_count;
    REQUIRE(held == 0);
}

/* It asks for an explanation, and then follows. */
void play_to_observer(char *script)
{
    const int far_end = queue_answers(script);
    claim_constraint *want = claim_elastic();
    struct observer *observer;
    struct explanation explanation;
    struct snapshot snapshot;
    if (succeeds(observer_open(false, &observer)) && observer != NULL) {
        if (succeeds(observer_explain(observer, want, &explanation)))
            for (unsigned i = 0; i < explanation.core_count; i++)
                REQUIRE(explanation.cores[i] < MACHINE_MAX_CPUS);
        if (succeeds(observer_follow(observer, &snapshot)))
            check_snapshot(&snapshot);
        for (const struct core_change *change; succeeds(observer_next(observer, &change));)
            REQUIRE(change != NULL && change->core < MACHINE_MAX_CPUS);
    }
    observer_close(observer);
    claim_constraint_free(want);
    close_ends(far_end);
}

/* It reports after every order, and is left with none once the manager has gone. */
void play_to_link(char *script)
{
    const int far_end = queue_answers(script);
    hwloc_cpuset_t mask = hwloc_bitmap_alloc();
    struct command_link *link;
    if (succeeds(command_link_open("fuzz", NULL, mask, &link))) {
        REQUIRE(!hwloc_bitmap_iszero(mask));
        for (unsigned threads = 0; command_link_descriptor(link) >= 0; threads++) {
            command_link_serve(link);
            command_link_report(link, &(struct command_use){.team_threads = threads});
        }
        const struct command_orders *orders = command_link_orders(link);
        REQUIRE(!orders->pause && !orders->sample && hwloc_bitmap_iszero(orders->held));
        command_link_close(link);
    }
    hwloc_bitmap_free(mask);
    close_ends(far_end);
}
