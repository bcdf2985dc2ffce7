/* A rank lends its cores while it waits in MPI. It goes on polling until one of them is in use,
 * so a loan that nobody takes costs nothing. */
#include "interop/lend/borrow.h"
#include "interop/lend/guests.h"
#include "interop/lend/idle_threads.h"
#include "interop/lend/loan.h"
#include "interop/lend/rank.h"
#include "interop/mpi/forward.h"
#include "interop/mpi/waiting.h"
#include "interop/timing.h"
#include "os-shim/sleep.h"

/* Only the rank's thread uses these. */
static bool has_lent;
static uint32_t wakeups_before_look;
static int64_t call_began_ns;
static unsigned start_or_end_depth;

/* True if one of them is in use. */
static bool offer_cores(void)
{
    struct table *table = this_rank.table;
    bool in_use = false;
    for (unsigned i = 0, core = this_rank.first_core; i < this_rank.core_count; i++, core++) {
        if (!has_lent)
            handover_offer(&table->cores[core].word, HANDOVER_ANYONE);
        table_set_bit(table->offers, core, true);
        if (handover_read(&table->cores[core].word).state != HANDOVER_OFFERED || guest_invite(core))
            in_use = true;
    }
    has_lent = true;
    idle_threads_allow(1);
    return in_use;
}

static void take_cores_back(void)
{
    struct table *table = this_rank.table;
    for (unsigned i = 0, core = this_rank.first_core; i < this_rank.core_count; i++, core++) {
        table_set_bit(table->offers, core, false);
        table_set_bit(table->left, core, false);
        const struct handover loan = handover_reclaim(&table->cores[core].word);
        if (loan.state == HANDOVER_TAKEN && loan_thread(loan) != 0)
            guest_send_home(loan);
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
    const int64_t waited_ns = wait->now_ns - wait->began_ns;
    if (!is_rank_thread || borrow_is_in_region() || this_rank.other_regions > 0 ||
        waited_ns < LEAST_LOAN_NS)
        return;
    _Atomic uint32_t *wakeups = &this_rank.entry->wakeups;
    /* After a ring, the cores are offered again only once a whole look has found nothing. */
    if (atomic_load(wakeups) == wakeups_before_look && offer_cores())
        (void)sleep_on(wakeups, wakeups_before_look, MAX(nap_after(waited_ns), LENDER_NAP_NS),
                       WORD_SHARED);
    wakeups_before_look = atomic_load(wakeups);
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
    for (unsigned i = 0; i < this_rank.core_count; i++)
        table_set_bit(this_rank.table->left, this_rank.first_core + i, true);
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
