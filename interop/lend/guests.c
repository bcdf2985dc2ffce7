#include "interop/lend/guests.h"

#include "interop/lend/loan.h"
#include "interop/lend/rank.h"
#include "os-shim/linux.h"
#include "os-shim/sleep.h"

#include <sys/param.h>

static uint64_t pack(int thread, unsigned core)
{
    return (uint64_t)thread << 32 | core;
}

static struct table_guest *guest_of(unsigned first_core, unsigned number)
{
    return &this_rank.table->guests[(TABLE_GROWTH * first_core + number) % TABLE_MOST_GUESTS];
}

static bool still_holds(unsigned core, struct handover loan)
{
    return core < TABLE_MOST_CORES &&
           handover_pack(handover_read(&this_rank.table->cores[core].word)) == handover_pack(loan);
}

unsigned guest_capacity(void)
{
    return TABLE_GROWTH * this_rank.core_count;
}

void guest_list(unsigned number, int thread, unsigned core)
{
    atomic_store(&guest_of(this_rank.first_core, number)->place, pack(thread, core));
    if (!still_holds(core, loan_to(this_rank.index, thread)))
        table_set_bit(this_rank.table->short_ranks, this_rank.index, true);
}

unsigned guest_unlist(unsigned number)
{
    const uint64_t place = atomic_exchange(&guest_of(this_rank.first_core, number)->place, 0);
    return place != 0 ? MIN((uint32_t)place, GUEST_NO_CORE) : GUEST_NO_CORE;
}

int64_t guest_invited_ns(unsigned number)
{
    return guest_of(this_rank.first_core, number)->invited_ns;
}

/* If the borrower has died, the thread's number may be another process's by now. */
static void move(struct handover loan, unsigned first_core, unsigned core_count)
{
    if (linux_tgkill(this_rank.table->ranks[loan_rank(loan)].pid, loan_thread(loan), 0) == 0)
        rank_pin(loan_thread(loan), first_core, core_count);
}

/* The loan may end at any moment, and whoever ends it may have moved the thread before we do. */
unsigned guest_move(struct handover loan, unsigned core)
{
    if (still_holds(core, loan)) {
        move(loan, core, 1);
        if (still_holds(core, loan))
            return core;
    }
    const struct table_rank *borrower = &this_rank.table->ranks[loan_rank(loan)];
    move(loan, borrower->first_core, borrower->core_count);
    return GUEST_NO_CORE;
}

void guest_settle(unsigned number)
{
    _Atomic uint64_t *place = &guest_of(this_rank.first_core, number)->place;
    for (uint64_t seen = 0, now; (now = atomic_load(place)) != seen; seen = now) {
        const struct handover loan = loan_to(this_rank.index, (int)(now >> 32));
        const unsigned core = (uint32_t)now;
        if (still_holds(core, loan) ? !rank_runs_on(core, 1)
                                    : !rank_runs_on(this_rank.first_core, this_rank.core_count))
            (void)guest_move(loan, core);
    }
}

void guest_send_home(struct handover loan)
{
    (void)guest_move(loan, GUEST_NO_CORE);
    table_set_bit(this_rank.table->short_ranks, loan_rank(loan), true);
}

/* The word is taken before the guest's place names it, so a borrower that finds the core there can
 * end the loan. It may do so before the thread has been moved. */
static bool invite_guest(struct table_guest *guest, unsigned rank, unsigned core)
{
    struct handover_word *word = &this_rank.table->cores[core].word;
    uint64_t place = atomic_load(&guest->place);
    const struct handover loan = loan_to(rank, (int)(place >> 32));
    if (place == 0 || still_holds((uint32_t)place, loan) ||
        !handover_take(word, HANDOVER_ANYONE, loan.party))
        return false;
    const unsigned former = (uint32_t)place;
    if (former == GUEST_NO_CORE)
        guest->invited_ns = clock_now_ns();
    if (!atomic_compare_exchange_strong(&guest->place, &place, pack(loan_thread(loan), core))) {
        /* If the place named this core, the borrower may have ended our loan and taken its own. */
        if (handover_pass(word, loan, HANDOVER_ANYONE) && former == core)
            guest_send_home(loan);
        return false;
    }
    (void)guest_move(loan, core);
    return true;
}

/* The rank's bit is cleared before the search, so a guest that it misses sets it again. */
static bool invite_from(unsigned rank, unsigned core)
{
    struct table *table = this_rank.table;
    const unsigned first = table->ranks[rank].first_core;
    const unsigned count = TABLE_GROWTH * table->ranks[rank].core_count;
    table_set_bit(table->short_ranks, rank, false);
    bool is_used = false;
    for (unsigned number = 0; number < count && !is_used; number++)
        is_used = invite_guest(guest_of(first, number), rank, core) ||
                  handover_read(&table->cores[core].word).state != HANDOVER_OFFERED;
    if (is_used)
        table_set_bit(table->short_ranks, rank, true);
    return is_used;
}

bool guest_invite(unsigned core)
{
    for (unsigned set = 0; set < howmany(this_rank.count, 64); set++)
        for (uint64_t ranks = atomic_load(&this_rank.table->short_ranks[set]); ranks != 0;
             ranks &= ranks - 1)
            if (invite_from(64 * set + (unsigned)__builtin_ctzll(ranks), core))
                return true;
    return false;
}
