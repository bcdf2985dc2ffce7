#include "net/job.h"

#include "base/error.h"
#include "base/handle.h"
#include "base/lock.h"
#include "manager/protocol/profile.h"
#include "net/function.h"
#include "net/launcher.h"
#include "net/link.h"
#include "net/plugin.h"
#include "net/rank_cores.h"
#include "net/supervisor.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NAME_CAPACITY = HOST_NAME_MAX + sizeof ":4194304" };

struct rank_report {
    uint32_t program, library;
    unsigned tile_count;
    pid_t pid;
    bool bound; /* by the launcher */
    struct rank_extent extent;
    claim_status status;
    char why[256];
    char name[NAME_CAPACITY];
};

/* Written only while no claim has activities. */
static const struct transport *transport; /* once loaded */

static unsigned all_tiles, most_tiles;
static bool has_divided_cores;
static char name[NAME_CAPACITY];

struct job_ending {
    int result;
    bool by_exit; /* so activities may still be running */
};

static _Atomic uint32_t ended;
static struct job_ending ending;

unsigned job_tiles(const struct machine *machine)
{
    return host_count() > 1 ? all_tiles : machine->tile_count;
}

const char *job_name(void)
{
    return name;
}

unsigned job_most_tiles(void)
{
    return most_tiles;
}

static void forget_parent(void)
{
    atomic_store(&link_transport, NULL);
    transport = NULL;
    host_set(0, 1);
    supervisor_forget();
}

PROCESS_LOCK(loading, forget_parent);

static void on_end(struct packet *packet)
{
    ending = *(const struct job_ending *)packet->head;
    atomic_store(&ended, 1);
    wake_sleepers(&ended, 1, WORD_PRIVATE);
}

static void end_all_ranks(struct job_ending how)
{
    supervisor_tell(SUPERVISOR_ENDED, how.result);
    for (unsigned host = 1; host < host_count(); host++)
        link_send(host, on_end, &how, sizeof how, (struct payload){0});
    link_close(transport);
}

/* If the app calls exit(0), the other ranks end with it. After any other exit the launcher ends
 * them. */
static void at_exit(int status, void *arg)
{
    (void)arg;
    const bool serving = atomic_load(&link_transport) != NULL;
    if (transport == NULL)
        return;
    if (serving && (host_self() != 0 || status != 0)) {
        transport->abandon(status);
        return;
    }
    if (serving)
        end_all_ranks((struct job_ending){status, true});
    transport->finalize();
}

static claim_status write_report(unsigned rank, unsigned size, struct rank_report *report)
{
    *report = (struct rank_report){.program = function_program_key(),
                                   .library = function_library_key(),
                                   .pid = getpid(),
                                   .bound = launcher_has_bound()};
    (void)gethostname(report->name, HOST_NAME_MAX);
    const size_t length = strlen(report->name);
    (void)snprintf(report->name + length, sizeof report->name - length, ":%d", getpid());
    if (launcher_check(rank, size) != CLAIM_OK)
        return CLAIM_SYSTEM;
    if (!handle_set_host(rank))
        return FAIL(CLAIM_INVALID, "under an MPI launcher, no claim may be held at claim_main");
    const struct machine *machine = NULL;
    const claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;
    report->tile_count = machine->tile_count;
    return rank_cores_count(&report->extent);
}

static claim_status check_reports(const struct rank_report *reports, unsigned size)
{
    for (unsigned rank = 0; rank < size; rank++) {
        if (reports[rank].status != CLAIM_OK)
            return FAIL(reports[rank].status, "on rank %u: %s", rank, reports[rank].why);
        if (reports[rank].program != reports[0].program ||
            reports[rank].library != reports[0].library)
            return FAIL(CLAIM_INVALID,
                        "rank %u runs another build of %s than rank 0; all must run the same "
                        "binaries",
                        rank,
                        reports[rank].program != reports[0].program ? "the program" : "Claims");
    }
    return CLAIM_OK;
}

/* The ranks before `end` that would use the same cores as `rank`. */
static unsigned count_same_cores(const struct rank_report *reports, unsigned rank, unsigned end)
{
    unsigned twins = 0;
    for (unsigned other = 0; other < end; other++)
        twins += reports[other].extent.machine == reports[rank].extent.machine &&
                 reports[other].extent.mask == reports[rank].extent.mask;
    return twins;
}

static void warn_if_confined(const struct rank_report *reports, unsigned size)
{
    unsigned cores = 0;
    for (unsigned rank = 0; rank < size; rank++)
        if (reports[rank].extent.machine == reports[0].extent.machine &&
            count_same_cores(reports, rank, rank) == 0)
            cores += reports[rank].extent.cores;
    if (reports[0].bound && cores < reports[0].extent.machine_cores)
        (void)fprintf(stderr,
                      "%s: mpirun has bound this job to %u of the %u cores of its first host; "
                      "pass --bind-to none, or use claims run --hosts\n",
                      program_invocation_short_name, cores, reports[0].extent.machine_cores);
}

/* A rank that has already failed takes part too, since some launchers would let the others wait. */
static claim_status exchange_reports(unsigned rank, unsigned size, claim_status so_far)
{
    if (size > MOST_HOSTS)
        return FAIL(CLAIM_INVALID, "a job may have at most %d ranks, not %u", MOST_HOSTS, size);
    static struct rank_report reports[MOST_HOSTS]; /* static: a rank that failed to allocate would
                                                      leave the others waiting */
    struct rank_report own = {0};
    const claim_status written = so_far == CLAIM_OK ? write_report(rank, size, &own) : so_far;
    own.status = written;
    (void)snprintf(own.why, sizeof own.why, "%.*s", (int)sizeof own.why - 1, claim_error());
    transport->all_gather(&own, reports, sizeof own);
    const claim_status status = check_reports(reports, size);
    if (status != CLAIM_OK)
        return status;

    for (unsigned other = 1; other < size && rank == 0; other++)
        supervisor_tell(SUPERVISOR_RANK, reports[other].pid);
    memcpy(name, reports[0].name, sizeof name);
    all_tiles = most_tiles = 0;
    for (unsigned other = 0; other < size; other++) {
        all_tiles += reports[other].tile_count;
        most_tiles =
            reports[other].tile_count > most_tiles ? reports[other].tile_count : most_tiles;
    }
    if (has_divided_cores)
        return CLAIM_OK;
    has_divided_cores = true;
    if (rank == 0)
        warn_if_confined(reports, size);
    return rank_cores_divide(&own.extent, count_same_cores(reports, rank, rank),
                             count_same_cores(reports, rank, size));
}

static claim_status load_once(void)
{
    if (transport != NULL)
        return CLAIM_OK;
    const claim_status status = plugin_load(&transport);
    if (transport != NULL) {
        service_threads_init();
        profile_ignore_launcher();
    }
    return status;
}

claim_status job_join(const struct net_hooks *hooks)
{
    if (atomic_load(&link_transport) != NULL)
        return FAIL(CLAIM_INVALID, "under an MPI launcher, claim_main cannot be called inside it");
    net_hooks = hooks;
    const bool first = transport == NULL;
    process_lock(&loading);
    claim_status status = load_once();
    process_unlock(&loading);
    if (transport == NULL)
        return status;
    unsigned self = 0;
    unsigned size = 1;
    const char *why = transport->open(&self, &size);
    if (why != NULL)
        return FAIL(CLAIM_SYSTEM, "the transport cannot start: %s", why);
    if (first) {
        plugin_hide_launcher();
        on_exit(at_exit, NULL); /* after MPI's own, so that it runs before them */
    }

    host_set(self, 1);
    if (self == 0)
        supervisor_connect();
    status = exchange_reports(self, size, status);
    if (status == CLAIM_OK)
        host_set(self, size);
    atomic_store(&ended, 0);
    if (status != CLAIM_OK) {
        link_close(transport);
        return status;
    }
    status = link_open(transport);
    if (status != CLAIM_OK)
        transport = NULL; /* the others do not know, so only the launcher can end them */
    return status;
}

int job_serve(void)
{
    while (atomic_load(&ended) == 0)
        sleep_on(&ended, 0, SLEEP_FOREVER, WORD_PRIVATE);
    link_close(transport);
    if (!ending.by_exit) {
        host_set(0, 1);
        handle_set_host(0);
    }
    return ending.result;
}

void job_end(int result)
{
    if (atomic_load(&link_transport) == NULL)
        return;
    end_all_ranks((struct job_ending){result, false});
    host_set(0, 1);
}
