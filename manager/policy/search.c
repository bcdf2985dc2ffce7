#include "manager/policy/search.h"

#include "manager/policy/speedup.h"

#include <string.h>

enum { MOST_CLAIMS = 32, MOST_ALLOCATIONS = 8, MOST_CORES = 256, MOST_PLACEMENTS = 20000 };

/* Compared field by field; more is better. */
struct score {
    uint64_t poorer_users[MOST_ALLOCATIONS]; /* their cores, rising, without the richest */
    uint64_t speedup, tie_ranks;
};

struct search {
    struct plan *plan;
    bool minimums_only, found;
    unsigned allocation_count, core_count;
    struct allocation *allocations[MOST_ALLOCATIONS];
    unsigned cores[MOST_CORES];
    bool like_last[MOST_CORES];
    unsigned char choice[MOST_CORES], best_choice[MOST_CORES]; /* allocation_count for nobody */
    struct score best;
};

static bool are_alike(const struct search *search, unsigned a, unsigned b)
{
    const struct machine_core *cores = search->plan->machine->cores;
    for (unsigned i = 0; i < search->allocation_count; i++) {
        const struct allocation *allocation = search->allocations[i];
        if (allocation_may_use(allocation, a) != allocation_may_use(allocation, b) ||
            allocation->tiles->tile_of[a] != allocation->tiles->tile_of[b] ||
            (allocation->memory && cores[a].node != cores[b].node))
            return false;
    }
    return true;
}

/* False if there is too much to try. */
static bool gather(struct search *search)
{
    struct plan *plan = search->plan;
    if (plan->input->claim_count > MOST_CLAIMS)
        return false;
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        if (!plan->allocations[i].movable)
            continue;
        if (search->allocation_count == MOST_ALLOCATIONS)
            return false;
        search->allocations[search->allocation_count++] = &plan->allocations[i];
    }
    double placements = 1;
    for (unsigned core = 0, run = 0; core < plan->machine->core_count; core++) {
        unsigned owner = plan->owner[core], count = search->core_count;
        if (owner < SAVED ? !plan->allocations[owner].movable : !set_has(plan->free, core))
            continue;
        bool alike = count && are_alike(search, search->cores[count - 1], core);
        run = alike ? run + 1 : 1;
        placements *= (double)(run + search->allocation_count) / run;
        if (count == MOST_CORES || placements > MOST_PLACEMENTS)
            return false;
        search->cores[count] = core;
        search->like_last[search->core_count++] = alike;
    }
    return true;
}

/* A reinvade gives up surplus cores. If they counted before it, its answer would be undone. */
static unsigned cores_of_user(const struct search *search, const struct budget *user)
{
    unsigned cores = user->used;
    for (unsigned i = 0; i < search->allocation_count; i++)
        if (search->allocations[i]->user == user)
            cores -= allocation_surplus(search->allocations[i]);
    return cores;
}

static void rank_users(const struct search *search, uint64_t *ranks)
{
    unsigned count = 0;
    for (unsigned i = 0; i < search->allocation_count; i++) {
        const struct budget *user = search->allocations[i]->user;
        unsigned first = 0;
        while (search->allocations[first]->user != user)
            first++;
        if (first < i)
            continue;
        unsigned slot = count++, cores = cores_of_user(search, user);
        for (; slot > 0 && ranks[slot - 1] > cores; slot--)
            ranks[slot] = ranks[slot - 1];
        ranks[slot] = cores;
    }
    if (count)
        ranks[count - 1] = 0;
}

static struct score score_of(const struct search *search)
{
    struct score score = {0};
    rank_users(search, score.poorer_users);
    for (unsigned i = 0; i < search->allocation_count; i++) {
        const struct allocation *allocation = search->allocations[i];
        score.speedup += allocation_speedup(allocation, allocation->count);
        score.tie_ranks += (uint64_t)allocation_tie_rank(allocation, 0) *
                           smaller(allocation->count, allocation->claim->held_count);
    }
    return score;
}

static bool is_better(const struct score *a, const struct score *b)
{
    for (unsigned i = 0; i < MOST_ALLOCATIONS; i++)
        if (a->poorer_users[i] != b->poorer_users[i])
            return a->poorer_users[i] > b->poorer_users[i];
    return a->speedup != b->speedup ? a->speedup > b->speedup : a->tie_ranks > b->tie_ranks;
}

/* Its terms are met, and fewer cores would be slower. */
static bool is_acceptable(const struct allocation *allocation)
{
    if (allocation->count < allocation->least || (allocation->count && allocation_owed(allocation)))
        return false;
    uint64_t speedup = allocation_speedup(allocation, allocation->count);
    for (unsigned fewer = allocation->count; fewer-- > allocation->least;) {
        if (allocation_speedup(allocation, fewer) >= speedup)
            return false;
        if (allocation->concave)
            break;
    }
    return true;
}

static void judge(struct search *search)
{
    struct score score = score_of(search);
    if (!search->minimums_only && !is_better(&score, &search->best))
        return;
    for (unsigned i = 0; i < search->allocation_count; i++)
        if (!is_acceptable(search->allocations[i]))
            return;
    /* Minimums stand even where a budget has since shrunk below them. Nothing more does. */
    for (unsigned i = 0; i < search->allocation_count; i++) {
        const struct allocation *allocation = search->allocations[i];
        if (allocation->count > allocation->least &&
            (allocation->process->used > allocation->process->limit ||
             allocation->user->used > allocation->user->limit))
            return;
    }
    search->found = true;
    search->best = score;
    memcpy(search->best_choice, search->choice, search->core_count);
}

static void try_from(struct search *search, unsigned at)
{
    if (search->found && search->minimums_only)
        return;
    if (at == search->core_count) {
        judge(search);
        return;
    }
    unsigned core = search->cores[at];
    for (unsigned i = search->like_last[at] ? search->choice[at - 1] : 0;
         i < search->allocation_count; i++) {
        struct allocation *allocation = search->allocations[i];
        unsigned limit = search->minimums_only ? allocation->least : allocation->most;
        if (allocation->count >= limit ||
            !allocation_may_take(search->plan, allocation, core, limit))
            continue;
        search->choice[at] = (unsigned char)i;
        plan_give(search->plan, allocation, core);
        try_from(search, at + 1);
        plan_release(search->plan, core);
    }
    search->choice[at] = (unsigned char)search->allocation_count;
    try_from(search, at + 1);
}

/* Leaves the plan as it was unless it finds something better. */
static bool run(struct plan *plan, bool minimums_only)
{
    struct search search = {.plan = plan, .minimums_only = minimums_only};
    if (!gather(&search))
        return false;
    search.best = score_of(&search);
    for (unsigned at = 0; at < search.core_count; at++) {
        unsigned char i = 0;
        while (i < search.allocation_count &&
               search.allocations[i]->index != plan->owner[search.cores[at]])
            i++;
        search.best_choice[at] = i;
    }
    for (unsigned i = 0; i < search.allocation_count; i++)
        plan_vacate(plan, search.allocations[i]);
    try_from(&search, 0);
    for (unsigned at = 0; at < search.core_count; at++)
        if (search.best_choice[at] < search.allocation_count)
            plan_give(plan, search.allocations[search.best_choice[at]], search.cores[at]);
    return search.found;
}

bool search_minimums(struct plan *plan)
{
    return run(plan, true);
}

void search_optimum(struct plan *plan)
{
    run(plan, false);
}
