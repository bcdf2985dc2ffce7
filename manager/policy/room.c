#include "manager/policy/room.h"

static bool can_spare(const struct allocation *allocation, unsigned core)
{
    if (!allocation_is(allocation, ELASTIC) || allocation->count <= allocation->threshold)
        return false;
    const struct tile_table *tiles = allocation->tiles;
    const unsigned tile = tiles->tile_of[core];
    unsigned in_tile = 0;
    for (const struct tile_part *p = tile_begin(tiles, tile); p < tile_end(tiles, tile); p++)
        in_tile += word_size(p->cores & allocation->own[p->word]);
    return in_tile > 1 ||
           (!set_has(allocation->kept, tile) && allocation->places > allocation->min_places);
}

/* The higher the better: a free core, or else one of the largest claim; then one that nobody has to
 * leave; then not a favorite. 0 if it cannot be had. */
static uint64_t score(const struct plan *plan, unsigned core)
{
    const uint64_t unheld = set_has(plan->held, core) ? 0 : 2;
    if (set_has(plan->free, core))
        return UINT64_MAX - 2 + unheld;
    if (plan->owner[core] >= SAVED || !can_spare(&plan->allocations[plan->owner[core]], core))
        return 0;
    const struct allocation *allocation = &plan->allocations[plan->owner[core]];
    return 4 * (uint64_t)allocation->count + unheld + (core != allocation->claim->favorite_core);
}

static unsigned best_core(const struct plan *plan, const core_word *among)
{
    unsigned best = NOBODY;
    uint64_t best_score = 0;
    for (unsigned word = 0; word < plan->words; word++)
        for (core_word bits = among[word] & plan->pool[CLAIM_ANY_KIND][word]; bits;
             bits &= bits - 1) {
            const uint64_t its_score = score(plan, word_first(word, bits));
            if (its_score == UINT64_MAX)
                return word_first(word, bits);
            if (its_score > 0 && its_score >= best_score) {
                best = word_first(word, bits);
                best_score = its_score;
            }
        }
    return best;
}

void room_make(struct plan *plan)
{
    unsigned last = 0, spare_cpus = 0; /* of the core that was taken last */
    for (unsigned i = 0; i < plan->input->load_count; i++) {
        const struct policy_load *load = &plan->input->loads[i];
        for (unsigned threads = load->threads; threads > 0; threads--, spare_cpus--) {
            if (spare_cpus > 0 && set_has(load->cores, last))
                continue;
            const unsigned core = best_core(plan, load->cores);
            if (core == NOBODY)
                break;
            if (plan->owner[core] != NOBODY)
                plan_release(plan, core);
            plan->owner[core] = SAVED;
            set_remove(plan->free, core);
            plan->free_count--;
            last = core;
            spare_cpus = (unsigned)hwloc_bitmap_weight(plan->machine->cores[core].cpus);
        }
    }
}
