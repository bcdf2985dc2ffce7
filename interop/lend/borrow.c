#include "interop/lend/borrow.h"

#include "interop/lend/guests.h"
#include "interop/lend/idle_threads.h"
#include "interop/lend/loan.h"
#include "interop/lend/rank.h"
#include "interop/timing.h"
#include "os-shim/linux.h"
#include "os-shim/sleep.h"

#include <sys/param.h>

/* The weight of a body's earlier times against its latest. */
enum { WORK_MEMORY = 3 };

enum { SETS = TABLE_MOST_CORES / 64 };

enum { UNKNOWN_CORE = GUEST_NO_CORE + 1 };

/* The place of a guest in the team. */
struct slot {
    unsigned core;      /* that was borrowed for it at the region's start, or GUEST_NO_CORE */
    int thread;         /* that had the slot in an earlier region, or 0 */
    unsigned pinned_to; /* like `core`, or UNKNOWN_CORE */
};

/* Written by the rank's thread between regions, and each slot by its thread during one. Guests read
 * it, so a field is written only when it changes. */
static struct {
    unsigned count;
    unsigned guests; /* in the team. Only the first guest_capacity() have slots */
    unsigned listed; /* slots whose threads the rank's thread has placed */
    const struct openmp *openmp;
    struct slot slots[TABLE_MOST_GUESTS];
} loans;

static bool is_in_region, has_lenders;
static uint64_t borrowed_since_call[SETS];
static int64_t region_began_ns; /* 0 if the region is not timed */
static unsigned known_slots;

static thread_local bool is_at_home;
static thread_local int own_thread;

bool borrow_is_in_region(void)
{
    return is_in_region;
}

static unsigned set_count(void)
{
    return (this_rank.table->core_count + 63) / 64;
}

unsigned borrow_fair_part(void)
{
    unsigned offered = 0;
    for (unsigned i = 0; i < set_count(); i++)
        offered += (unsigned)__builtin_popcountll(atomic_load(&this_rank.table->offers[i]));
    if (offered == 0)
        return 0;
    const unsigned busy = this_rank.count - offered * this_rank.count / this_rank.table->core_count;
    return MIN(howmany(offered, MAX(busy, 1)), rank_largest_team() - this_rank.core_count);
}

static void note_lender(unsigned core)
{
    borrowed_since_call[core / 64] |= UINT64_C(1) << core % 64;
    has_lenders = true;
}

static void take_loan(unsigned core)
{
    struct slot *slot = &loans.slots[loans.count];
    if (!handover_take(&this_rank.table->cores[core].word, HANDOVER_ANYONE,
                       loan_to(this_rank.index, slot->thread).party))
        return;
    if (slot->core != core)
        slot->core = core;
    loans.count++;
    note_lender(core);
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
            take_loan(64 * set + (unsigned)__builtin_ctzll(offers));
        }
    }
}

/* libgomp ends the threads that a team of two or more leaves out, and each runtime has its own. */
static void forget_threads(unsigned first)
{
    for (; known_slots > first; known_slots--)
        loans.slots[known_slots - 1] = (struct slot){0};
}

/* A short region runs alone, but keeps the size of a larger team, as a change costs threads. */
static unsigned useful_loans(const struct body *body, unsigned offered)
{
    if (body == NULL || body->work_ns == 0 || body->work_ns >= LEAST_LOAN_NS)
        return offered;
    return this_rank.core_count > 1 ? MIN(offered, loans.count) : 0;
}

/* A guest that had to move or list itself would first wait for its turn on the core where it is. */
static void place_guests(unsigned count)
{
    const unsigned listed = MIN(count, known_slots);
    if (loans.listed != listed)
        loans.listed = listed;
    for (unsigned number = 0; number < listed; number++) {
        struct slot *slot = &loans.slots[number];
        const unsigned core = number < loans.count ? slot->core : GUEST_NO_CORE;
        if (slot->thread == 0)
            continue;
        if (slot->pinned_to != core)
            slot->pinned_to = guest_move(loan_to(this_rank.index, slot->thread), core);
        guest_list(number, slot->thread, core);
    }
}

unsigned borrow_begin(const struct openmp *openmp, const struct body *body, unsigned size)
{
    const unsigned own = this_rank.core_count;
    if (loans.openmp != openmp) {
        forget_threads(0);
        loans.openmp = openmp;
    }
    const unsigned offered = size == 0 || size > own ? borrow_fair_part() : 0;
    const unsigned wanted = size == 0 ? useful_loans(body, offered) : MIN(offered, size - own);
    loans.count = 0;
    borrow(wanted);
    if (size == 0)
        size = own + loans.count;
    const unsigned guests = MAX(size, own) - own;
    if (size > 1)
        forget_threads(guests);
    place_guests(guests);
    region_began_ns = offered > 0 || size > own ? clock_now_ns() : 0;
    idle_threads_allow(size);
    is_in_region = true;
    return size;
}

/* OpenMP may have bound the thread itself, so where it runs is checked each time. */
void borrow_go_home(void)
{
    if (!is_at_home || !rank_runs_on(this_rank.first_core, this_rank.core_count))
        rank_pin(0, this_rank.first_core, this_rank.core_count);
    is_at_home = true;
}

/* For a thread that is new to the slot. What was lent for another thread passes to it or ends. */
static void take_slot(unsigned number)
{
    struct slot *slot = &loans.slots[number];
    const struct handover loan = loan_to(this_rank.index, own_thread);
    const unsigned core = number < loans.count ? slot->core : GUEST_NO_CORE;
    const unsigned late = guest_unlist(number);
    if (late != GUEST_NO_CORE && late != core)
        (void)loan_end(&this_rank.table->cores[late], this_rank.index);
    if (core != GUEST_NO_CORE)
        (void)handover_change(&this_rank.table->cores[core].word,
                              loan_to(this_rank.index, slot->thread), loan);
    slot->thread = own_thread;
    slot->pinned_to = guest_move(loan, core);
    guest_list(number, own_thread, slot->pinned_to);
}

void borrow_join(unsigned index)
{
    const unsigned own = this_rank.core_count, number = index - own;
    idle_threads_enlist(index);
    if (index == 0) {
        /* Clang's num_threads clause does not show before now. */
        const unsigned size = (unsigned)openmp_ask(loans.openmp, CALL_omp_get_num_threads);
        if (loans.guests != MAX(size, own) - own)
            loans.guests = MAX(size, own) - own;
        idle_threads_allow(size);
    }
    if (index < own || number >= guest_capacity()) {
        borrow_go_home();
        return;
    }
    if (own_thread == 0)
        own_thread = linux_gettid();
    is_at_home = false;
    const struct slot *slot = &loans.slots[number];
    if (slot->thread != own_thread || number >= loans.listed)
        take_slot(number);
    else if (number >= loans.count || !rank_runs_on(slot->core, 1))
        guest_settle(number); /* OpenMP may have bound the thread itself */
}

/* Also ends the loans that lenders have made during the region. Adds their times to `core_ns`, and
 * returns the longest. */
static int64_t end_loans(int64_t now_ns, int64_t *core_ns)
{
    struct table_core *cores = this_rank.table->cores;
    const unsigned guests = MIN(loans.guests, guest_capacity());
    int64_t longest = 0;
    for (unsigned number = 0; number < MAX(MAX(guests, loans.listed), loans.count); number++) {
        struct slot *slot = &loans.slots[number];
        const unsigned first = number < loans.count ? slot->core : GUEST_NO_CORE;
        const unsigned last = guest_unlist(number);
        if (first != GUEST_NO_CORE && first != last)
            (void)loan_end(&cores[first], this_rank.index);
        if (last == GUEST_NO_CORE)
            continue;
        const unsigned pinned_to =
            loan_end(&cores[last], this_rank.index) == slot->thread ? last : UNKNOWN_CORE;
        if (slot->pinned_to != pinned_to)
            slot->pinned_to = pinned_to;
        note_lender(last);
        if (first == GUEST_NO_CORE) {
            const int64_t had = MAX(now_ns - guest_invited_ns(number), 0);
            *core_ns += had;
            longest = MAX(longest, had);
        }
    }
    known_slots = MAX(known_slots, guests);
    if (guests < loans.listed)
        forget_threads(guests);
    return longest;
}

static void note_work(struct body *body, int64_t work_ns)
{
    const int64_t earlier = body->work_ns > 0 ? body->work_ns : work_ns;
    /* Relaxed: only the rank's thread uses it. */
    atomic_store_explicit(&body->work_ns, (WORK_MEMORY * earlier + work_ns) / (WORK_MEMORY + 1),
                          memory_order_relaxed);
}

void borrow_end(struct body *body)
{
    is_in_region = false;
    if (!is_rank_thread) /* the child of a fork, or after MPI_Finalize() */
        return;
    const int64_t now_ns = region_began_ns != 0 ? clock_now_ns() : 0;
    const int64_t took = now_ns - region_began_ns;
    int64_t late_core_ns = 0;
    const int64_t late_ns = end_loans(now_ns, &late_core_ns);
    if (region_began_ns == 0)
        return;
    if (body != NULL && loans.guests <= loans.count)
        note_work(body, took * (this_rank.core_count + loans.count));
    struct rank_times *times = &this_rank.entry->times;
    times->borrowing_ns += loans.count > 0 ? took : late_ns;
    times->borrowed_core_ns += loans.count * took + late_core_ns;
    if (loans.guests > loans.count)
        times->overloaded_ns += took - late_core_ns / (loans.guests - loans.count);
}

void borrow_wake_lenders(void)
{
    if (!has_lenders)
        return;
    has_lenders = false;
    if (!is_in_region)
        idle_threads_allow(this_rank.core_count);
    struct table *table = this_rank.table;
    const struct table_rank *woken = NULL;
    for (unsigned set = 0; set < set_count(); set++) {
        uint64_t cores = borrowed_since_call[set];
        borrowed_since_call[set] = 0;
        cores &= ~atomic_load(&table->left[set]);
        if (cores != 0)
            cores &= atomic_fetch_and(&table->offers[set], ~cores);
        for (; cores != 0; cores &= cores - 1) {
            const unsigned core = 64 * set + (unsigned)__builtin_ctzll(cores);
            struct table_rank *owner = &table->ranks[table->cores[core].owner % TABLE_MOST_CORES];
            if (owner == woken)
                continue;
            woken = owner;
            atomic_fetch_add(&owner->wakeups, 1);
            wake_sleepers(&owner->wakeups, 1, WORD_SHARED);
        }
    }
}
