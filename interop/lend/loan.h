/* A loan of a core, in its hand-over word (tests/models/lend.pml). The owner is the keeper.
 *
 *   KEPT -> OFFERED -> TAKEN for a thread of another rank -> OFFERED ...
 *
 * A loan ends with the borrower's parallel region. The owner reclaims its core in any state, and
 * moves the thread away. So nobody ever waits for another process, alive or dead. */
#pragma once

#include "interop/lend/table.h"

/* `thread` is 0 while OpenMP has yet to start it. */
static inline struct handover loan_to(unsigned rank, int thread)
{
    return (struct handover){HANDOVER_TAKEN, (uint64_t)thread * TABLE_MOST_CORES + rank};
}

static inline unsigned loan_rank(struct handover loan)
{
    return (unsigned)(loan.party % TABLE_MOST_CORES);
}

static inline int loan_thread(struct handover loan)
{
    return (int)(loan.party / TABLE_MOST_CORES);
}

/* For the borrower, once its region has ended. Returns the thread that still had the core, or 0. */
static inline int loan_end(struct table_core *core, unsigned rank)
{
    const struct handover loan = handover_read(&core->word);
    return loan.state == HANDOVER_TAKEN && loan_rank(loan) == rank &&
                   handover_pass(&core->word, loan, HANDOVER_ANYONE)
               ? loan_thread(loan)
               : 0;
}
