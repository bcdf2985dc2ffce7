/* Twenty clients invade, reinvade and retreat at random while they and their manager are stopped
 * and killed. Each marks the cores that it holds in a shared table, so a core with two holders is
 * seen from the clients' side. Two may share a core only as a loan, which needs one of them to have
 * had its lease for a second. One more client sleeps on its cores, and is revoked once it has lent.
 *
 * Usage: soak [FAULTS [SEED]] */
#include "tests/manager/daemon.h"

#include "manager/client/lease.h"
#include "os-shim/sleep.h"
#include "tests/support/support.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLIENTS = 20, SLEEPER = CLIENTS, CORES = 32, MOST_STOPPED = 3 };

/* A client is known by its life: the number of clients that were started before it, plus 1. */
static struct {
    _Atomic uint64_t marks[CORES][CLIENTS + 1]; /* by client: the life that has the core, or 0 */
    _Atomic uint64_t lives[CLIENTS + 1]; /* each client's, or 0 from just before it is killed */
    _Atomic int64_t invaded_at[CLIENTS + 1];
    _Atomic uint64_t grants, offers, recalls, refusals, loans, tickets;
    _Atomic bool ending;
    _Atomic unsigned ended;
} * shared;

struct client {
    unsigned index;
    uint64_t life, seed;
    struct lease *lease;
    uint64_t held;
    unsigned least; /* it gives back no core below this */
};

static bool may_have_lent(unsigned index)
{
    return clock_now_ns() - shared->invaded_at[index] >= SECONDS;
}

static void hold(struct client *client, uint64_t cores)
{
    for (unsigned core = 0; core < CORES; core++) {
        _Atomic uint64_t *marks = shared->marks[core];
        marks[client->index] = cores >> core & 1 ? client->life : 0;
        for (unsigned i = 0; ((cores & ~client->held) >> core & 1) && i <= CLIENTS; i++) {
            /* Read first: the other may retreat and invade again meanwhile. */
            const bool is_loan = may_have_lent(i) || may_have_lent(client->index);
            const uint64_t other = marks[i];
            if (i == client->index || other == 0 || other != shared->lives[i])
                continue;
            REQUIRE(is_loan);
            shared->loans++;
        }
    }
    client->held = cores;
}

static uint64_t granted(const struct client *client)
{
    const struct grant *grant = lease_grant(client->lease);
    uint64_t cores = 0;
    for (unsigned i = 0; i < grant->core_count; i++)
        cores |= UINT64_C(1) << grant->cores[i];
    shared->grants++;
    return cores;
}

static claim_constraint *random_want(struct client *client, unsigned *least)
{
    static const char *const kinds[] = {"", " && elastic", " && background", " && wait(5ms)"};
    const unsigned kind = (unsigned)random_below(&client->seed, 4);
    const unsigned min = 1 + (unsigned)random_below(&client->seed, 3);
    char text[64];
    (void)snprintf(text, sizeof text, "cores(%u,%u)%s", min,
                   min + (unsigned)random_below(&client->seed, 5), kinds[kind]);
    *least = kind == 1 ? min : kind == 2 ? 0 : CORES;
    return claim_constraint_parse(text);
}

/* The ticket with which it would pass the core on by itself, or 0. */
static uint64_t ticket_for(unsigned core)
{
    const struct handover seen = handover_read(&lease_mailboxes()[core].word);
    shared->tickets += seen.state == HANDOVER_ARRANGED;
    return seen.state == HANDOVER_ARRANGED ? seen.party : 0;
}

/* Some cores go ahead of the commit, as those of evicted workers do. */
static void commit(struct client *client, uint64_t leaving)
{
    SET_FOREACH (core, &leaving, 1) {
        const uint64_t ticket = ticket_for(core);
        if (ticket != 0 && random_below(&client->seed, 2) == 0)
            lease_release_before_commit(core, ticket);
    }
    lease_commit(client->lease);
}

static void invade_or_reinvade(struct client *client)
{
    unsigned least;
    claim_constraint *want = random_want(client, &least);
    const bool first = client->lease == NULL;
    if (first)
        shared->invaded_at[client->index] = clock_now_ns();
    const struct lease_terms terms = {(unsigned[]){0}, 1, true, NO_CORE};
    const claim_status status =
        first ? lease_open(1, (const claim_constraint *[]){want}, &client->lease)
              : lease_request(client->lease, want, &terms);
    claim_constraint_free(want);
    REQUIRE(status == CLAIM_OK || status == CLAIM_NOT_ENOUGH_RESOURCES);
    if (status != CLAIM_OK) {
        shared->refusals++;
        return;
    }
    const uint64_t before = client->held, after = granted(client);
    hold(client, before | after);
    usleep(random_below(&client->seed, 200));
    if (!first && random_below(&client->seed, 4) == 0) {
        hold(client, before);
        lease_abort(client->lease);
        return;
    }
    hold(client, after);
    client->least = least;
    if (!first)
        commit(client, before & ~after);
}

static void read_shared_page(struct client *client)
{
    for (unsigned core = 0; core < CORES; core++) {
        const uint64_t bit = UINT64_C(1) << core;
        const uint32_t notices = lease_mailboxes()[core].notices;
        if (lease_accept(client->lease, core)) {
            hold(client, client->held | bit);
            shared->offers++;
        }
        const bool idle = (notices & NOTICE_WANTED) && random_below(&client->seed, 16) == 0;
        if ((client->held & bit) && (idle || (notices & NOTICE_RECALLED)) &&
            (unsigned)__builtin_popcountll(client->held) > client->least) {
            hold(client, client->held & ~bit);
            (void)ticket_for(core);
            lease_give_back(client->lease, core, idle);
            shared->recalls++;
        }
    }
}

static void retreat(struct client *client)
{
    hold(client, 0);
    if (client->lease != NULL)
        lease_close(client->lease);
    client->lease = NULL;
}

static void run_client(struct client client)
{
    while (!shared->ending) {
        const uint64_t choice = random_below(&client.seed, 8);
        if (client.lease == NULL || choice < 2)
            invade_or_reinvade(&client);
        else if (choice == 2)
            retreat(&client);
        else if (choice == 3)
            lease_want_more(client.lease, 0);
        if (client.lease != NULL)
            read_shared_page(&client);
        /* Now and then it is left to the next message, as when the sender has lost its core. */
        if (random_below(&client.seed, 4) != 0)
            lease_flush();
        usleep(random_below(&client.seed, 2000));
    }
    /* It stays alive, so that its cores are free only if the manager has heard of the retreat. */
    retreat(&client);
    shared->ended++;
    for (;;)
        pause();
}

static pid_t pids[CLIENTS + 1];

static void start_sleeper(void)
{
    shared->lives[SLEEPER] = UINT64_MAX;
    struct client client = {.index = SLEEPER, .life = UINT64_MAX};
    shared->invaded_at[SLEEPER] = clock_now_ns();
    if ((pids[SLEEPER] = fork_dependant()) == 0) {
        const claim_constraint *want = claim_pe_quantity(CORES / 2, CORES / 2);
        REQUIRE(lease_open(1, &want, &client.lease) == CLAIM_OK);
        hold(&client, granted(&client));
        for (;;)
            pause();
    }
    EVENTUALLY(shared->grants > 0);
}

/* It then lends under every successor, however short its life. */
static void revoke_sleeper(void)
{
    struct observer *observer;
    unsigned cores;
    REQUIRE(observer_open(false, &observer) == CLAIM_OK && observer != NULL);
    REQUIRE(observer_revoke(observer, pids[SLEEPER], &cores) == CLAIM_OK && cores == CORES / 2);
    observer_close(observer);
}

static void start_client(unsigned index, uint64_t *seed)
{
    static uint64_t lives;
    const struct client client = {.index = index, .life = ++lives, .seed = random_next(seed)};
    shared->lives[index] = client.life;
    if ((pids[index] = fork_dependant()) == 0)
        run_client(client);
}

static void kill_client(unsigned index)
{
    int status;
    shared->lives[index] = 0;
    kill(pids[index], SIGKILL);
    REQUIRE(waitpid(pids[index], &status, 0) > 0 && WIFSIGNALED(status) &&
            WTERMSIG(status) == SIGKILL);
}

static void set_stopped(unsigned index, bool stop)
{
    kill(pids[index], stop ? SIGSTOP : SIGCONT);
}

static void stop_client(unsigned index)
{
    static unsigned recent[MOST_STOPPED], count;
    unsigned *oldest = &recent[count++ % MOST_STOPPED];
    set_stopped(*oldest, false);
    set_stopped(*oldest = index, true);
}

/* The manager is one that the clients started, for a machine that only this program has. */
static bool kill_manager(void)
{
    const pid_t manager = manager_pid();
    return manager > 0 && kill(manager, SIGKILL) == 0;
}

int main(int argc, char **argv)
{
    const unsigned long faults = argc > 1 ? strtoul(argv[1], NULL, 10) : 150;
    uint64_t seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    daemon_prepare(CORES);
    daemon_finish();
    unsetenv("CLAIMS_MANAGER");
    start_sleeper();
    for (unsigned i = 0; i < CLIENTS; i++)
        start_client(i, &seed);
    EVENTUALLY(shared->loans > 0);
    revoke_sleeper();

    unsigned long kills = 0, stops = 0, managers = 0;
    while (kills + stops + managers < faults) {
        usleep(random_below(&seed, 8000));
        const unsigned victim = (unsigned)random_below(&seed, CLIENTS);
        const uint64_t choice = random_below(&seed, 10);
        if (choice == 0) {
            managers += kill_manager();
        } else if (choice < 5) {
            stop_client(victim);
            stops++;
        } else {
            kill_client(victim);
            start_client(victim, &seed);
            kills++;
        }
    }

    shared->ending = true;
    for (unsigned i = 0; i < CLIENTS; i++)
        set_stopped(i, false);
    EVENTUALLY(shared->ended == CLIENTS);
    EVENTUALLY(free_cores() == CORES / 2);
    kill_client(SLEEPER);
    EVENTUALLY(free_cores() == CORES);
    for (unsigned i = 0; i < CLIENTS; i++)
        kill_client(i);
    REQUIRE(shared->grants > 0);
    printf("%lu clients killed, %lu stopped, %lu managers killed; %" PRIu64 " grants, %" PRIu64
           " refusals, %" PRIu64 " offers taken, %" PRIu64 " cores given back, %" PRIu64
           " released with a ticket, %" PRIu64 " loans\n",
           kills, stops, managers, shared->grants, shared->refusals, shared->offers,
           shared->recalls, shared->tickets, shared->loans);
    return EXIT_SUCCESS;
}
