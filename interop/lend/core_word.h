/* The word through which a core passes between ranks (tests/models/lend.pml).
 *
 *   OWNED -> LENT -> BORROWED -> SEATED -> LENT ...     and from any state, by the owner, -> OWNED
 *
 * A loan lasts for one parallel region. The owner takes its core back by itself, and moves the
 * borrower's thread away. So nobody ever waits for another process, alive or dead. */
#pragma once

#include "interop/lend/table.h"

enum core_state { CORE_OWNED, CORE_LENT, CORE_BORROWED, CORE_SEATED };

struct core_use {
    enum core_state state;
    unsigned borrower; /* if BORROWED or SEATED */
    int thread;        /* if SEATED: the borrower's, which is pinned to the core */
};

static inline uint64_t core_use_pack(struct core_use use)
{
    return (uint64_t)(uint32_t)use.thread << 32 | use.borrower << 2 | use.state;
}

static inline struct core_use core_use_unpack(uint64_t word)
{
    return (struct core_use){(enum core_state)(word & 3), ((uint32_t)word >> 2) % TABLE_MOST_CORES,
                             (int)(word >> 32)};
}

static inline bool core_change(struct table_core *core, struct core_use from, struct core_use to)
{
    uint64_t expected = core_use_pack(from);
    return atomic_compare_exchange_strong(&core->word, &expected, core_use_pack(to));
}

static inline enum core_state core_state(const struct table_core *core)
{
    return core_use_unpack(atomic_load(&core->word)).state;
}

/* For the owner, of a core that is OWNED. */
static inline void core_lend(struct table_core *core)
{
    atomic_store(&core->word, CORE_LENT);
}

/* For the owner. Returns the use that it has ended. */
static inline struct core_use core_recall(struct table_core *core)
{
    return core_use_unpack(atomic_exchange(&core->word, CORE_OWNED));
}

static inline bool core_borrow(struct table_core *core, unsigned borrower)
{
    return core_change(core, (struct core_use){CORE_LENT, 0, 0},
                       (struct core_use){CORE_BORROWED, borrower, 0});
}

/* For a thread that has been pinned to the core. If false, it must leave by itself. */
static inline bool core_seat(struct table_core *core, unsigned borrower, int thread)
{
    return core_change(core, (struct core_use){CORE_BORROWED, borrower, 0},
                       (struct core_use){CORE_SEATED, borrower, thread});
}

/* For the borrower, once its region has ended. False if the core has been recalled. */
static inline bool core_return(struct table_core *core, unsigned borrower)
{
    const struct core_use use = core_use_unpack(atomic_load(&core->word));
    return use.state >= CORE_BORROWED && use.borrower == borrower &&
           core_change(core, use, (struct core_use){CORE_LENT, 0, 0});
}
