#include "manager/policy/displace.h"

#include "manager/policy/options.h"

#include <string.h>

/* plan->parent[core] is the core whose owner would move to it, or NOBODY for the one who asks. */
struct path_search {
    struct plan *plan;
    struct allocation *asker;
    unsigned queued;
};

static bool has_memory_for(const struct plan *plan, const struct allocation *allocation,
                           unsigned core)
{
    uint64_t freed = plan->owner[core] < SAVED ? plan->allocations[plan->owner[core]].memory : 0;
    return !allocation->memory ||
           plan_memory_left(plan, plan->machine->cores[core].node) + freed >= allocation->memory;
}

/* A free core among plan->options, a preferred one if possible; or NOBODY. */
static unsigned find_free(const struct plan *plan, const struct allocation *allocation)
{
    for (unsigned i = 0; i < allocation->preferred_count; i++) {
        unsigned core = allocation->preferred[i];
        if (set_has(plan->free, core) && set_has(plan->options, core) &&
            !set_has(plan->seen, core) && has_memory_for(plan, allocation, core))
            return core;
    }
    for (unsigned word = 0; word < plan->words; word++)
        for (core_word bits = plan->options[word] & plan->free[word] & ~plan->seen[word]; bits;
             bits &= bits - 1)
            if (has_memory_for(plan, allocation, word_first(word, bits)))
                return word_first(word, bits);
    return NOBODY;
}

/* Cores that their owners do not hold yet go first, since moving from those costs nothing. */
static void enqueue_options(struct path_search *path_search, const struct allocation *allocation,
                            unsigned from)
{
    struct plan *plan = path_search->plan;
    unsigned cheap_end = path_search->queued;
    for (unsigned word = 0; word < plan->words; word++)
        for (core_word bits = plan->options[word] & ~plan->seen[word] & ~allocation->own[word];
             bits; bits &= bits - 1) {
            unsigned core = word_first(word, bits), owner = plan->owner[core];
            if (owner == NOBODY || !has_memory_for(plan, allocation, core))
                continue;
            set_add(plan->seen, core);
            plan->parent[core] = from;
            if (owner == SAVED || !plan->allocations[owner].movable)
                continue;
            unsigned slot = path_search->queued++;
            if (!plan_holds(plan, owner, core)) {
                plan->queue[slot] = plan->queue[cheap_end];
                slot = cheap_end++;
            }
            plan->queue[slot] = core;
        }
}

/* Returns a free core that `allocation` can go to, or queues the owned ones and returns NOBODY. */
static unsigned explore(struct path_search *path_search, const struct allocation *allocation,
                        unsigned from, bool owed_first)
{
    struct plan *plan = path_search->plan;
    allocation_options(plan, allocation, owed_first);
    unsigned found = find_free(plan, allocation);
    if (found != NOBODY) {
        plan->parent[found] = from;
        return found;
    }
    enqueue_options(path_search, allocation, from);
    return NOBODY;
}

static unsigned explore_move_from(struct path_search *path_search, unsigned core)
{
    struct plan *plan = path_search->plan;
    struct allocation *allocation = &plan->allocations[plan->owner[core]];
    unsigned owed = allocation_owed(allocation), places = allocation->places, found = NOBODY;
    plan_release(plan, core);
    /* All of an allocation's cores lead to the same others, unless leaving one frees a place or
     * memory. */
    bool owes = allocation_owed(allocation) > owed,
         special = allocation->places < places || allocation->memory;
    if (special || allocation->expanded != plan->search_count)
        found = explore(path_search, allocation, core, owes);
    if (!owes)
        allocation->expanded = plan->search_count;
    plan_give(plan, allocation, core);
    return found;
}

/* Makes the moves that end on the free `core`, or none: one may have spoilt another. */
static bool shift(const struct path_search *path_search, unsigned core)
{
    struct plan *plan = path_search->plan;
    unsigned moved = 0, *path = plan->queue;
    for (; plan->parent[core] != NOBODY; core = plan->parent[core]) {
        unsigned from = plan->parent[core];
        struct allocation *allocation = &plan->allocations[plan->owner[from]];
        unsigned goal = allocation->count + allocation_owed(allocation);
        plan_release(plan, from);
        if (!allocation_may_take(plan, allocation, core, goal)) {
            plan_give(plan, allocation, from);
            break;
        }
        plan_give(plan, allocation, core);
        path[moved++] = core;
    }
    struct allocation *asker = path_search->asker;
    if (plan->parent[core] == NOBODY && allocation_may_take(plan, asker, core, asker->count + 1)) {
        plan_give(plan, asker, core);
        return true;
    }
    while (moved-- > 0) {
        struct allocation *allocation = &plan->allocations[plan->owner[path[moved]]];
        plan_release(plan, path[moved]);
        plan_give(plan, allocation, plan->parent[path[moved]]);
    }
    return false;
}

bool displace_for(struct plan *plan, struct allocation *allocation)
{
    size_t size = plan->words * sizeof *plan->seen;
    if (!plan->dead_ends_hold)
        memset(plan->dead_ends, 0, size);
    plan->dead_ends_hold = true;
    memcpy(plan->seen, plan->dead_ends, size);
    plan->search_count++;

    struct path_search path_search = {.plan = plan, .asker = allocation};
    unsigned found = explore(&path_search, allocation, NOBODY, true);
    for (unsigned next = 0; found == NOBODY && next < path_search.queued; next++)
        found = explore_move_from(&path_search, plan->queue[next]);
    if (found != NOBODY)
        return shift(&path_search, found);
    memcpy(plan->dead_ends, plan->seen, size);
    return false;
}
