/* Which free cores a seat takes. */
#include "manager/policy/plan.h"

#include <string.h>

static bool is_slow(const struct plan *plan, unsigned core)
{
    return plan->hybrid && !set_has(plan->pool[CLAIM_PERFORMANCE], core);
}

static bool try_take(struct plan *plan, struct seat *seat, unsigned core, unsigned goal)
{
    if (seat->count >= goal || !seat_may_take(plan, seat, core, goal))
        return false;
    plan_give(plan, seat, core);
    return true;
}

void pick_listed(struct plan *plan, struct seat *seat, const unsigned *cores, unsigned count,
                 unsigned goal)
{
    for (unsigned slow = 0; slow <= plan->hybrid; slow++)
        for (unsigned i = 0; i < count && seat->count < goal; i++)
            if (is_slow(plan, cores[i]) == slow)
                try_take(plan, seat, cores[i], goal);
}

/* Adds to `zone` the tiles of `tile_set`, but for those on which it has a core. */
static void add_empty_tiles(const struct seat *seat, const core_word *tile_set, core_word *zone)
{
    for (unsigned word = 0; word < set_words(seat->tiles->tile_count); word++)
        for (core_word bits = tile_set[word]; bits; bits &= bits - 1)
            if (!tile_meets(seat->tiles, word_first(word, bits), seat->own))
                tile_add_to(seat->tiles, word_first(word, bits), zone);
}

static void add_places(const struct plan *plan, const struct seat *seat, core_word *zone)
{
    for (unsigned i = 0; i < seat->claim->kept_count; i++)
        tile_add_to(seat->tiles, seat->claim->kept_tiles[i], zone);
    if (seat->places <= seat->claim->kept_count)
        return;
    for (unsigned word = 0; word < plan->words; word++)
        for (core_word bits; (bits = seat->own[word] & ~zone[word]);)
            tile_add_to(seat->tiles, seat->tiles->tile_of[word_first(word, bits)], zone);
}

void seat_options(struct plan *plan, const struct seat *seat, bool owed_first)
{
    core_word *zone = plan->zone, outside = 0;
    memset(zone, 0, plan->words * sizeof *zone);
    if (owed_first && seat->uncovered) {
        add_empty_tiles(seat, seat->required, zone);
    } else if (owed_first && seat->places < seat->min_places) {
        add_places(plan, seat, zone);
        outside = ~outside;
    } else if (seat->places >= seat->max_places) {
        add_places(plan, seat, zone);
    } else {
        outside = ~outside;
    }
    for (unsigned word = 0, words = plan->words; word < words; word++)
        plan->options[word] = (zone[word] ^ outside) & seat->allowed[word] & seat->of_kind[word];
}

/* The node from which new tiles should be near, or NOBODY. */
static unsigned home_node(const struct plan *plan, const struct seat *seat)
{
    if (seat->claim->kept_count)
        return tile_begin(seat->tiles, seat->claim->kept_tiles[0])->node;
    for (unsigned word = 0; seat->count; word++)
        if (seat->own[word])
            return plan->machine->cores[word_first(word, seat->own[word])].node;
    return NOBODY;
}

/* How many of plan->options on a tile it has memory for. `quiet` gets those that nothing uses. */
static unsigned room_on_tile(const struct plan *plan, const struct seat *seat, unsigned tile,
                             unsigned *quiet)
{
    const struct tile_table *tiles = seat->tiles;
    unsigned room = 0, node = NOBODY;
    uint64_t memory = 0;
    *quiet = 0;
    for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++) {
        core_word cores = p->cores & plan->options[p->word];
        if (seat->memory && p->node != node)
            memory = plan_memory_left(plan, node = p->node);
        unsigned size = word_size(cores);
        unsigned taken = size * seat->memory <= memory ? size : (unsigned)(memory / seat->memory);
        memory -= taken * seat->memory;
        room += taken;
        *quiet += size - (plan->input->busy ? word_size(cores & plan->input->busy[p->word]) : 0);
    }
    return room;
}

/* The tile that takes most of what it needs, then the nearest, the quietest, and the one with most
 * room to grow. */
static struct tile_offer rate_tile(const struct plan *plan, const struct seat *seat, unsigned tile,
                                   unsigned need, unsigned home)
{
    enum { FIELD_BITS = 15, FIELD_MAX = (1 << FIELD_BITS) - 1 };
    const struct machine *machine = plan->machine;
    unsigned quiet, room = room_on_tile(plan, seat, tile, &quiet), distance = 0;
    if (home != NOBODY)
        distance =
            machine->distances[home * machine->node_count + tile_begin(seat->tiles, tile)->node];
    uint64_t score = smaller(smaller(room, need), FIELD_MAX);
    score = score << FIELD_BITS | excess(FIELD_MAX, distance);
    score = score << FIELD_BITS | smaller(smaller(quiet, need), FIELD_MAX);
    score = score << FIELD_BITS | smaller(room, FIELD_MAX);
    return (struct tile_offer){.score = room ? score : 0, .tile = tile, .room = room};
}

/* Leaves in plan->offers the tiles that are equally best among plan->options, outside plan->zone.
 */
static unsigned rate_tiles(struct plan *plan, const struct seat *seat, unsigned need)
{
    unsigned home = home_node(plan, seat), count = 0;
    uint64_t best = 1;
    for (unsigned word = 0; word < plan->words; word++)
        for (core_word bits; (bits = plan->options[word] & ~plan->zone[word]);) {
            unsigned tile = seat->tiles->tile_of[word_first(word, bits)];
            tile_add_to(seat->tiles, tile, plan->zone);
            struct tile_offer offer = rate_tile(plan, seat, tile, need, home);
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
static unsigned best_tiles(struct plan *plan, const struct seat *seat, unsigned need)
{
    size_t size = plan->words * sizeof *plan->zone;
    if (seat->places > 0) {
        add_places(plan, seat, memset(plan->zone, 0, size));
        for (unsigned word = 0, words = plan->words; word < words; word++)
            plan->zone[word] = ~plan->zone[word];
        unsigned count = rate_tiles(plan, seat, need);
        if (count > 0)
            return count;
    }
    memset(plan->zone, 0, size);
    return rate_tiles(plan, seat, need);
}

/* Up to `limit` cores of plan->options: first those that need no recall and that nothing uses. */
static void take_from_tile(struct plan *plan, struct seat *seat, unsigned tile, unsigned limit,
                           unsigned goal)
{
    const struct tile_table *tiles = seat->tiles;
    const core_word *busy = plan->input->busy;
    for (unsigned pass = 0; pass < 3 && limit; pass++)
        for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++) {
            core_word bits = p->cores & plan->options[p->word] & plan->free[p->word];
            if (pass < 2 && busy)
                bits &= ~busy[p->word];
            if (pass < 1)
                bits &= ~plan->held[p->word];
            for (; bits && limit; bits &= bits - 1)
                limit -= try_take(plan, seat, word_first(p->word, bits), goal);
        }
}

/* Takes cores on the best tiles, as far as `goal`, choosing as if for `need` cores. */
static bool take_best_tiles(struct plan *plan, struct seat *seat, const core_word *among,
                            const core_word *of_kind, unsigned goal, unsigned need)
{
    unsigned before = seat->count, owed = seat_owed(seat);
    seat_options(plan, seat, true);
    for (unsigned word = 0; word < plan->words; word++)
        plan->options[word] &= among[word] & of_kind[word] & plan->free[word];
    /* Places that were asked for get even parts. */
    unsigned each = owed && !seat->uncovered ? larger(goal / seat->min_places, 1) : 1;
    if (owed && !seat->uncovered)
        need = larger(need / (seat->max_places - seat->places), 1);
    unsigned count = best_tiles(plan, seat, need);
    for (unsigned i = 0; i < count && seat->count < goal; i++) {
        unsigned left = goal - seat->count;
        if (i > 0 && (owed ? !seat_owed(seat) : plan->offers[i].room > left))
            break;
        take_from_tile(plan, seat, plan->offers[i].tile, owed ? smaller(each, left) : left, goal);
    }
    return seat->count > before;
}

void pick_best(struct plan *plan, struct seat *seat, const core_word *among, unsigned goal)
{
    while (seat->count < goal && plan->free_count) {
        unsigned need = goal - seat->count;
        /* A few fast cores must not use up a place that the rest do not fit in. */
        bool fast_first = plan->hybrid && (seat->max_places >= seat->tiles->tile_count ||
                                           seat->places >= seat->max_places || need == 1);
        if (fast_first &&
            take_best_tiles(plan, seat, among, plan->pool[CLAIM_PERFORMANCE], goal, need))
            continue;
        if (!take_best_tiles(plan, seat, among, plan->free, goal, need))
            return;
    }
}

static bool take_preferred(struct plan *plan, struct seat *seat, unsigned goal)
{
    while (seat->preferred_next < seat->preferred_count) {
        unsigned core = seat->preferred[seat->preferred_next++];
        if (try_take(plan, seat, core, goal))
            return true;
    }
    return false;
}

/* Cores that others hold come last and from the top, since their holders take from the bottom. */
static bool take_any(struct plan *plan, struct seat *seat, unsigned goal)
{
    for (unsigned pass = 0; pass < 2; pass++)
        for (unsigned word = plan->words; word-- > 0;) {
            core_word bits = plan->free[word] & (pass ? plan->held[word] : ~plan->held[word]);
            for (bits &= seat->allowed[word] & seat->of_kind[word]; bits;) {
                unsigned bit = WORD_BITS - 1 - (unsigned)__builtin_clzll(bits);
                if (try_take(plan, seat, word * WORD_BITS + bit, goal))
                    return true;
                set_remove(&bits, bit);
            }
        }
    return false;
}

bool pick_one_more(struct plan *plan, struct seat *seat)
{
    unsigned goal = larger(seat->count + 1, seat->threshold);
    if (take_preferred(plan, seat, goal))
        return true;
    if (!plan->free_count)
        return false;
    bool few_places = seat->max_places < seat->tiles->tile_count;
    bool found;
    if (few_places || seat->memory || seat_owed(seat))
        found = take_best_tiles(plan, seat, plan->free, plan->free, seat->count + 1,
                                larger(seat->most - seat->count, 1));
    else
        found = take_any(plan, seat, goal);
    return found || displace_for(plan, seat);
}
