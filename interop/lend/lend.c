/* A rank lends its cores while it waits in MPI. It goes on polling until one of them is in use,
 * so a loan that nobody takes costs nothing. */
#include "interop/lend/borrow.h"
#include "interop/lend/core_word.h"
#include "interop/lend/idle_threads.h"
#include "interop/lend/rank.h"
#include "interop/mpi/forward.h"
#include "interop/mpi/waiting.h"
#include "os-shim/linux.h"
#include "os-shim/sleep.h"

#include <signal.h>

/* Ranks with even loads wait this long for each other all the time, and a loan that is recalled
 * at once slows the borrower's region. */
enum { PATIENCE_NS = 10000 };

/* Only the rank's thread uses these. */
static bool has_lent;
static uint32_t bell_before_look;
static int64_t call_began_ns;
static unsigned start_or_end_depth;

static void set_offered(unsigned core, bool offered)
{
    _Atomic uint64_t *offers = &this_rank.table->offers[core / 64];
    const uint64_t bit = UINT64_C(1) << core % 64;
    if (((atomic_load(offers) & bit) != 0) == offered)
        return;
    if (offered)
        atomic_fetch_or(offers, bit);
    else
        atomic_fetch_and(offers, ~bit);
}

/* True if one of them is in use. */
static bool offer_cores(void)
{
    bool in_use = false;
    for (unsigned i = 0, core = this_rank.first_core; i < this_rank.core_count; i++, core++) {
        if (!has_lent)
            core_lend(&this_rank.table->cores[core]);
        set_offered(core, true);
        in_use |= core_state(&this_rank.table->cores[core]) != CORE_LENT;
    }
    has_lent = true;
    idle_threads_allow(1);
    return in_use;
}

static void take_cores_back(void)
{
    for (unsigned i = 0, core = this_rank.first_core; i < this_rank.core_count; i++, core++) {
        set_offered(core, false);
        const struct core_use use = core_recall(&this_rank.table->cores[core]);
        const struct table_rank *borrower = &this_rank.table->ranks[use.borrower];
        /* If the borrower has died, the number may be another process's by now. */
        if (use.state == CORE_SEATED && linux_tgkill(borrower->pid, use.thread, 0) == 0)
            rank_pin(use.thread, borrower->first_core, borrower->core_count);
    }
    has_lent = false;
}

void waiting_call_begins(void)
{
    if (!is_rank_thread)
        return;
    borrow_wake_lenders();
    if (this_rank.table->is_timed)
        call_began_ns = clock_now_ns();
}

void waiting_idle(const struct idle_wait *wait)
{
    if (!is_rank_thread || borrow_is_in_region() || wait->now_ns - wait->began_ns < PATIENCE_NS)
        return;
    _Atomic uint32_t *bell = &this_rank.entry->bell;
    /* After a ring, the cores are offered again only once a whole look has found nothing. */
    if (atomic_load(bell) == bell_before_look && offer_cores())
        (void)sleep_on(bell, bell_before_look, LONGEST_NAP_NS, WORD_SHARED);
    bell_before_look = atomic_load(bell);
}

void waiting_call_ends(const struct idle_wait *wait)
{
    (void)wait;
    if (!is_rank_thread)
        return;
    if (has_lent)
        take_cores_back();
    if (this_rank.table->is_timed)
        this_rank.entry->times.waiting_ns += clock_now_ns() - call_began_ns;
}

static void before_init(void)
{
    if (start_or_end_depth++ == 0)
        rank_join();
}

static void after_init(const char *scope)
{
    (void)scope;
    if (--start_or_end_depth > 0 || !is_rank_thread)
        return;
    take_cores_back(); /* an earlier job's rank may have ended with them lent */
    rank_start_clock();
}

static void before_finalize(void)
{
    if (start_or_end_depth++ > 0 || !is_rank_thread)
        return;
    rank_stop_clock();
    borrow_wake_lenders();
    (void)offer_cores();
}

static void after_finalize(const char *scope)
{
    (void)scope;
    if (--start_or_end_depth > 0 || !is_rank_thread)
        return;
    take_cores_back();
    rank_leave();
}

FORWARD_BINDINGS(Init, init, before_init, after_init)
FORWARD_BINDINGS(Init_thread, init_thread, before_init, after_init)
FORWARD_BINDINGS(Finalize, finalize, before_finalize, after_finalize)
