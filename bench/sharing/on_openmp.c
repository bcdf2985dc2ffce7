/* Preloaded, this runs claims-heat and claims-integrate on OpenMP: the calls that they make, for
 * one place, with no manager, and with arrays of doubles in plain memory. The tests' build links
 * both with this file alone, so a call that is missing here breaks it. */
#include <claims.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

// NOLINTBEGIN(misc-unused-parameters): the signatures are those of Claims.

static _Noreturn void give_up(const char *why)
{
    (void)fprintf(stderr, "on OpenMP: %s\n", why);
    exit(EXIT_FAILURE);
}

static void require(bool holds, const char *why)
{
    if (!holds)
        give_up(why);
}

/* The maximum of the latest constraint, which a reinvade turns into the number of threads. */
static unsigned wanted;

claim_constraint *claim_pe_quantity(unsigned min, unsigned max)
{
    const unsigned cores = (unsigned)omp_get_num_procs();
    wanted = max < cores ? max : cores;
    return NULL;
}

claim_status claim_reinvade(claim_t claim, const claim_constraint *want)
{
    omp_set_num_threads((int)wanted);
    return CLAIM_OK;
}

claim_status claim_reinvade_with(claim_t claim, const claim_constraint *want, claim_change_fn *fn,
                                 void *arg)
{
    return claim_reinvade(claim, want);
}

int claim_main(int argc, char **argv, int (*app)(int argc, char **argv))
{
    return app(argc, argv);
}

int claim_job_main(int argc, char **argv, int (*app)(int argc, char **argv))
{
    return app(argc, argv);
}

claim_status claim_unit_begin(claim_learner *learner, claim_t claim, const claim_constraint *want)
{
    return claim_reinvade(claim, want);
}

/* The first variant is the one that uses all threads. */
claim_status claim_select_on(claim_selector *selector, uint64_t key, void *arg)
{
    return selector->variants[0].run(arg, selector->variants[0].parameter);
}

claim_status claim_place_inspect_sized(claim_place place, claim_place_info *out, size_t size)
{
    (void)size;
    *out = (claim_place_info){.cores = (unsigned)omp_get_max_threads()};
    return CLAIM_OK;
}

claim_status claim_at(claim_place place, claim_fn *fn, void *arg, size_t size)
{
    fn(arg);
    return CLAIM_OK;
}

claim_status claim_infect(claim_t claim, claim_fn *fn, void *arg, size_t size)
{
    fn(arg);
    return CLAIM_OK;
}

// clang-format off
claim_status claim_invade(const claim_constraint *want, claim_t *out) { return CLAIM_OK; }
claim_status claim_unit_end(claim_learner *learner, double work) { return CLAIM_OK; }
claim_status claim_retreat(claim_t claim) { return CLAIM_OK; }
claim_status claim_rebalance(claim_t claim) { return CLAIM_OK; }
claim_status claim_array_close(claim_array array) { return CLAIM_OK; }
claim_status claim_finish_end(claim_scope *scope) { return CLAIM_OK; }
void claim_finish_begin(claim_scope *scope) {}
void claim_fail(claim_status status, const char *why) { give_up(why); }
unsigned claim_places(claim_t claim) { return 1; }
unsigned claim_cores(claim_t claim) { return (unsigned)omp_get_max_threads(); }
claim_t claim_current(void) { return (claim_t){0}; }
claim_place claim_nth_place(claim_t claim, unsigned index) { return (claim_place){0}; }
claim_constraint *claim_and(claim_constraint *a, claim_constraint *b) { return NULL; }
claim_constraint *claim_elastic(void) { return NULL; }
claim_constraint *claim_background(void) { return NULL; }
void claim_constraint_free(claim_constraint *constraint) {}
claim_status claim_learner_create_sized(const claim_learner_spec *spec, size_t spec_size, claim_learner **out) { return CLAIM_OK; }
void claim_learner_destroy(claim_learner *learner) {}
const char *claim_error(void) { return "a call has failed"; }

void claim_at_async(claim_place place, claim_fn *fn, const void *arg, size_t size) { give_up("there is one place"); }
claim_status claim_local_create_sized(claim_t claim, const claim_local_spec *spec, size_t spec_size, claim_local *out) { give_up("there is one place"); }
void *claim_local_get(claim_local local) { give_up("there is one place"); }
claim_status claim_array_inspect_sized(claim_array array, claim_array_info *out, size_t size, size_t spec_size) { give_up("there are no files"); }
claim_status claim_array_save(claim_array array, const char *path) { give_up("there are no files"); }
claim_status claim_checkpoint(const char *path, const claim_state *state) { give_up("there are no files"); }
claim_status claim_restore(const char *path, const claim_state *state, bool *found) { give_up("there are no files"); }
bool claim_checkpoint_is_due(double seconds) { give_up("there are no files"); }
bool claim_is_restarted(void) { return false; }
claim_status claim_array_load_sized(claim_t claim, const char *path, const claim_array_spec *spec, size_t spec_size, claim_array *out) { give_up("there are no files"); }
// clang-format on

claim_status claim_team(claim_fn *fn, const void *arg, size_t size)
{
#pragma omp parallel
    fn((void *)arg);
    return CLAIM_OK;
}

void claim_barrier(void){
#pragma omp barrier
}

claim_status claim_for(size_t begin, size_t end, void (*body)(size_t, size_t, void *), void *arg)
{
    enum { CHUNK = 16 };
#pragma omp parallel for schedule(dynamic)
    for (size_t i = begin; i < end; i += CHUNK)
        body(i, i + CHUNK < end ? i + CHUNK : end, arg);
    return CLAIM_OK;
}

enum { MOST_ARRAYS = 64 };
static claim_part arrays[MOST_ARRAYS];
static size_t array_count;

static double *element(claim_array array, size_t position)
{
    const claim_part *whole = &arrays[array.id];
    const size_t row = position / whole->count[1];
    return (double *)claim_part_row(whole, (ptrdiff_t)row) + position % whole->count[1];
}

claim_status claim_array_create_sized(claim_t claim, const claim_array_spec *spec, size_t spec_size,
                                      claim_array *out)
{
    (void)spec_size;
    require(spec->type == CLAIM_F64 && spec->dims == 2 && ++array_count < MOST_ARRAYS,
            "only a few grids of doubles are supported");
    const size_t rows = spec->shape[0], columns = spec->shape[1];
    const size_t stride = columns + 2 * spec->halo[1];
    double *memory = calloc((rows + 2 * spec->halo[0]) * stride, sizeof *memory);
    require(memory != NULL, "out of memory");
    arrays[array_count] = (claim_part){.data = memory + spec->halo[0] * stride + spec->halo[1],
                                       .size = rows * columns,
                                       .count = {rows, columns, 1, 1},
                                       .stride = {(ptrdiff_t)stride, 1, 1, 1},
                                       .element_size = sizeof *memory};
    out->id = array_count;
    return CLAIM_OK;
}

/* Arrays are destroyed only as the program ends. */
claim_status claim_array_destroy(claim_array array)
{
    return CLAIM_OK;
}

claim_status claim_array_open(claim_array array, claim_part *out)
{
    *out = arrays[array.id];
    return CLAIM_OK;
}

claim_status claim_array_exchange(claim_array array)
{
    claim_barrier();
    return CLAIM_OK;
}

claim_part claim_part_share(const claim_part *part)
{
    const size_t rank = (size_t)omp_get_thread_num(), size = (size_t)omp_get_num_threads();
    const size_t rows = part->count[0];
    claim_part share = *part;
    share.first[0] = rows * rank / size;
    share.count[0] = rows * (rank + 1) / size - share.first[0];
    share.size = share.count[0] * share.count[1];
    share.data = claim_part_row(part, (ptrdiff_t)share.first[0]);
    return share;
}

claim_status claim_array_for(size_t count, const claim_array *handles, claim_part_fn *body,
                             const void *arg, size_t size)
{
#pragma omp parallel
    {
        claim_part shares[CLAIM_MAX_LOOP_ARRAYS];
        for (size_t k = 0; k < count; k++)
            shares[k] = claim_part_share(&arrays[handles[k].id]);
        body(shares, (void *)arg);
    }
    return CLAIM_OK;
}

claim_status claim_array_get(claim_array array, size_t first, size_t count, void *into)
{
    for (size_t i = 0; i < count; i++)
        ((double *)into)[i] = *element(array, first + i);
    return CLAIM_OK;
}

claim_status claim_array_put(claim_array array, size_t first, size_t count, const void *from)
{
    for (size_t i = 0; i < count; i++)
        *element(array, first + i) = ((const double *)from)[i];
    return CLAIM_OK;
}

claim_status claim_array_reduce(claim_array array, claim_op op, void *result)
{
    require(op == CLAIM_MAX, "only the maximum is supported");
    double most = -INFINITY;
    for (size_t i = 0; i < arrays[array.id].size; i++)
        most = fmax(most, *element(array, i));
    *(double *)result = most;
    return CLAIM_OK;
}
// NOLINTEND(misc-unused-parameters)
