#include "manager/policy/grow.h"

#include "manager/policy/pick.h"
#include "manager/policy/search.h"
#include "manager/policy/speedup.h"

/* A key orders steps. From the top: the user's need, the gain, the tie rank, the claim. 0 is none.
 */
enum {
    INDEX_MASK = (1 << CLAIM_INDEX_BITS) - 1,
    TIE_BITS = 3,
    TIE_UNDER_WAY = 7,
    GAIN_BITS = 27,
    NEED_SHIFT = CLAIM_INDEX_BITS + TIE_BITS + GAIN_BITS,
    MOST_NEED = (1 << (64 - NEED_SHIFT)) - 1,
};

/* Reasons why the greedy order may have missed the optimum. */
struct greedy_risks {
    bool uneven;  /* a curve is not concave */
    bool blocked; /* a claim could use none of the cores that were left */
    bool capped;
};

static uint64_t greater(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t tournament_best(const struct tournament *tournament)
{
    return tournament->size ? tournament->keys[1] : 0;
}

static void tournament_play(const struct tournament *tournament)
{
    uint64_t *keys = tournament->keys;
    for (size_t node = tournament->size; node-- > 1;)
        keys[node] = greater(keys[2 * node], keys[2 * node + 1]);
}

static void tournament_set(const struct tournament *tournament, unsigned leaf, uint64_t key)
{
    uint64_t *keys = tournament->keys;
    size_t node = tournament->size + leaf;
    for (keys[node] = key; node > 1; node /= 2)
        keys[node / 2] = key = greater(key, keys[node ^ 1]);
}

static uint64_t step_key(const struct plan *plan, struct allocation *allocation)
{
    bool under_way = allocation->count < allocation->step_end;
    if (!under_way && !allocation_find_step(allocation, allocation->count + plan->free_count))
        return 0;
    uint64_t key = smaller(allocation->step_gain, (1U << GAIN_BITS) - 1);
    key = key << TIE_BITS |
          (under_way ? TIE_UNDER_WAY : allocation_tie_rank(allocation, allocation->step_end));
    return key << CLAIM_INDEX_BITS | (INDEX_MASK - allocation->index);
}

static uint64_t user_key(const struct plan *plan, unsigned user)
{
    uint64_t best = tournament_best(&plan->tournaments[user]);
    return best ? (uint64_t)excess(MOST_NEED, plan->users[user].used) << NEED_SHIFT | best : 0;
}

static unsigned user_of(const struct plan *plan, const struct allocation *allocation)
{
    return (unsigned)(allocation->user - plan->users);
}

/* One tournament for each user's allocations, and the returned one between the users. */
static struct tournament line_up(struct plan *plan, struct greedy_risks *greedy_risks)
{
    unsigned user_count = plan->input->user_count, entrants = 0;
    struct tournament users = {.keys = plan->keys, .size = user_count};
    for (unsigned user = 0; user < user_count; user++)
        plan->tournaments[user].size = 0;
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct allocation *allocation = &plan->allocations[i];
        if (!allocation->movable)
            continue;
        allocation->step_start = allocation->step_end = allocation->count;
        greedy_risks->uneven |=
            !allocation->concave || (user_count > 1 && allocation_surplus(allocation));
        if (allocation->count < allocation->most) {
            allocation->leaf = plan->tournaments[user_of(plan, allocation)].size++;
            plan->line[entrants++] = allocation;
        }
    }
    uint64_t *keys = plan->keys + 2 * (size_t)user_count;
    for (unsigned user = 0; user < user_count; user++) {
        plan->tournaments[user].keys = keys;
        keys += 2 * (size_t)plan->tournaments[user].size;
    }
    for (unsigned i = 0; i < entrants; i++) {
        struct allocation *allocation = plan->line[i];
        const struct tournament *own = &plan->tournaments[user_of(plan, allocation)];
        own->keys[own->size + allocation->leaf] = step_key(plan, allocation);
    }
    for (unsigned user = 0; user < user_count; user++) {
        tournament_play(&plan->tournaments[user]);
        users.keys[user_count + user] = user_key(plan, user);
    }
    tournament_play(&users);
    return users;
}

static void hand_out(struct plan *plan, struct greedy_risks *greedy_risks)
{
    struct tournament users = line_up(plan, greedy_risks);
    for (uint64_t best; plan->free_count && (best = tournament_best(&users));) {
        struct allocation *allocation = &plan->allocations[INDEX_MASK - (best & INDEX_MASK)];
        uint64_t next = 0;
        if (!allocation_room(allocation))
            greedy_risks->capped = true;
        else if (pick_one_more(plan, allocation))
            next = step_key(plan, allocation);
        else
            greedy_risks->blocked = true;
        unsigned user = user_of(plan, allocation);
        tournament_set(&plan->tournaments[user], allocation->leaf, next);
        tournament_set(&users, user, user_key(plan, user));
    }
}

/* Releases cores down to `count`, but none that its terms on places need. */
static void shrink(struct plan *plan, struct allocation *allocation, unsigned count)
{
    plan->dead_ends_hold = false;
    allocation->preferred_next = 0;
    for (unsigned word = 0; word < plan->words; word++)
        for (core_word bits = allocation->own[word]; bits && allocation->count > count;
             bits &= bits - 1) {
            plan_release(plan, word_first(word, bits));
            if (count && allocation_owed(allocation))
                plan_give(plan, allocation, word_first(word, bits));
        }
}

/* An allocation that stopped partway through a step goes back, and from then on aims no higher. */
static bool take_back_half_steps(struct plan *plan)
{
    bool any = false;
    for (unsigned i = 0; i < plan->input->claim_count; i++) {
        struct allocation *allocation = &plan->allocations[i];
        if (!allocation->movable || allocation->count <= allocation->step_start ||
            allocation->count >= allocation->step_end)
            continue;
        allocation->most = allocation->count;
        shrink(plan, allocation, allocation->step_start);
        any = true;
    }
    return any;
}

/* Hands out whole steps only. True if any half step had to be taken back. */
static bool hand_out_whole_steps(struct plan *plan, struct greedy_risks *greedy_risks)
{
    unsigned claim_count = plan->input->claim_count;
    hand_out(plan, greedy_risks);
    if (!greedy_risks->uneven)
        return false;
    for (unsigned i = 0; i < claim_count; i++)
        plan->allocations[i].goal = plan->allocations[i].most;
    bool any = false;
    for (; take_back_half_steps(plan); any = true)
        hand_out(plan, greedy_risks);
    for (unsigned i = 0; i < claim_count; i++)
        plan->allocations[i].most = plan->allocations[i].goal;
    return any;
}

void grow_allocations(struct plan *plan)
{
    struct greedy_risks greedy_risks = {0};
    if (!plan->free_count)
        return;
    /* One allocation's half step may have been all that stopped another, so there is a second try.
     */
    if (hand_out_whole_steps(plan, &greedy_risks) && plan->free_count)
        hand_out_whole_steps(plan, &greedy_risks);
    bool interdependent = plan->needs_packing || greedy_risks.capped || plan->input->user_count > 1;
    if (greedy_risks.uneven || (greedy_risks.blocked && interdependent))
        search_optimum(plan);
}
