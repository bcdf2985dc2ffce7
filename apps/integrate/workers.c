#include "workers.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Fewer intervals take less time than getting another core does. */
    INTERVALS_PER_CORE = 32,
    /* Places change only in a reinvade, so a long round stops for one every few milliseconds. */
    BATCH_PER_CORE = 8192,
    /* A smaller batch says more about waking a core than about how the work scales. */
    MEASURABLE_BATCH_PER_CORE = 128,
};

/* Most integrals are done before a trial of another size could pay. */
static const claim_learner_spec LEARNING = {.warm_up = 0.25, .two_phase = true};

static void ask_for(struct rule_workers *workers, unsigned cores)
{
    claim_constraint_free(workers->want);
    workers->want = claim_and(claim_pe_quantity(1, cores),
                              workers->background ? claim_background() : claim_elastic());
    workers->asked = cores;
}

claim_status workers_run(struct rule_workers *workers, claim_fn *fn, void *arg)
{
    ask_for(workers, 1);
    workers->most_cores = 1;
    claim_t claim;
    claim_status status = claim_learner_create(&LEARNING, &workers->learner);
    if (status == CLAIM_OK)
        status = claim_invade(workers->want, &claim);
    if (status == CLAIM_OK) {
        status = claim_infect(claim, fn, arg, 0);
        const claim_status retreated = claim_retreat(claim);
        status = status == CLAIM_OK ? retreated : status;
    }
    claim_learner_destroy(workers->learner);
    workers->learner = NULL;
    claim_constraint_free(workers->want);
    workers->want = NULL;
    return status;
}

/* Grow at once but shrink late, so that a wavering count does not pass cores to and fro. */
static claim_status resize(struct rule_workers *workers, size_t open_intervals)
{
    size_t useful = 1;
    while (useful * INTERVALS_PER_CORE < open_intervals)
        useful *= 2;
    const unsigned cores = useful < workers->max_cores ? (unsigned)useful : workers->max_cores;
    const bool is_too_large = 8 * open_intervals < (size_t)workers->asked * INTERVALS_PER_CORE;
    if (cores > workers->asked || (cores < workers->asked && is_too_large))
        ask_for(workers, cores);

    const claim_t claim = claim_current();
    const claim_status status = claim_unit_begin(workers->learner, claim, workers->want);
    workers->last_cores = claim_cores(claim);
    if (workers->last_cores > workers->most_cores)
        workers->most_cores = workers->last_cores;
    return status;
}

struct interval_share {
    struct formula *formula;
    struct interval *intervals;
    size_t begin, end;
};

static void apply_to_piece(size_t begin, size_t end, void *arg)
{
    const struct interval_share *share = arg;
    const struct integrand f = formula_here(share->formula);
    if (f.context == NULL) {
        claim_fail(CLAIM_NO_MEMORY, "there is no memory for another parser");
        return;
    }
    for (struct interval *each = share->intervals + begin; each < share->intervals + end; each++)
        *each = kronrod(f, each->low, each->high, each->hidden > 0 || each->cancels);
}

static void apply_at_place(void *arg)
{
    struct interval_share *share = arg;
    const claim_status status = claim_for(share->begin, share->end, apply_to_piece, share);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

/* A share for a place in another process, which travels there and back. */
struct interval_message {
    claim_local formulas;
    struct interval *origin; /* at the home place */
    size_t count;
    struct interval intervals[];
};

static size_t batch_size(size_t count)
{
    return sizeof(struct interval_message) + count * sizeof(struct interval);
}

static claim_status create_formula(void *value, void *text)
{
    char message[MESSAGE_SIZE];
    struct formula **formula = value;
    *formula = formula_create(text, message);
    return *formula != NULL ? CLAIM_OK : CLAIM_NO_MEMORY;
}

static void destroy_formula(void *value, void *text)
{
    (void)text;
    formula_destroy(*(struct formula **)value);
}

static void store_results(void *arg)
{
    const struct interval_message *batch = arg;
    memcpy(batch->origin, batch->intervals, batch->count * sizeof *batch->intervals);
}

static void apply_remotely(void *arg)
{
    struct interval_message *batch = arg;
    struct formula **formula = claim_local_get(batch->formulas);
    if (formula == NULL) {
        claim_fail(CLAIM_NO_MEMORY, claim_error());
        return;
    }
    apply_at_place(&(struct interval_share){*formula, batch->intervals, 0, batch->count});
    claim_at_async(claim_nth_place(claim_current(), 0), store_results, batch,
                   batch_size(batch->count));
}

static void send_remotely(struct rule_workers *workers, claim_place place,
                          const struct interval_share *share)
{
    const char *text = formula_text(workers->formula);
    const claim_local_spec spec = {sizeof(struct formula *), create_formula, destroy_formula,
                                   (void *)text, strlen(text) + 1};
    const bool has_formulas =
        workers->formulas.id != 0 ||
        claim_local_create(claim_current(), &spec, &workers->formulas) == CLAIM_OK;
    const size_t count = share->end - share->begin;
    struct interval_message *batch = has_formulas ? malloc(batch_size(count)) : NULL;
    if (batch == NULL) {
        claim_fail(CLAIM_NO_MEMORY, "there is no memory to send intervals to another host");
        return;
    }
    *batch = (struct interval_message){workers->formulas, share->intervals + share->begin, count};
    memcpy(batch->intervals, batch->origin, count * sizeof *batch->intervals);
    claim_at_async(place, apply_remotely, batch, batch_size(count));
    free(batch);
}

/* Each place gets intervals in proportion to its cores. Those may change meanwhile, so the home
 * place comes last and takes whatever is left. */
static claim_status apply_to_batch(struct rule_workers *workers, struct interval *intervals,
                                   size_t count, size_t cores)
{
    const claim_t claim = claim_current();
    struct interval_share share = {workers->formula, intervals, 0, 0};
    claim_scope scope;
    claim_finish_begin(&scope);
    size_t cores_served = 0;
    for (unsigned index = 1; index < claim_places(claim); index++) {
        const claim_place place = claim_nth_place(claim, index);
        claim_place_info info;
        if (claim_place_inspect(place, &info) != CLAIM_OK || cores_served + info.cores > cores)
            continue;
        cores_served += info.cores;
        share.end = count * cores_served / cores;
        if (info.host == 0)
            claim_at_async(place, apply_at_place, &share, sizeof share);
        else if (share.begin < share.end)
            send_remotely(workers, place, &share);
        share.begin = share.end;
    }
    share.end = count;
    apply_at_place(&share);
    return claim_finish_end(&scope);
}

claim_status workers_apply_rule(struct rule_workers *workers, struct interval *intervals,
                                size_t count)
{
    claim_status status = CLAIM_OK;
    while (count > 0 && status == CLAIM_OK) {
        status = resize(workers, count);
        const unsigned held = claim_cores(claim_current());
        const size_t cores = held > 0 ? held : 1;
        const size_t batch = count < cores * BATCH_PER_CORE ? count : cores * BATCH_PER_CORE;
        if (status == CLAIM_OK)
            status = apply_to_batch(workers, intervals, batch, cores);
        const bool is_measurable = batch >= cores * MEASURABLE_BATCH_PER_CORE;
        if (status == CLAIM_OK)
            status = claim_unit_end(workers->learner, is_measurable ? (double)batch : 0);
        intervals += batch;
        count -= batch;
    }
    return status;
}
