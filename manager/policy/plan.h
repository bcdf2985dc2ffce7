/* A decision in progress: which claim gets which core. Private to the policy. */
#pragma once

#include "manager/policy/input.h"

/* Owners that are no claim. A saved core is kept free for a waiter. */
enum { NOBODY = INT_MAX, SAVED = INT_MAX - 1 };

enum { CLAIM_INDEX_BITS = 17, KIND_COUNT = CLAIM_EFFICIENCY + 1 };

/* The cores of a process or a user. */
struct budget {
    unsigned used, limit;
};

/* A claim's part in the plan.
 *
 * places    == kept tiles + other tiles on which it owns a core
 * uncovered == required tiles on which it owns none */
struct allocation {
    const struct policy_claim *claim;
    const struct tile_table *tiles;
    const core_word *allowed;
    struct budget *process, *user;
    core_word *own;             /* cores */
    core_word *kept, *required; /* tiles: those that stay places, and those that need a core */
    unsigned index, count, places, uncovered;

    /* The terms of one alternative. They change only while it owns nothing. */
    const struct demand *demand; /* NULL while it merely keeps what it holds */
    const core_word *of_kind;    /* within the pool */
    uint64_t memory;
    unsigned alternative;
    unsigned least, most; /* least is 0 in the background */
    unsigned threshold;   /* fewer cores than this are of no use */
    unsigned min_places, max_places;
    unsigned spread; /* background: it wants this many cores to run its places, speed-up or not */
    bool concave;

    bool movable;              /* the present phase may change its cores */
    bool has_share;            /* granted if all claims could change; false until that is known */
    unsigned ceiling;          /* on `most`, in any plain alternative */
    unsigned first_possible;   /* of its alternatives */
    const unsigned *preferred; /* cores to take before any other */
    unsigned preferred_count, preferred_next;

    unsigned saved;                /* cores saved up for it */
    unsigned step_start, step_end; /* growing: the cores between pay off only together */
    unsigned step_gain, leaf;
    unsigned goal;     /* arranging: the count to come back to */
    unsigned expanded; /* displacing: the last search that tried all its moves */
};

/* Whose step is best: a binary tree of maxima with the leaves at keys[size...]. */
struct tournament {
    uint64_t *keys;
    unsigned size;
};

struct tile_offer {
    uint64_t score;
    unsigned tile, room;
};

struct plan {
    const struct machine *machine;
    const struct policy_input *input;
    unsigned words;
    bool hybrid;
    bool heeds_teams; /* there are some, and it is past finding what could never be granted */
    bool
        needs_packing; /* memory or a limit on places is in play, so placing is a packing problem */

    struct allocation *allocations;
    struct policy_outcome *outcomes;
    struct budget *processes, *users;
    unsigned *owner;        /* by core: a claim, NOBODY or SAVED */
    unsigned *holder;       /* by core: the claim that holds it in the input, if it is in `held` */
    uint64_t *booked;       /* by node */
    uint64_t *saved_memory; /* by node: kept free for waiters */
    unsigned free_count;
    core_word *free;                   /* in the pool and unowned */
    core_word *pool[KIND_COUNT];       /* by claim_kind */
    core_word *plain_pool[KIND_COUNT]; /* the same, less the teams' cores */
    core_word *held;                   /* by any claim, in the input */
    core_word *saved;

    /* What plan_undo() needs: the cores touched since plan_mark(), and whose they were. */
    core_word *touched;
    unsigned *owner_at_mark;

    /* Cores from which no chain of moves reaches a free one. True until a core is freed. */
    core_word *dead_ends;
    bool dead_ends_hold;

    /* Room to work in. */
    core_word *options, *source, *seen, *zone;
    unsigned *queue, *parent; /* by core */
    struct tile_offer *offers;
    struct allocation **line;
    struct tournament *tournaments; /* by user */
    uint64_t *keys;
    unsigned search_count, retries_left;
};

/* A plan opens with the whole pool free. Closing leaves every allocation without cores. */
void plan_open(struct plan *plan);
void plan_close(struct plan *plan);

void plan_give(struct plan *plan, struct allocation *allocation, unsigned core);
void plan_release(struct plan *plan, unsigned core);
void plan_vacate(struct plan *plan, struct allocation *allocation);
void plan_mark(struct plan *plan);
void plan_undo(struct plan *plan);

/* For an allocation that owns nothing. Freezing drops its terms and gives it what it holds. */
void allocation_adopt(struct plan *plan, struct allocation *allocation, unsigned alternative);
void allocation_drop_terms(struct allocation *allocation);
void allocation_freeze(struct plan *plan, struct allocation *allocation);

/* Pausing overrides a background claim's terms on places: they become a preference, `spread`. */
void allocation_relax_places(struct plan *plan, struct allocation *allocation);

/* After that, while it owns nothing. If its places have fewer cores than its minimum, it
 * asks for just those, and the result is true. */
bool allocation_lower_minimum(struct allocation *allocation);

bool allocation_owns_exactly(const struct allocation *allocation, const unsigned *cores,
                             unsigned count);

/* May it take this core now, and still meet its terms on places with `goal` cores? */
bool allocation_may_take(const struct plan *plan, const struct allocation *allocation,
                         unsigned core, unsigned goal);

static inline bool allocation_may_use(const struct allocation *allocation, unsigned core)
{
    return set_has(allocation->allowed, core) && set_has(allocation->of_kind, core);
}

/* The cores that it must yet take on tiles where it has none. */
static inline unsigned allocation_owed(const struct allocation *allocation)
{
    return allocation->uncovered + excess(allocation->min_places, allocation->places);
}

static inline unsigned budget_room(const struct budget *budget)
{
    return excess(budget->limit, budget->used);
}

static inline unsigned allocation_room(const struct allocation *allocation)
{
    return smaller(budget_room(allocation->process), budget_room(allocation->user));
}

static inline bool allocation_is(const struct allocation *allocation, enum elasticity elasticity)
{
    return allocation->demand && allocation->demand->elasticity == elasticity;
}

static inline bool plan_holds(const struct plan *plan, unsigned claim, unsigned core)
{
    return set_has(plan->held, core) && plan->holder[core] == claim;
}

static inline uint64_t plan_memory_left(const struct plan *plan, unsigned node)
{
    uint64_t memory = plan->machine->nodes[node].memory;
    uint64_t taken = plan->booked[node] + plan->saved_memory[node];
    return memory > taken ? memory - taken : 0;
}
