#include "manager/policy/options.h"

#include <string.h>

/* Adds to `zone` the tiles of `tile_set`, but for those on which it has a core. */
static void add_empty_tiles(const struct allocation *allocation, const core_word *tile_set,
                            core_word *zone)
{
    for (unsigned word = 0; word < set_words(allocation->tiles->tile_count); word++)
        for (core_word bits = tile_set[word]; bits; bits &= bits - 1)
            if (!tile_meets(allocation->tiles, word_first(word, bits), allocation->own))
                tile_add_to(allocation->tiles, word_first(word, bits), zone);
}

void allocation_add_places(const struct plan *plan, const struct allocation *allocation,
                           core_word *zone)
{
    for (unsigned i = 0; i < allocation->claim->kept_count; i++)
        tile_add_to(allocation->tiles, allocation->claim->kept_tiles[i], zone);
    if (allocation->places <= allocation->claim->kept_count)
        return;
    for (unsigned word = 0; word < plan->words; word++)
        for (core_word bits; (bits = allocation->own[word] & ~zone[word]);)
            tile_add_to(allocation->tiles, allocation->tiles->tile_of[word_first(word, bits)],
                        zone);
}

void allocation_options(struct plan *plan, const struct allocation *allocation, bool owed_first)
{
    core_word *zone = plan->zone, outside = 0;
    memset(zone, 0, plan->words * sizeof *zone);
    if (owed_first && allocation->uncovered) {
        add_empty_tiles(allocation, allocation->required, zone);
    } else if (owed_first && allocation->places < allocation->min_places) {
        allocation_add_places(plan, allocation, zone);
        outside = ~outside;
    } else if (allocation->places >= allocation->max_places) {
        allocation_add_places(plan, allocation, zone);
    } else {
        outside = ~outside;
    }
    for (unsigned word = 0, words = plan->words; word < words; word++)
        plan->options[word] =
            (zone[word] ^ outside) & allocation->allowed[word] & allocation->of_kind[word];
}
