/* Packing by memory and places, and curves that are not concave, are knapsack problems. Small ones
 * are solved here by trying every placement, counting cores that are alike only once. */
#include "manager/policy/plan.h"

#include <string.h>

enum { MOST_CLAIMS = 32, MOST_SEATS = 8, MOST_CORES = 256, MOST_PLACEMENTS = 20000 };

/* Compared field by field; more is better. */
struct merit {
    uint64_t poorer_users[MOST_SEATS]; /* their cores, rising, without the richest */
    uint64_t speedup, titles;
};

struct search {
    struct plan *plan;
    bool minimums_only, found;
    unsigned seat_count, core_count;
    struct seat *seats[MOST_SEATS];
    unsigned cores[MOST_CORES];
    bool like_last[MOST_CORES];
    unsigned char choice[MOST_CORES], best_choice[MOST_CORES]; /* seat_count for nobody */
    struct merit best;
};

static bool are_alike(const struct search *search, unsigned a, unsigned b)
{
    const struct machine_core *cores = search->plan->machine->cores;
    for (unsigned i = 0; i < search->seat_count; i++) {
        const struct seat *seat = search->seats[i];
        if (seat_may_use(seat, a) != seat_may_use(seat, b) ||
            seat->tiles->tile_of[a] != seat->tiles->tile_of[b] ||
            (seat->memory && cores[a].node != cores[b].node))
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
        if (!plan->seats[i].movable)
            continue;
        if (search->seat_count == MOST_SEATS)
            return false;
        search->seats[search->seat_count++] = &plan->seats[i];
    }
    double placements = 1;
    for (unsigned core = 0, run = 0; core < plan->machine->core_count; core++) {
        unsigned owner = plan->owner[core], count = search->core_count;
        if (owner < SAVED ? !plan->seats[owner].movable : !set_has(plan->free, core))
            continue;
        bool alike = count && are_alike(search, search->cores[count - 1], core);
        run = alike ? run + 1 : 1;
        placements *= (double)(run + search->seat_count) / run;
        if (count == MOST_CORES || placements > MOST_PLACEMENTS)
            return false;
        search->cores[count] = core;
        search->like_last[search->core_count++] = alike;
    }
    return true;
}

/* Stranded cores go in a reinvade. If they counted before it, its answer would be undone. */
static unsigned cores_of_user(const struct search *search, const struct budget *user)
{
    unsigned cores = user->used;
    for (unsigned i = 0; i < search->seat_count; i++)
        if (search->seats[i]->user == user)
            cores -= seat_stranded(search->seats[i]);
    return cores;
}

static void rank_users(const struct search *search, uint64_t *ranks)
{
    unsigned count = 0;
    for (unsigned i = 0; i < search->seat_count; i++) {
        const struct budget *user = search->seats[i]->user;
        unsigned first = 0;
        while (search->seats[first]->user != user)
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

static struct merit merit_of(const struct search *search)
{
    struct merit merit = {0};
    rank_users(search, merit.poorer_users);
    for (unsigned i = 0; i < search->seat_count; i++) {
        const struct seat *seat = search->seats[i];
        merit.speedup += seat_speedup(seat, seat->count);
        merit.titles +=
            (uint64_t)seat_title(seat, 0) * smaller(seat->count, seat->claim->held_count);
    }
    return merit;
}

static bool is_better(const struct merit *a, const struct merit *b)
{
    for (unsigned i = 0; i < MOST_SEATS; i++)
        if (a->poorer_users[i] != b->poorer_users[i])
            return a->poorer_users[i] > b->poorer_users[i];
    return a->speedup != b->speedup ? a->speedup > b->speedup : a->titles > b->titles;
}

/* Its terms are met, and fewer cores would be slower. */
static bool is_content(const struct seat *seat)
{
    if (seat->count < seat->least || (seat->count && seat_owed(seat)))
        return false;
    uint64_t speedup = seat_speedup(seat, seat->count);
    for (unsigned fewer = seat->count; fewer-- > seat->least;) {
        if (seat_speedup(seat, fewer) >= speedup)
            return false;
        if (seat->concave)
            break;
    }
    return true;
}

static void judge(struct search *search)
{
    struct merit merit = merit_of(search);
    if (!search->minimums_only && !is_better(&merit, &search->best))
        return;
    for (unsigned i = 0; i < search->seat_count; i++)
        if (!is_content(search->seats[i]))
            return;
    /* Minimums stand even where a budget has since shrunk below them. Nothing more does. */
    for (unsigned i = 0; i < search->seat_count; i++) {
        const struct seat *seat = search->seats[i];
        if (seat->count > seat->least &&
            (seat->process->used > seat->process->limit || seat->user->used > seat->user->limit))
            return;
    }
    search->found = true;
    search->best = merit;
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
    for (unsigned i = search->like_last[at] ? search->choice[at - 1] : 0; i < search->seat_count;
         i++) {
        struct seat *seat = search->seats[i];
        unsigned limit = search->minimums_only ? seat->least : seat->most;
        if (seat->count >= limit || !seat_may_take(search->plan, seat, core, limit))
            continue;
        search->choice[at] = (unsigned char)i;
        plan_give(search->plan, seat, core);
        try_from(search, at + 1);
        plan_release(search->plan, core);
    }
    search->choice[at] = (unsigned char)search->seat_count;
    try_from(search, at + 1);
}

/* Leaves the plan as it was unless it finds something better. */
static bool run(struct plan *plan, bool minimums_only)
{
    struct search search = {.plan = plan, .minimums_only = minimums_only};
    if (!gather(&search))
        return false;
    search.best = merit_of(&search);
    for (unsigned at = 0; at < search.core_count; at++) {
        unsigned char i = 0;
        while (i < search.seat_count && search.seats[i]->index != plan->owner[search.cores[at]])
            i++;
        search.best_choice[at] = i;
    }
    for (unsigned i = 0; i < search.seat_count; i++)
        plan_vacate(plan, search.seats[i]);
    try_from(&search, 0);
    for (unsigned at = 0; at < search.core_count; at++)
        if (search.best_choice[at] < search.seat_count)
            plan_give(plan, search.seats[search.best_choice[at]], search.cores[at]);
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
