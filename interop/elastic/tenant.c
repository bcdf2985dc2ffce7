#include "interop/elastic/tenant.h"

#include "interop/elastic/fence.h"
#include "interop/elastic/kin.h"
#include "interop/elastic/rhythm.h"
#include "interop/elastic/threads.h"
#include "os-shim/affinity.h"
#include "os-shim/machine.h"
#include "os-shim/manager/bounds.h"
#include "os-shim/manager/lease.h"
#include "os-shim/sleep.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* A change of turns idles the cores for some hundred microseconds, and cools their caches. */
#define TURN_NS (100 * MILLISECONDS)
#define RETRY_NS (1 * SECONDS)

/* Kin that are still in line after a whole turn are not merely waiting for one. */
#define KIN_PATIENCE_NS (TURN_NS + 10 * MILLISECONDS)
/* Time enough for a parent to find that it is serial, and then that its child needs its core. */
#define PARENT_PATIENCE_NS (1 * SECONDS)
#define PARENT_RETRY_NS (5 * MILLISECONDS)

/* Two threads on one core make a region long, and beside a long region the check costs nothing. */
#define SPREAD_ABOVE_NS (50 * INT64_C(1000))
enum { SPREAD_INTERVAL = 8 }; /* of shorter regions */

static struct elastic_settings settings;

/* Set before the first claim. */
static const struct machine *machine;
static claim_constraint *parallel, *serial;

static struct tenant {
    pthread_mutex_t lock;
    struct lease *lease; /* NULL before the first region, if none could be had, or left to kin */
    bool is_serial, has_complained;
    unsigned open_regions, regions_here; /* the second since the cores last changed */
    struct rhythm rhythm;
    int last_cpu; /* of the thread that ended the last region */
    int64_t turn_began, retry_at, fence_minded_at;
    int64_t kin_unseen_at; /* when it last moved, or saw none of them in line */
    bool is_astray;        /* the fence has closed, and some of its cores lie outside */
} tenant = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void read_settings(void)
{
    /* A program that uses Claims manages its own cores. */
    if (dlsym(RTLD_DEFAULT, "claim_invade") == NULL)
        elastic_settings_import(&settings);
    (void)dlerror();
}

unsigned tenant_threads(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    return settings.threads;
}

static void forget_parent(void)
{
    fence_forget_parent();
    rhythm_close_alarm(&tenant.rhythm);
    tenant = (struct tenant){.lock = PTHREAD_MUTEX_INITIALIZER};
}

/* The client's own thread may call this, which cannot take the tenant's lock. */
static atomic_bool pins_are_in_doubt;

static void doubt_pins(void)
{
    atomic_store(&pins_are_in_doubt, true);
}

/* A change of the cpuset undoes the confinement of all threads, the caller's too. */
static void mend_pins(void)
{
    const struct grant *grant = lease_grant(tenant.lease);
    atomic_store(&pins_are_in_doubt, false);
    if (!affinity_is_pinned(pthread_self(), grant->cores, grant->core_count))
        threads_confine(grant->cores, grant->core_count);
}

static claim_status prepare(void)
{
    claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK || parallel != NULL)
        return status;
    if ((status = fence_prepare(machine, &settings)) != CLAIM_OK)
        return status;
    lease_set_tenure(TENURE_TURNS);
    affinity_set_mender(doubt_pins);
    pthread_atfork(NULL, NULL, forget_parent);
    serial = claim_pe_quantity(1, 1);
    parallel = claim_and(claim_constraint_parse(settings.constraint),
                         claim_pe_quantity(1, settings.threads));
    return CLAIM_OK;
}

static void move_to_grant(bool is_serial)
{
    const struct grant *grant = lease_grant(tenant.lease);
    threads_confine(grant->cores, grant->core_count);
    tenant.is_serial = is_serial;
    tenant.regions_here = 0;
    tenant.kin_unseen_at = clock_now_ns();
}

static bool has_cpu(unsigned core, int cpu)
{
    return hwloc_bitmap_isset(machine->cores[core].cpus, (unsigned)cpu);
}

/* Of the thread that is likely to run on through a serial phase. */
static unsigned main_core(void)
{
    const struct grant *grant = lease_grant(tenant.lease);
    for (unsigned i = 0; i < grant->core_count; i++)
        if (has_cpu(grant->cores[i], tenant.last_cpu))
            return grant->cores[i];
    return grant->core_count > 0 ? grant->cores[0] : NO_CORE;
}

static bool change(bool to_serial)
{
    const unsigned core = main_core();
    const unsigned home =
        core != NO_CORE ? machine->cores[core].tile : lease_grant(tenant.lease)->home_tile;
    const struct lease_terms terms = {&home, 1, false, core};
    if (lease_request(tenant.lease, to_serial ? serial : parallel, &terms) != CLAIM_OK)
        return false;
    move_to_grant(to_serial);
    lease_commit(tenant.lease);
    lease_flush();
    return true;
}

static bool is_settled(void)
{
    return !tenant.is_serial && lease_is_settled(tenant.lease, parallel, false);
}

static void move_out(void)
{
    if (tenant.lease != NULL)
        lease_close(tenant.lease);
    tenant.lease = NULL;
    tenant.is_serial = tenant.is_astray = false;
}

static void mind_fence(void)
{
    const struct grant *grant = tenant.lease != NULL ? lease_grant(tenant.lease) : NULL;
    if (fence_closes() && grant != NULL)
        tenant.is_astray = !fence_holds(grant->cores, grant->core_count);
}

/* This serial phase may be a wait for the very process that needs its core. */
static void make_way_for_kin(int64_t now)
{
    if (!kin_is_waiting(settings.job))
        tenant.kin_unseen_at = now;
    else if (now - MAX(tenant.kin_unseen_at, tenant.rhythm.pause_began) >= KIN_PATIENCE_NS)
        move_out();
}

/* No region has begun for a while. The program may have threads of another kind, though. */
static void attend_to_serial_phase(int64_t now)
{
    mind_fence();
    if (tenant.is_astray) {
        move_out();
        fence_confine_threads();
    } else if (settings.threads > 1 && threads_are_parallel()) {
        if (!is_settled())
            change(false);
    } else if (tenant.is_serial || settings.threads == 1) {
        make_way_for_kin(now);
    } else {
        change(true);
    }
}

static bool others_can_gain(void)
{
    return tenant.lease != NULL && settings.threads > 1 &&
           (lease_company(tenant.lease) & COMPANY_ANY);
}

/* Returns when to look again. An idle team may still be spinning at the first look. */
static int64_t attend_to_pause(void)
{
    const int64_t now = clock_now_ns();
    if (tenant.lease == NULL)
        return now + SLOW_LOOK_NS;
    const int64_t due = rhythm_serial_from(&tenant.rhythm, others_can_gain(), now);
    if (now < due)
        return MIN(due, now + QUICK_LOOK_NS);
    attend_to_serial_phase(now);
    return now + (tenant.is_serial ? SLOW_LOOK_NS : MIN(SLOW_LOOK_NS, QUICK_LOOK_NS + (now - due)));
}

static void *watch(void *arg)
{
    pthread_setname_np(pthread_self(), "claims-elastic");
    for (bool is_set = true; is_set;) {
        rhythm_await_alarm(&tenant.rhythm);
        pthread_mutex_lock(&tenant.lock);
        const bool is_paused = tenant.open_regions == 0;
        is_set = rhythm_set_alarm(&tenant.rhythm, is_paused ? attend_to_pause() : NEVER);
        pthread_mutex_unlock(&tenant.lock);
        if (is_paused && threads_have_ended())
            exit(EXIT_SUCCESS); /* as the last of them would have, but for this library's */
    }
    return arg;
}

static void start_watching(void)
{
    if (!rhythm_open_alarm(&tenant.rhythm))
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, watch, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error == 0)
        pthread_detach(thread);
    else
        rhythm_close_alarm(&tenant.rhythm);
}

static bool is_short(void)
{
    return lease_grant(tenant.lease)->core_count < settings.threads;
}

/* The manager refuses at once what only an ancestor's cores can meet. An ancestor in this job is
 * about to give them up, so the first refusals are not final. */
static claim_status open_lease(void)
{
    const claim_constraint *const want = parallel;
    const int64_t deadline = getpid() != settings.job ? clock_now_ns() + PARENT_PATIENCE_NS : 0;
    mind_fence();
    const int wait = kin_enter(settings.job, KIN_WAITING);
    claim_status status;
    while ((status = lease_open(1, &want, &tenant.lease)) == CLAIM_NOT_ENOUGH_RESOURCES &&
           !tenant.has_complained && clock_now_ns() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = PARENT_RETRY_NS}, NULL);
    kin_leave(wait);
    return status;
}

/* Give up every core, and wait for a turn. */
static void join_line(void)
{
    const bool is_first = tenant.lease == NULL;
    move_out();
    (void)rhythm_set_alarm(&tenant.rhythm, NEVER);
    if (prepare() == CLAIM_OK && open_lease() == CLAIM_OK) {
        move_to_grant(false);
        tenant.rhythm.region_began = clock_now_ns();
        /* What is left beside a rival that is still starting makes no turn. */
        tenant.turn_began = is_first && is_short() ? 0 : tenant.rhythm.region_began;
        if (!tenant.rhythm.has_alarm)
            start_watching();
        return;
    }
    tenant.retry_at = clock_now_ns() + RETRY_NS;
    if (!tenant.has_complained)
        (void)dprintf(STDERR_FILENO, "%s: running without a claim: %s\n",
                      program_invocation_short_name, claim_error());
    tenant.has_complained = true;
}

/* Threads that share cores wait for each other at every barrier. A turn on all is better. */
static bool is_crowded_by_rival(void)
{
    return (lease_company(tenant.lease) & COMPANY_RIVAL_HOLDS) && is_short();
}

/* Returns false if the way to get the cores is to wait in line. */
static bool keep_cores(void)
{
    if (tenant.is_astray)
        return false;
    const bool is_awaited =
        settings.threads > 1 && (lease_company(tenant.lease) & COMPANY_RIVAL_WAITS);
    if (!tenant.is_serial && (is_awaited || is_crowded_by_rival()))
        return tenant.rhythm.region_began - tenant.turn_began < TURN_NS;
    const bool was_serial = tenant.is_serial;
    /* If the manager is away, the cores in hand are better than none. */
    return is_settled() || (change(false) ? !is_crowded_by_rival() : !was_serial);
}

void tenant_move_in(void)
{
    pthread_mutex_lock(&tenant.lock);
    if (tenant.lease == NULL) {
        join_line();
        rhythm_program_begins(&tenant.rhythm);
    }
    pthread_mutex_unlock(&tenant.lock);
}

static void prepare_for_region(void)
{
    rhythm_region_begins(&tenant.rhythm, others_can_gain());
    const int64_t now = tenant.rhythm.region_began;
    if (tenant.lease != NULL && now - tenant.fence_minded_at >= SLOW_LOOK_NS) {
        tenant.fence_minded_at = now;
        mind_fence();
    }
    if (tenant.lease != NULL ? !keep_cores() : now >= tenant.retry_at)
        join_line();
    if (atomic_load(&pins_are_in_doubt) && tenant.lease != NULL)
        mend_pins();
}

bool tenant_region_begins(void)
{
    const int program_errno = errno;
    pthread_mutex_lock(&tenant.lock);
    if (tenant.open_regions++ == 0)
        prepare_for_region();
    const bool spreads = (tenant.regions_here++ % SPREAD_INTERVAL == 0 ||
                          tenant.rhythm.last_region_ns > SPREAD_ABOVE_NS) &&
                         tenant.open_regions == 1 && tenant.lease != NULL && !is_short();
    pthread_mutex_unlock(&tenant.lock);
    errno = program_errno;
    return spreads;
}

/* No lock: the lease stays as it is while a region is open. */
void tenant_spread(unsigned index)
{
    const struct grant *grant = lease_grant(tenant.lease);
    struct affinity *all;
    if (index >= grant->core_count || machine->simulated ||
        has_cpu(grant->cores[index], sched_getcpu()) || affinity_save(&all) != CLAIM_OK)
        return;
    (void)affinity_pin(pthread_self(), &grant->cores[index], 1);
    affinity_restore(all);
}

void tenant_region_ends(void)
{
    const int program_errno = errno;
    pthread_mutex_lock(&tenant.lock);
    tenant.open_regions -= tenant.open_regions > 0; /* none in a child that forked inside one */
    tenant.last_cpu = sched_getcpu();
    if (tenant.open_regions == 0)
        rhythm_region_ends(&tenant.rhythm, others_can_gain());
    errno = program_errno;
    pthread_mutex_unlock(&tenant.lock);
}
