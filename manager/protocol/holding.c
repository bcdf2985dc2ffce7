#include "manager/protocol/holding.h"

core_word *holding_init(struct holding *holding, core_word *sets, unsigned words)
{
    *holding = (struct holding){0};
    holding->cores = sets;
    holding->tiles = holding->cores + words;
    holding->kept = holding->tiles + words;
    return holding->kept + words;
}

void holding_swap(struct holding *a, struct holding *b)
{
    const struct holding first = *a;
    *a = *b;
    *b = first;
}

void holding_put(struct wire_buffer *buffer, const struct holding *holding, unsigned words)
{
    wire_put_number(buffer, holding->alternative);
    wire_put_number(buffer, holding->home_tile);
    wire_put_set(buffer, holding->cores, words);
    wire_put_set(buffer, holding->tiles, words);
    wire_put_set(buffer, holding->kept, words);
}

void holding_get(struct wire_reader *reader, struct holding *holding, unsigned core_count,
                 unsigned tile_count)
{
    const unsigned words = set_words(core_count);
    holding->alternative = wire_below(reader, holding->want->count);
    holding->home_tile = wire_below(reader, tile_count);
    wire_set(reader, holding->cores, words, core_count);
    wire_set(reader, holding->tiles, words, tile_count);
    wire_set(reader, holding->kept, words, tile_count);
}
