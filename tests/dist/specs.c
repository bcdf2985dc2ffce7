#include "tests/dist/specs.h"

#include <math.h>

static void add_random_elements_and_halos(uint64_t *seed, claim_array_spec *spec,
                                          const claim_split *splits)
{
    spec->type = (claim_type)(CLAIM_F64 + random_below(seed, CLAIM_RECORD));
    if (spec->type == CLAIM_RECORD)
        spec->record_size = 1 + random_below(seed, 20);
    for (unsigned dim = 0; dim < spec->dims; dim++)
        if (splits[dim] != CLAIM_CYCLIC && random_below(seed, 2) == 0) {
            spec->halo[dim] = 1 + random_below(seed, spec->dims > 2 ? 2 : 5);
            spec->periodic[dim] = random_below(seed, 2) == 0;
        }
    if (random_below(seed, 6) == 0)
        spec->max_places = 1 + (unsigned)random_below(seed, 3);
}

claim_array_spec random_spec(uint64_t *seed, size_t most)
{
    claim_array_spec spec = {.dims = 1 + (unsigned)random_below(seed, CLAIM_MAX_DIMS)};
    const bool default_split = random_below(seed, 4) == 0;
    const uint64_t longest = (uint64_t)pow((double)most, 1.0 / spec.dims) + 1;
    for (unsigned dim = 0; dim < spec.dims; dim++) {
        const bool tiny = random_below(seed, 12) == 0;
        spec.shape[dim] = tiny ? random_below(seed, 3) : 1 + random_below(seed, longest);
        spec.split[dim] = default_split ? CLAIM_WHOLE : (claim_split)random_below(seed, 4);
        if (spec.split[dim] == CLAIM_CYCLIC)
            spec.cycle[dim] = random_below(seed, random_below(seed, 3) == 0 ? longest : 4);
    }
    add_random_elements_and_halos(seed, &spec, spec.split);
    return spec;
}

claim_array_spec random_aligned_spec(uint64_t *seed, const claim_array_spec *parent,
                                     claim_array with)
{
    claim_array_spec spec = {.dims = parent->dims, .align.with = with};
    for (unsigned dim = 0; dim < spec.dims; dim++) {
        const bool cyclic = parent->split[dim] == CLAIM_CYCLIC;
        spec.split[dim] = parent->split[dim];
        spec.align.scale[dim] = cyclic ? 1 : 1 + random_below(seed, 3);
        spec.align.offset[dim] = random_below(seed, 3);
        spec.shape[dim] = parent->shape[dim] / spec.align.scale[dim] + random_below(seed, 2);
        if (cyclic && spec.align.offset[dim] > parent->shape[dim])
            spec.align.offset[dim] = 0;
    }
    add_random_elements_and_halos(seed, &spec, parent->split);
    return spec;
}
