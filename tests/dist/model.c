#include "tests/dist/model.h"

enum { DIMS = CLAIM_MAX_DIMS };

/* Bytes that depend on a salt and a position. */
static void scribble(char *bytes, size_t size, uint64_t salt, uint64_t position)
{
    uint64_t state = salt ^ position * UINT64_C(0x2545f4914f6cdd1d);
    for (size_t done = 0; done < size; done += sizeof state) {
        const uint64_t word = random_next(&state);
        memcpy(bytes + done, &word, size - done < sizeof word ? size - done : sizeof word);
    }
}

struct cell_position {
    size_t position; /* of the element that a cell stands for; or a number for a boundary cell */
    bool is_boundary, is_own;
};

static struct cell_position locate(const claim_array_spec *spec, const claim_part *part,
                                   const struct cell *cell)
{
    struct cell_position found = {.is_own = true};
    size_t padded = 0;
    for (unsigned dim = 0; dim < DIMS; dim++) {
        const ptrdiff_t extent = (ptrdiff_t)spec->shape[dim], local = cell->local[dim];
        const ptrdiff_t first = (ptrdiff_t)part->first[dim], count = (ptrdiff_t)part->count[dim];
        ptrdiff_t index = local < 0 ? first + local : (ptrdiff_t)claim_part_index(part, dim, local);
        if (spec->periodic[dim])
            index = (index % extent + extent) % extent;
        found.is_boundary |= index < 0 || index >= extent;
        found.is_own &= (local >= 0 && local < count) || (index < 0 && first == 0) ||
                        (index >= extent && first + count == extent);
        found.position = found.position * spec->shape[dim] + (size_t)index;
        padded = padded * 1000003 + (size_t)index;
    }
    if (found.is_boundary)
        found.position = padded;
    return found;
}

static void set_boundary_cell(const claim_part *part, const struct cell *cell, void *spec)
{
    const struct cell_position found = locate(spec, part, cell);
    if (found.is_boundary && found.is_own)
        scribble(cell->bytes, part->element_size, 0, found.position);
}

struct model_closure {
    claim_array array;
    claim_array_spec spec;
    size_t bytes;
    bool exchange;
    const char *plain; /* all elements, once a member has got them */
};

static void set_boundary(void *arg)
{
    struct model_closure *closure = arg;
    claim_part part;
    REQUIRE(claim_array_open(closure->array, &part) == CLAIM_OK);
    if (claim_team_place_rank() == 0)
        for_each_cell(&part, closure->spec.halo, set_boundary_cell, &closure->spec);
    REQUIRE(claim_array_close(closure->array) == CLAIM_OK);
}

static void run_team(const struct model *model, claim_fn *fn, bool exchange)
{
    const struct model_closure closure = {model->array, model->spec,
                                          model->size * model->element_size, exchange, NULL};
    OK(in_team(info_of(model->array).claim, fn, &closure, sizeof closure));
}

struct model model_create(claim_t claim, claim_array_spec spec, uint64_t *seed)
{
    struct model model = {.array = make_array(claim, spec), .spec = spec};
    const claim_array_info info = info_of(model.array);
    for (unsigned dim = spec.dims; dim < DIMS; dim++)
        model.spec.shape[dim] = 1;
    model.size = info.size;
    model.element_size = info.element_size;
    model.plain = malloc(info.size * info.element_size + 1);
    scribble(model.plain, info.size * info.element_size, random_next(seed), 0);
    OK(claim_array_put(model.array, 0, model.size, model.plain));
    run_team(&model, set_boundary, false);
    return model;
}

void model_destroy(struct model *model)
{
    OK(claim_array_destroy(model->array));
    free(model->plain);
}

claim_view model_random_view(const struct model *model, uint64_t *seed)
{
    claim_view view = claim_view_of(model->array);
    for (unsigned dim = 0; dim < view.dims; dim++) {
        const size_t extent = view.shape[dim];
        if (extent == 0 || random_below(seed, 3) == 0)
            continue;
        const size_t first = random_below(seed, extent);
        view = claim_view_slice(view, dim, first, first + 1 + random_below(seed, extent - first));
    }
    return view;
}

size_t model_position(const struct model *model, claim_view view, size_t nth)
{
    size_t position = 0, stride = 1;
    for (unsigned dim = DIMS; dim-- > 0;) {
        position += (view.first[dim] + nth % view.shape[dim]) * stride;
        nth /= view.shape[dim];
        stride *= model->spec.shape[dim];
    }
    return position;
}

struct scribbling {
    claim_view view;
    uint64_t salt;
};

static void scribble_cell(const claim_part *part, const struct cell *cell, void *arg)
{
    const struct scribbling *job = arg;
    size_t nth = 0;
    for (unsigned dim = 0; dim < DIMS; dim++)
        nth = nth * job->view.shape[dim] + claim_part_index(part, dim, (size_t)cell->local[dim]);
    scribble(cell->bytes, part->element_size, job->salt, nth);
}

static void scribble_piece(const claim_part *piece, void *job)
{
    for_each_cell(piece, NULL, scribble_cell, job);
}

void model_write(struct model *model, uint64_t *seed)
{
    const size_t size = model->element_size;
    const uint64_t way = random_below(seed, 3), salt = random_next(seed);
    if (way == 0) {
        const size_t first = random_below(seed, model->size + 1);
        const size_t count = random_below(seed, model->size - first + 1);
        scribble(model->plain + first * size, count * size, salt, 0);
        OK(claim_array_put(model->array, first, count, model->plain + first * size));
        return;
    }
    const struct scribbling job = {model_random_view(model, seed), salt};
    char *packed = malloc(claim_view_size(job.view) * size + 1);
    for (size_t nth = 0; nth < claim_view_size(job.view); nth++) {
        scribble(packed + nth * size, size, salt, nth);
        memcpy(model->plain + model_position(model, job.view, nth) * size, packed + nth * size,
               size);
    }
    OK(way == 1 ? claim_view_put(job.view, packed)
                : claim_view_for(1, &job.view, scribble_piece, &job, sizeof job));
    free(packed);
}

static void check_cell(const claim_part *part, const struct cell *cell, void *arg)
{
    const struct model_closure *closure = arg;
    const struct cell_position found = locate(&closure->spec, part, cell);
    char boundary[8192];
    const char *expected = boundary;
    if (found.is_boundary)
        scribble(boundary, part->element_size, 0, found.position);
    else
        expected = closure->plain + found.position * part->element_size;
    REQUIRE(memcmp(cell->bytes, expected, part->element_size) == 0);
}

static void check_part(void *arg)
{
    struct model_closure *closure = arg;
    claim_part part;
    REQUIRE(claim_array_open(closure->array, &part) == CLAIM_OK);
    if (closure->exchange)
        REQUIRE(claim_array_exchange(closure->array) == CLAIM_OK);
    const claim_part share = claim_part_share(&part);
    if (share.size > 0) {
        char *plain = malloc(closure->bytes);
        REQUIRE(claim_view_get(claim_view_of(closure->array), plain) == CLAIM_OK);
        closure->plain = plain;
        for_each_cell(&share, closure->spec.halo, check_cell, closure);
        free(plain);
    }
    REQUIRE(claim_array_close(closure->array) == CLAIM_OK);
}

void model_check(const struct model *model, uint64_t *seed, bool exchange)
{
    const size_t size = model->element_size, split = random_below(seed, model->size + 1);
    char *got = malloc(model->size * size + 1);
    OK(claim_array_get(model->array, 0, split, got));
    OK(claim_array_get(model->array, split, model->size - split, got + split * size));
    cr_assert_eq(memcmp(got, model->plain, model->size * size), 0);

    const claim_view view = model_random_view(model, seed);
    OK(claim_view_get(view, got));
    for (size_t nth = 0; nth < claim_view_size(view); nth++) {
        const char *expected = model->plain + model_position(model, view, nth) * size;
        if (memcmp(got + nth * size, expected, size) != 0)
            cr_assert_fail("element %zu of a box is wrong", nth);
    }
    free(got);
    run_team(model, check_part, exchange);
}
