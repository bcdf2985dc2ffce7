#include "interop/lend/borrow.h"

#include "interop/lend/core_word.h"
#include "interop/lend/idle_threads.h"
#include "interop/lend/rank.h"
#include "interop/openmp/team.h"
#include "os-shim/linux.h"
#include "os-shim/sleep.h"

#include <dlfcn.h>
#include <sys/param.h>
#include <unistd.h>

/* omp_get_max_threads() must tell the largest team, and some programs then ask for that many
 * threads by name. This bounds how far they overload their cores. */
enum { MOST_GROWTH = 4 };

/* A lender that has been woken soon offers its cores again, if it still waits. A region may wait
 * for that, for this part of the time that regions since the last such wait have wanted loans. */
enum { PATIENCE_FRACTION = 64, MOST_PATIENCE_NS = 100000 };

enum { SETS = TABLE_MOST_CORES / 64 };

/* The place in a team of a thread beyond the rank's own cores. */
struct seat {
    unsigned core;
    int thread; /* that was pinned to `core` in an earlier region, or 0 */
    bool is_pinned;
};

/* Written by the rank's thread between regions, and each seat by its thread during one. */
static struct {
    unsigned count;
    const struct openmp *openmp;
    bool is_short; /* the team has more threads than cores */
    struct seat seats[TABLE_MOST_CORES];
} loans;

static bool is_in_region, has_lenders, may_wait;
static uint64_t borrowed_since_call[SETS];
static int64_t region_began_ns, patience_ns;
static unsigned known_seats;
static atomic_bool limit_is_told;

/* Where the thread last pinned itself. */
static thread_local enum { PINNED_NOWHERE, PINNED_AT_HOME, PINNED_ON_LOAN } pinned;
static thread_local int own_thread;

bool borrow_is_in_region(void)
{
    return is_in_region;
}

static unsigned set_count(void)
{
    return (this_rank.table->core_count + 63) / 64;
}

static unsigned largest_team(void)
{
    return MIN(this_rank.table->core_count, MOST_GROWTH * this_rank.core_count);
}

/* This rank's part of the cores on offer, if all ranks that do not wait want as many. */
static unsigned fair_loans(void)
{
    unsigned offered = 0;
    for (unsigned i = 0; i < set_count(); i++)
        offered += (unsigned)__builtin_popcountll(atomic_load(&this_rank.table->offers[i]));
    if (offered == 0)
        return 0;
    const unsigned busy = this_rank.count - offered * this_rank.count / this_rank.table->core_count;
    return MIN(howmany(offered, MAX(busy, 1)), largest_team() - this_rank.core_count);
}

static unsigned team_limit(struct openmp_caller caller)
{
    if (this_rank.table == NULL)
        return 0;
    /* OpenBLAS asks before each call, and then starts that many threads, which spin. */
    if (caller.is_openblas && this_rank.entry != NULL)
        return this_rank.core_count + (is_rank_thread ? fair_loans() : 0);
    if (!atomic_load_explicit(&limit_is_told, memory_order_relaxed))
        atomic_store(&limit_is_told, true);
    return largest_team();
}

static unsigned team_fixed_size(void)
{
    return this_rank.table == NULL ? 0 : limit_is_told ? largest_team() : this_rank.core_count;
}

/* A thread that had to move itself would first wait for its turn on the core where it is. */
static void take_seat(unsigned core)
{
    struct seat *seat = &loans.seats[loans.count++];
    if (seat->core != core || !seat->is_pinned) {
        seat->core = core;
        seat->is_pinned = seat->thread != 0;
        if (seat->is_pinned)
            rank_pin(seat->thread, core, 1);
    }
    borrowed_since_call[core / 64] |= UINT64_C(1) << core % 64;
    has_lenders = true;
}

/* From the rank's own cores upward and around, so that busy ranks start at different offers. */
static void borrow(unsigned wanted)
{
    const unsigned sets = set_count(), first = this_rank.first_core;
    const uint64_t upper = UINT64_MAX << first % 64;
    for (unsigned i = 0; i <= sets && loans.count < wanted; i++) {
        const unsigned set = (first / 64 + i) % sets;
        uint64_t offers = atomic_load(&this_rank.table->offers[set]);
        for (offers &= i == 0      ? upper
                       : i == sets ? ~upper
                                   : UINT64_MAX;
             offers != 0 && loans.count < wanted; offers &= offers - 1) {
            const unsigned core = 64 * set + (unsigned)__builtin_ctzll(offers);
            if (core_borrow(&this_rank.table->cores[core], this_rank.index))
                take_seat(core);
        }
    }
}

static unsigned await_offers(void)
{
    unsigned offered = fair_loans();
    if (offered == 0 && may_wait) {
        const int64_t end = clock_now_ns() + patience_ns;
        patience_ns = 0;
        while ((offered = fair_loans()) == 0 && clock_now_ns() < end)
            spin_pause();
    }
    may_wait = false;
    return offered;
}

/* libgomp ends the threads that a team of two or more leaves out, and each runtime has its own. */
static void forget_threads(unsigned first)
{
    for (; known_seats > first; known_seats--)
        loans.seats[known_seats - 1] = (struct seat){0};
}

static unsigned team_begin(const struct openmp *openmp, unsigned chosen, void **state)
{
    if (this_rank.table == NULL)
        return 0;
    const unsigned own = this_rank.core_count;
    if (!is_rank_thread || is_in_region)
        return own;
    if (loans.openmp != openmp)
        forget_threads(0);
    loans.openmp = openmp;
    loans.count = 0;
    if (chosen == 0 || chosen > own) {
        const unsigned offered = await_offers();
        if (offered > 0)
            borrow(chosen == 0 ? offered : MIN(offered, chosen - own));
    }
    if (loans.count > 0 || chosen > 1 || own > 1)
        forget_threads(loans.count);
    known_seats = MAX(known_seats, loans.count);
    region_began_ns = loans.count > 0 || loans.is_short ? clock_now_ns() : 0;
    idle_threads_allow(MAX(chosen, own + loans.count));
    is_in_region = true;
    *state = &loans;
    return own + loans.count;
}

/* OpenMP may have bound the thread itself, so where it runs is checked each time. */
static void go_home(void)
{
    if (pinned != PINNED_AT_HOME || !rank_runs_on(this_rank.first_core, this_rank.core_count))
        rank_pin(0, this_rank.first_core, this_rank.core_count);
    pinned = PINNED_AT_HOME;
}

static bool sit(struct seat *seat)
{
    if (own_thread == 0)
        own_thread = linux_gettid();
    if (seat->thread != own_thread || !seat->is_pinned || !rank_runs_on(seat->core, 1)) {
        rank_pin(0, seat->core, 1);
        seat->thread = own_thread;
        seat->is_pinned = true;
    }
    pinned = PINNED_ON_LOAN;
    return core_seat(&this_rank.table->cores[seat->core], this_rank.index, own_thread);
}

static void team_join(void *state, unsigned index)
{
    if (state == NULL)
        return;
    const unsigned own = this_rank.core_count;
    idle_threads_enlist(index);
    if (index == 0) {
        const unsigned size = (unsigned)openmp_ask(loans.openmp, CALL_omp_get_num_threads);
        loans.is_short = size > own + loans.count;
        idle_threads_allow(size);
    }
    if (index < own || index >= own + loans.count || !sit(&loans.seats[index - own]))
        go_home();
}

static void team_end(void *state)
{
    (void)state;
    is_in_region = false;
    for (unsigned i = 0; i < loans.count; i++) {
        struct seat *seat = &loans.seats[i];
        struct table_core *core = &this_rank.table->cores[seat->core];
        /* Clang's num_threads clause does not show, so the team may have been smaller. */
        if (core_state(core) == CORE_BORROWED)
            seat->thread = 0;
        if (!core_return(core, this_rank.index) || seat->thread == 0)
            seat->is_pinned = false;
    }
    if (region_began_ns == 0 || !is_rank_thread)
        return;
    const int64_t took = clock_now_ns() - region_began_ns;
    patience_ns = MIN(patience_ns + took / PATIENCE_FRACTION, MOST_PATIENCE_NS);
    may_wait = loans.is_short;
    struct rank_times *times = &this_rank.entry->times;
    times->borrowing_ns += loans.count > 0 ? took : 0;
    times->overloaded_ns += loans.is_short ? took : 0;
    times->borrowed_core_ns += loans.count * took;
}

const struct team_source *team_source = &(const struct team_source){
    team_limit, team_fixed_size, team_begin, team_join, team_end, .limit_restores = true};

/* A program that links libclaims-omp has its teams on the cores of its own claims. */
__attribute__((constructor)) static void yield_to_claims(void)
{
    const struct team_source *claimed = loader_data(RTLD_NEXT, CLAIMED_TEAM_SOURCE);
    if (claimed != NULL)
        team_source = claimed;
}

void borrow_wake_lenders(void)
{
    if (!has_lenders)
        return;
    has_lenders = false;
    may_wait = true;
    idle_threads_allow(this_rank.core_count);
    struct table *table = this_rank.table;
    const struct table_rank *woken = NULL;
    for (unsigned set = 0; set < set_count(); set++) {
        uint64_t cores = borrowed_since_call[set];
        borrowed_since_call[set] = 0;
        if (cores != 0)
            cores &= atomic_fetch_and(&table->offers[set], ~cores);
        for (; cores != 0; cores &= cores - 1) {
            const unsigned core = 64 * set + (unsigned)__builtin_ctzll(cores);
            struct table_rank *owner = &table->ranks[table->cores[core].owner % TABLE_MOST_CORES];
            if (owner == woken)
                continue;
            woken = owner;
            atomic_fetch_add(&owner->bell, 1);
            wake_sleepers(&owner->bell, 1, WORD_SHARED);
        }
    }
}
