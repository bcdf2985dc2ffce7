/* A distributed array beside a plain one that should equal it. */
#pragma once

#include "tests/dist/fixture.h"

struct model {
    claim_array array;
    claim_array_spec spec; /* with extent 1 in the dimensions that it lacks */
    size_t size, element_size;
    char *plain;
};

/* Random elements, and known boundary values in the halo beyond the edges. */
struct model model_create(claim_t claim, claim_array_spec spec, uint64_t *seed);
void model_destroy(struct model *model);

claim_view model_random_view(const struct model *model, uint64_t *seed);

/* The row-major position in the array of a view's nth element. */
size_t model_position(const struct model *model, claim_view view, size_t nth);

/* Change both alike: through a put of a range or a box, or through a loop. */
void model_write(struct model *model, uint64_t *seed);

/* Compare through gets, and through the pointers of a team. With `exchange`, the team exchanges
 * halos first; without, they have to be fresh already. */
void model_check(const struct model *model, uint64_t *seed, bool exchange);
