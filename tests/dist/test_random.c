/* Random arrays through random changes of their claim, against plain arrays. */
#include "runtime/hosts.h"
#include "tests/dist/model.h"
#include "tests/dist/specs.h"

TestSuite(random, .init = eight_tiles, .timeout = 120);

static claim_status refuse(const claim_change *change, void *calls)
{
    (void)change;
    ++*(int *)calls;
    return CLAIM_FAILED;
}

static claim_status rebalance_all(const claim_change *change, void *claim)
{
    (void)change;
    return claim_rebalance(*(claim_t *)claim);
}

static void change_claim(claim_t claim, struct model *model, uint64_t *seed)
{
    enum { STICKY, CALLBACK, FAILING_CALLBACK, CONFIRM, CANCEL, WAYS };
    const uint64_t way = random_below(seed, WAYS);
    const unsigned before = claim_places(claim), least = way == STICKY ? before : 1;
    const unsigned places = least + (unsigned)random_below(seed, 9 - least);
    const unsigned cores_before = claim_cores(claim);
    const unsigned cores = places + (unsigned)random_below(seed, places + 1) / 2;
    const claim_constraint *want = shape_of(places, cores);
    claim_change *change;
    if (way == STICKY) {
        OK(claim_reinvade(claim, want));
    } else if (way == CALLBACK) {
        OK(claim_reinvade_with(claim, want, rebalance_all, &claim));
    } else if (way == FAILING_CALLBACK) {
        /* The callback runs only if places arrive or leave. */
        const bool changes = places != before;
        int calls = 0;
        const claim_status status = claim_reinvade_with(claim, want, refuse, &calls);
        cr_assert_eq(status, changes ? CLAIM_FAILED : CLAIM_OK,
                     "%u places and %u cores, from %u and %u: %s", places, cores, before,
                     cores_before, claim_status_name(status));
        cr_assert_eq(calls, changes);
        cr_assert_eq(claim_cores(claim), changes ? cores_before : cores);
    } else {
        OK(claim_reinvade_request(claim, want, &change));
        model_write(model, seed);
        OK(claim_array_exchange(model->array));
        OK(way == CONFIRM ? claim_reinvade_confirm(change) : claim_reinvade_cancel(change));
    }
    cr_assert_eq(claim_places(claim), way == CANCEL || way == FAILING_CALLBACK ? before : places);
    if (random_below(seed, 2) == 0)
        OK(claim_array_rebalance(model->array));
}

/* Halos are exchanged before each change, so they have to be right after it, moved or not. */
static void run_trial(claim_t claim, claim_array_spec spec, uint64_t *seed, int changes)
{
    spec.follow = random_below(seed, 3) == 0;
    struct model models[2] = {model_create(claim, spec, seed)};
    models[1] = model_create(claim, random_aligned_spec(seed, &spec, models[0].array), seed);
    for (int i = 0; i < changes; i++) {
        struct model *written = &models[random_below(seed, 2)];
        model_write(written, seed);
        model_check(written, seed, true);
        OK(claim_array_exchange(models[written == models].array));
        change_claim(claim, written, seed);
        model_check(&models[0], seed, false);
        model_check(&models[1], seed, false);
    }
    model_destroy(&models[0]);
    model_destroy(&models[1]);
}

static void run_trials(uint64_t seed, int trials, size_t most_elements)
{
    const claim_t claim = claim_of(3, 4);
    for (int trial = 0; trial < affordable(trials); trial++)
        run_trial(claim, random_spec(&seed, most_elements), &seed, 3);
    OK(claim_retreat(claim));
}

Test(random, small_arrays)
{
    run_trials(1, 100, 400);
}

Test(random, larger_arrays)
{
    run_trials(2, 10, 60000);
}

/* Large enough to be put and got in several slabs. */
Test(random, large_cyclic_arrays)
{
    uint64_t seed = 5;
    const claim_t claim = claim_of(6, 6);
    const claim_array_spec specs[] = {
        {CLAIM_RECORD, 1, {9001}, 100, .split = {CLAIM_CYCLIC}, .cycle = {2}},
        {CLAIM_RECORD, 2, {91, 97}, 100, .split = {CLAIM_BLOCK, CLAIM_CYCLIC}},
    };
    for (size_t i = 0; i < 2; i++) {
        struct model model = model_create(claim, specs[i], &seed);
        model_write(&model, &seed);
        model_check(&model, &seed, true);
        model_destroy(&model);
    }
    OK(claim_retreat(claim));
}

/* Wide elements, so that parts span many huge pages and there are few cells to check. */
Test(random, rows_that_move_as_pages)
{
    uint64_t seed = 4;
    const claim_t claim = claim_of(1, 2);
    for (int trial = 0; trial < 3; trial++) {
        const claim_array_spec spec = {
            .type = CLAIM_RECORD,
            .record_size = 3000 + random_below(&seed, 2000),
            .dims = 2,
            .shape = {300 + random_below(&seed, 100), 10},
            .halo = {trial, trial},
            .periodic = {trial == 2, trial == 2},
        };
        struct model model = model_create(claim, spec, &seed);
        OK(claim_array_exchange(model.array));
        for (unsigned i = 0; i < 4; i++) {
            const unsigned places = 1 + (i + 1) % 4;
            resize(claim, places, places + (unsigned)random_below(&seed, 2));
            OK(claim_array_rebalance(model.array));
            model_check(&model, &seed, false);
        }
        cr_expect(host_count() > 1 || info_of(model.array).traffic.remapped > 0);
        model_destroy(&model);
    }
    OK(claim_retreat(claim));
}
