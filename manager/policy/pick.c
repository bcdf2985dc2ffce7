#include "manager/policy/pick.h"

#include "manager/policy/displace.h"
#include "manager/policy/options.h"

#include <string.h>

static bool is_slow(const struct plan *plan, unsigned core)
{
    return plan->hybrid && !set_has(plan->pool[CLAIM_PERFORMANCE], core);
}

static bool try_take(struct plan *plan, struct allocation *allocation, unsigned core, unsigned goal)
{
    if (allocation->count >= goal || !allocation_may_take(plan, allocation, core, goal))
        return false;
    plan_give(plan, allocation, core);
    return true;
}

void pick_listed(struct plan *plan, struct allocation *allocation, const unsigned *cores,
                 unsigned count, unsigned goal)
{
    for (unsigned slow = 0; slow <= plan->hybrid; slow++)
        for (unsigned i = 0; i < count && allocation->count < goal; i++)
            if (is_slow(plan, cores[i]) == slow)
                try_take(plan, allocation, cores[i], goal);
}

/* The node from which new tiles should be near, or NOBODY. */
static unsigned home_node(const struct plan *plan, const struct allocation *allocation)
{
    if (allocation->claim->kept_count)
        return tile_begin(allocation->tiles, allocation->claim->kept_tiles[0])->node;
    for (unsigned word = 0; allocation->count; word++)
        if (allocation->own[word])
            return plan->machine->cores[word_first(word, allocation->own[word])].node;
    return NOBODY;
}

/* How many of plan->options on a tile it has memory for. `quiet` gets those that nothing uses. */
static unsigned room_on_tile(const struct plan *plan, const struct allocation *allocation,
                             unsigned tile, unsigned *quiet)
{
    const struct tile_table *tiles = allocation->tiles;
    unsigned room = 0, node = NOBODY;
    uint64_t memory = 0;
    *quiet = 0;
    for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++) {
        core_word cores = p->cores & plan->options[p->word];
        if (allocation->memory && p->node != node)
            memory = plan_memory_left(plan, node = p->node);
        unsigned size = word_size(cores);
        unsigned taken =
            size * allocation->memory <= memory ? size : (unsigned)(memory / allocation->memory);
        memory -= taken * allocation->memory;
        room += taken;
        *quiet += size - (plan->input->busy ? word_size(cores & plan->input->busy[p->word]) : 0);
    }
    return room;
}

/* The tile that takes most of what it needs, then the nearest, the quietest, and the one with most
 * room to grow. */
static struct tile_offer rate_tile(const struct plan *plan, const struct allocation *allocation,
                                   unsigned tile, unsigned need, unsigned home)
{
    enum { FIELD_BITS = 15, FIELD_MAX = (1 << FIELD_BITS) - 1 };
    const struct machine *machine = plan->machine;
    unsigned quiet, room = room_on_tile(plan, allocation, tile, &quiet), distance = 0;
    if (home != NOBODY)
        distance =
            machine
                ->distances[home * machine->node_count + tile_begin(allocation->tiles, tile)->node];
    uint64_t score = smaller(smaller(room, need), FIELD_MAX);
    score = score << FIELD_BITS | excess(FIELD_MAX, distance);
    score = score << FIELD_BITS | smaller(smaller(quiet, need), FIELD_MAX);
    score = score << FIELD_BITS | smaller(room, FIELD_MAX);
    return (struct tile_offer){.score = room ? score : 0, .tile = tile, .room = room};
}

/* Leaves in plan->offers the tiles that are equally best among plan->options, outside plan->zone.
 */
static unsigned rate_tiles(struct plan *plan, const struct allocation *allocation, unsigned need)
{
    unsigned home = home_node(plan, allocation), count = 0;
    uint64_t best = 1;
    for (unsigned word = 0; word < plan->words; word++)
        for (core_word bits; (bits = plan->options[word] & ~plan->zone[word]);) {
            unsigned tile = allocation->tiles->tile_of[word_first(word, bits)];
            tile_add_to(allocation->tiles, tile, plan->zone);
            struct tile_offer offer = rate_tile(plan, allocation, tile, need, home);
            if (offer.score > best)
                count = 0;
            if (offer.score >= best) {
                best = offer.score;
                plan->offers[count++] = offer;
            }
        }
    return home == NOBODY ? smaller(count, 1) : count;
}

/* Its own places come first, so the other tiles are rated only if those are full. */
static unsigned best_tiles(struct plan *plan, const struct allocation *allocation, unsigned need)
{
    size_t size = plan->words * sizeof *plan->zone;
    if (allocation->places > 0) {
        allocation_add_places(plan, allocation, memset(plan->zone, 0, size));
        for (unsigned word = 0, words = plan->words; word < words; word++)
            plan->zone[word] = ~plan->zone[word];
        unsigned count = rate_tiles(plan, allocation, need);
        if (count > 0)
            return count;
    }
    memset(plan->zone, 0, size);
    return rate_tiles(plan, allocation, need);
}

/* Up to `limit` cores of plan->options: first those that need no recall and that nothing uses. */
static void take_from_tile(struct plan *plan, struct allocation *allocation, unsigned tile,
                           unsigned limit, unsigned goal)
{
    const struct tile_table *tiles = allocation->tiles;
    const core_word *busy = plan->input->busy;
    for (unsigned pass = 0; pass < 3 && limit; pass++)
        for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++) {
            core_word bits = p->cores & plan->options[p->word] & plan->free[p->word];
            if (pass < 2 && busy)
                bits &= ~busy[p->word];
            if (pass < 1)
                bits &= ~plan->held[p->word];
            for (; bits && limit; bits &= bits - 1)
                limit -= try_take(plan, allocation, word_first(p->word, bits), goal);
        }
}

/* Takes cores on the best tiles, as far as `goal`, choosing as if for `need` cores. */
static bool take_best_tiles(struct plan *plan, struct allocation *allocation,
                            const core_word *among, const core_word *of_kind, unsigned goal,
                            unsigned need)
{
    unsigned before = allocation->count, owed = allocation_owed(allocation);
    allocation_options(plan, allocation, true);
    for (unsigned word = 0; word < plan->words; word++)
        plan->options[word] &= among[word] & of_kind[word] & plan->free[word];
    /* Places that were asked for get even parts. */
    unsigned each = owed && !allocation->uncovered ? larger(goal / allocation->min_places, 1) : 1;
    if (owed && !allocation->uncovered)
        need = larger(need / (allocation->max_places - allocation->places), 1);
    unsigned count = best_tiles(plan, allocation, need);
    for (unsigned i = 0; i < count && allocation->count < goal; i++) {
        unsigned left = goal - allocation->count;
        if (i > 0 && (owed ? !allocation_owed(allocation) : plan->offers[i].room > left))
            break;
        take_from_tile(plan, allocation, plan->offers[i].tile, owed ? smaller(each, left) : left,
                       goal);
    }
    return allocation->count > before;
}

void pick_best(struct plan *plan, struct allocation *allocation, const core_word *among,
               unsigned goal)
{
    while (allocation->count < goal && plan->free_count) {
        unsigned need = goal - allocation->count;
        /* A few fast cores must not use up a place that the rest do not fit in. */
        bool fast_first =
            plan->hybrid && (allocation->max_places >= allocation->tiles->tile_count ||
                             allocation->places >= allocation->max_places || need == 1);
        if (fast_first &&
            take_best_tiles(plan, allocation, among, plan->pool[CLAIM_PERFORMANCE], goal, need))
            continue;
        if (!take_best_tiles(plan, allocation, among, plan->free, goal, need))
            return;
    }
}

static bool take_preferred(struct plan *plan, struct allocation *allocation, unsigned goal)
{
    while (allocation->preferred_next < allocation->preferred_count) {
        unsigned core = allocation->preferred[allocation->preferred_next++];
        if (try_take(plan, allocation, core, goal))
            return true;
    }
    return false;
}

/* Cores that others hold come last and from the top, since their holders take from the bottom. */
static bool take_any(struct plan *plan, struct allocation *allocation, unsigned goal)
{
    for (unsigned pass = 0; pass < 2; pass++)
        for (unsigned word = plan->words; word-- > 0;) {
            core_word bits = plan->free[word] & (pass ? plan->held[word] : ~plan->held[word]);
            for (bits &= allocation->allowed[word] & allocation->of_kind[word]; bits;) {
                unsigned bit = WORD_BITS - 1 - (unsigned)__builtin_clzll(bits);
                if (try_take(plan, allocation, word * WORD_BITS + bit, goal))
                    return true;
                set_remove(&bits, bit);
            }
        }
    return false;
}

bool pick_one_more(struct plan *plan, struct allocation *allocation)
{
    unsigned goal = larger(allocation->count + 1, allocation->threshold);
    if (take_preferred(plan, allocation, goal))
        return true;
    if (!plan->free_count)
        return false;
    bool few_places = allocation->max_places < allocation->tiles->tile_count;
    bool found;
    if (few_places || allocation->memory || allocation_owed(allocation))
        found = take_best_tiles(plan, allocation, plan->free, plan->free, allocation->count + 1,
                                larger(allocation->most - allocation->count, 1));
    else
        found = take_any(plan, allocation, goal);
    return found || displace_for(plan, allocation);
}
