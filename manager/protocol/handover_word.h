/* The word through which a core changes hands (tests/models/handover.pml).
 *
 *   arriving   KEPT -> AWAITED -> OFFERED -> TAKEN     or at once KEPT -> OFFERED
 *   leaving    TAKEN -> ARRANGED -> RELEASED           or at once TAKEN -> RELEASED
 *
 * Each word has a keeper, who decides who may have the core: the manager for the words of its
 * clients, and under `claims run --lend` the rank that owns the core. The keeper offers, awaits,
 * arranges, withdraws and reclaims. The others take, release and pass. Every step is one atomic
 * operation, and none waits for another process, alive or dead.
 *
 * Sequentially consistent throughout: each step is next to a system call or a cache miss. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum handover_state {
    HANDOVER_KEPT,          /* nothing is under way */
    HANDOVER_AWAITED,       /* whoever shows this ticket may pass the core here */
    HANDOVER_OFFERED,       /* this party may take the core */
    HANDOVER_TAKEN,         /* and has done so */
    HANDOVER_ARRANGED,      /* whoever releases the core gets this ticket */
    HANDOVER_RELEASED,      /* this party has let go of it */
    HANDOVER_RELEASED_IDLE, /* likewise, for lack of work */
};

enum { HANDOVER_STATE_BITS = 3, HANDOVER_ANYONE = 0 };

struct handover {
    enum handover_state state;
    uint64_t party; /* or ticket. The top HANDOVER_STATE_BITS are not kept */
};

/* All zero is KEPT. */
struct handover_word {
    _Atomic uint64_t bits;
};

static inline uint64_t handover_pack(struct handover value)
{
    return value.party << HANDOVER_STATE_BITS | value.state;
}

static inline struct handover handover_unpack(uint64_t bits)
{
    return (struct handover){(enum handover_state)(bits % (1U << HANDOVER_STATE_BITS)),
                             bits >> HANDOVER_STATE_BITS};
}

static inline struct handover handover_read(const struct handover_word *word)
{
    return handover_unpack(atomic_load(&word->bits));
}

/* Returns what it has replaced. */
static inline struct handover handover_set(struct handover_word *word, struct handover value)
{
    return handover_unpack(atomic_exchange(&word->bits, handover_pack(value)));
}

static inline bool handover_change(struct handover_word *word, struct handover from,
                                   struct handover to)
{
    uint64_t expected = handover_pack(from);
    return atomic_compare_exchange_strong(&word->bits, &expected, handover_pack(to));
}

/* For the keeper, of a core that nobody uses. */
static inline void handover_offer(struct handover_word *word, uint64_t to)
{
    handover_set(word, (struct handover){HANDOVER_OFFERED, to});
}

/* For the keeper. Of this and a step from `expected` by another, exactly one succeeds. */
static inline bool handover_withdraw(struct handover_word *word, struct handover expected)
{
    return handover_change(word, expected, (struct handover){HANDOVER_KEPT, 0});
}

/* For the keeper, whatever the state. Returns what it has ended. */
static inline struct handover handover_reclaim(struct handover_word *word)
{
    return handover_set(word, (struct handover){HANDOVER_KEPT, 0});
}

static inline bool handover_take(struct handover_word *word, uint64_t offered_to, uint64_t taker)
{
    return handover_change(word, (struct handover){HANDOVER_OFFERED, offered_to},
                           (struct handover){HANDOVER_TAKEN, taker});
}

/* For whoever has stopped using the core. Returns the ticket that it gets, or 0. */
static inline uint64_t handover_release(struct handover_word *word, uint64_t party, bool idle)
{
    const struct handover last = handover_set(
        word, (struct handover){idle ? HANDOVER_RELEASED_IDLE : HANDOVER_RELEASED, party});
    return last.state == HANDOVER_ARRANGED ? last.party : 0;
}

static inline bool handover_is_released(struct handover value)
{
    return value.state == HANDOVER_RELEASED || value.state == HANDOVER_RELEASED_IDLE;
}

/* Offer a core that has been let go of to whoever is next, unless the keeper has stepped in. `from`
 * is AWAITED with the ticket, or TAKEN by the caller where all parties share one word. */
static inline bool handover_pass(struct handover_word *word, struct handover from, uint64_t to)
{
    return handover_change(word, from, (struct handover){HANDOVER_OFFERED, to});
}
