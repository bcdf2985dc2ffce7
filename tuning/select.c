/* Selected calls. Each thread keeps its own choices, so a call writes nothing that is shared. */
#include "base/error.h"
#include "tuning/choices.h"
#include "tuning/clock.h"

#include <claims/invade.h>
#include <claims/place.h>
#include <claims/team.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SELECTORS = 65536, SLOT_BITS = 8, SLOTS = 1 << SLOT_BITS, PROBES = 8 };

/* A choice is reused for another situation, but freed only with its thread. */
struct variant_choice {
    unsigned untimed; /* calls that go straight to `chosen` */
    claim_variant chosen;
    struct situation situation;
    unsigned pin_version;
    unsigned variant;   /* as listed, or NOT_PINNED before there is one */
    bool is_fixed;      /* pinned, or without a rival */
    bool watches_claim; /* in every call, as its pins differ by size */
    struct sampler sampler;
};

enum { SHORTCUTS = 64 };

/* A shortcut leads to a choice without asking the claim, until its next timed call. */
struct site_table {
    struct variant_choice *shortcuts[SHORTCUTS];
    struct variant_choice *slots[SLOTS];
};

/* One selector in one thread. */
struct selector_site {
    struct variant_choice *recent; /* NULL where guards or the claim must be asked */
    struct site_table *table;
};

/* Indexed by claim_selector.opaque, which counts from 1. */
struct sites {
    size_t count;
    struct selector_site all[];
};

static struct sites no_sites;
static _Thread_local struct sites *own_sites __attribute__((tls_model("initial-exec"))) = &no_sites;

static pthread_key_t exit_key;

static void free_sites(void *unused)
{
    (void)unused;
    for (size_t i = 0; i < own_sites->count; i++) {
        for (unsigned slot = 0; own_sites->all[i].table != NULL && slot < SLOTS; slot++)
            free(own_sites->all[i].table->slots[slot]);
        free(own_sites->all[i].table);
    }
    free(own_sites);
    own_sites = &no_sites;
}

static void create_exit_key(void)
{
    pthread_key_create(&exit_key, free_sites);
}

static unsigned number_of(const claim_selector *selector)
{
    /* Relaxed: the number leads only to this thread's own data. */
    return __atomic_load_n(&selector->opaque, __ATOMIC_RELAXED);
}

static claim_status check_selector(const claim_selector *selector)
{
    static const char RULE[] = "a name of 1 to 63 letters, digits, '.', '-' and '_'";
    if (!choices_name_is_valid(selector->name))
        return FAIL(CLAIM_INVALID, "a selector needs %s", RULE);
    if (selector->variants == NULL || selector->count == 0 || selector->count > CLAIM_MAX_VARIANTS)
        return FAIL(CLAIM_INVALID, "%s needs 1 to %d variants", selector->name, CLAIM_MAX_VARIANTS);
    for (unsigned i = 0; i < selector->count; i++) {
        const claim_variant *variant = &selector->variants[i];
        if (variant->run == NULL || !choices_name_is_valid(variant->name))
            return FAIL(CLAIM_INVALID, "variant %u of %s needs a routine and %s", i, selector->name,
                        RULE);
        for (unsigned earlier = 0; earlier < i; earlier++)
            if (strcmp(selector->variants[earlier].name, variant->name) == 0)
                return FAIL(CLAIM_INVALID, "%s has two variants named %s", selector->name,
                            variant->name);
    }
    return CLAIM_OK;
}

static claim_status give_number(claim_selector *selector)
{
    static _Atomic uint64_t enrolled;
    const claim_status status = check_selector(selector);
    if (status != CLAIM_OK)
        return status;
    const uint64_t number = atomic_fetch_add(&enrolled, 1) + 1;
    if (number > MOST_SELECTORS)
        return FAIL(CLAIM_INVALID, "there are more than the limit of %d selectors; is %s static?",
                    MOST_SELECTORS, selector->name);
    unsigned none = 0;
    __atomic_compare_exchange_n(&selector->opaque, &none, (unsigned)number, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    return CLAIM_OK;
}

static claim_status enrol(claim_selector *selector)
{
    if (selector == NULL)
        return FAIL(CLAIM_INVALID, "the selector is NULL");
    return number_of(selector) != 0 ? CLAIM_OK : give_number(selector);
}

static bool grow_sites(size_t count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    struct sites *grown = calloc(1, sizeof *grown + count * sizeof *grown->all);
    if (grown == NULL)
        return false;
    grown->count = count;
    memcpy(grown->all, own_sites->all, own_sites->count * sizeof *grown->all);
    if (own_sites != &no_sites)
        free(own_sites);
    own_sites = grown;
    pthread_setspecific(exit_key, grown);
    return true;
}

/* NULL if there is no memory. Valid until a variant runs. */
static struct selector_site *site_of(const claim_selector *selector)
{
    const size_t number = number_of(selector);
    if (number >= own_sites->count && !grow_sites(2 * number))
        return NULL;
    struct selector_site *site = &own_sites->all[number];
    if (site->table == NULL)
        site->table = calloc(1, sizeof *site->table);
    return site->table != NULL ? site : NULL;
}

static struct variant_choice **shortcut_of(struct site_table *table, uint64_t key,
                                           variant_set allowed)
{
    return &table->shortcuts[(key + allowed * UINT64_C(23)) % SHORTCUTS];
}

/* The situation's slot, or an empty one, or else one to take over. */
static struct variant_choice **slot_of(const struct selector_site *site,
                                       const struct situation *situation)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    const uint64_t rest =
        (uint64_t)situation->cores << 32 | situation->places << 16 | situation->allowed;
    const uint64_t home = (situation->key + rest * golden) * golden >> (64 - SLOT_BITS);
    for (unsigned probe = 0; probe < PROBES; probe++) {
        struct variant_choice **slot = &site->table->slots[(home + probe) % SLOTS];
        if (*slot == NULL || situation_equal(&(*slot)->situation, situation))
            return slot;
    }
    return &site->table->slots[home];
}

static void adopt(const claim_selector *selector, struct variant_choice *choice, unsigned variant)
{
    choice->chosen = selector->variants[variant];
    choice->variant = variant;
    choices_note(selector, &choice->situation, variant);
}

static claim_status start_choice(const claim_selector *selector, const struct situation *situation,
                                 struct variant_choice *choice)
{
    const unsigned version = atomic_load(&choices_pin_version);
    unsigned fixed;
    const claim_status status = choices_find_pin(selector, situation, &fixed);
    if (status != CLAIM_OK)
        return status;
    if (situation->allowed == 1U << first_variant(situation->allowed))
        fixed = first_variant(situation->allowed);
    *choice = (struct variant_choice){.situation = *situation,
                                      .pin_version = version,
                                      .variant = NOT_PINNED,
                                      .is_fixed = fixed != NOT_PINNED,
                                      .watches_claim = choices_pins_depend_on_claim(selector)};
    sampler_init(&choice->sampler, situation->allowed, selector->every);
    if (choice->is_fixed)
        adopt(selector, choice, fixed);
    return CLAIM_OK;
}

/* How one call is to go. */
struct selected_call {
    struct situation situation;
    struct variant_choice *choice; /* NULL unless it is timed */
    unsigned variant;
};

static claim_status plan_call(const claim_selector *selector, uint64_t key, variant_set allowed,
                              bool remember, struct selected_call *call)
{
    if (allowed == 0)
        return FAIL(CLAIM_INVALID, "no variant of %s applies", selector->name);
    const claim_t claim = claim_current();
    *call = (struct selected_call){.situation = {.key = key, .allowed = allowed}};
    if (claim.id != 0) {
        call->situation.cores = claim_cores(claim);
        call->situation.places = claim_places(claim);
    }
    struct selector_site *site = site_of(selector);
    struct variant_choice **slot = site != NULL ? slot_of(site, &call->situation) : NULL;
    if (slot == NULL || (*slot == NULL && (*slot = calloc(1, sizeof **slot)) == NULL))
        return FAIL_NO_MEMORY("a selector's measurements");

    struct variant_choice *choice = *slot;
    if (!situation_equal(&choice->situation, &call->situation) ||
        choice->pin_version != atomic_load(&choices_pin_version)) {
        const claim_status status = start_choice(selector, &call->situation, choice);
        if (status != CLAIM_OK)
            return status;
    }
    *shortcut_of(site->table, key, allowed) = choice->watches_claim ? NULL : choice;
    site->recent = remember && !choice->watches_claim ? choice : NULL;
    if (choice->is_fixed)
        choice->untimed = MOST_UNTIMED;
    if (choice->untimed > 0) {
        choice->untimed--;
        call->variant = choice->variant;
    } else {
        call->choice = choice;
        call->variant = sampler_next(&choice->sampler);
    }
    return CLAIM_OK;
}

/* The variant may have made selected calls of its own, and given the choice to another use. */
static void record(const claim_selector *selector, const struct selected_call *call, double seconds,
                   double work)
{
    struct variant_choice *choice = call->choice;
    if (choice == NULL || choice->is_fixed ||
        !situation_equal(&choice->situation, &call->situation))
        return;
    if (isinf(seconds))
        sampler_record_failure(&choice->sampler, call->variant);
    else if (work > 0 && seconds >= 0 && isfinite(work))
        choice->untimed = sampler_record(&choice->sampler, call->variant, seconds, work);
    if (choice->sampler.rounds > 0 && choice->sampler.best != choice->variant)
        adopt(selector, choice, choice->sampler.best);
}

static claim_status run(const claim_selector *selector, unsigned variant, void *arg)
{
    return selector->variants[variant].run(arg, selector->variants[variant].parameter);
}

/* A call that fails takes for ever, so that in a team the maximum tells of any failure. */
static claim_status run_timed(const claim_selector *selector, unsigned variant, void *arg,
                              double *seconds)
{
    const double began = clock_read(selector->clock);
    const claim_status status = run(selector, variant, arg);
    *seconds = status == CLAIM_OK ? clock_read(selector->clock) - began : INFINITY;
    return status;
}

static double work_of(const claim_selector *selector, const void *arg)
{
    return selector->work != NULL ? selector->work(arg) : 1;
}

struct verdicts {
    variant_set allowed;
    bool has_guards;
};

static struct verdicts ask_guards(const claim_selector *selector, const void *arg)
{
    struct verdicts verdicts = {.allowed = (1U << selector->count) - 1};
    for (unsigned i = 0; i < selector->count; i++)
        if (selector->variants[i].applies != NULL) {
            verdicts.has_guards = true;
            verdicts.allowed ^= (variant_set)!selector->variants[i].applies(arg) << i;
        }
    return verdicts;
}

static bool may_skip_timing(const struct variant_choice *choice, uint64_t key)
{
    return choice != NULL && choice->untimed > 0 && choice->situation.key == key;
}

static claim_status run_untimed(struct variant_choice *choice, void *arg)
{
    choice->untimed--;
    return choice->chosen.run(arg, choice->chosen.parameter);
}

static struct variant_choice *take_shortcut(const claim_selector *selector, uint64_t key,
                                            struct verdicts verdicts)
{
    const size_t number = number_of(selector);
    struct selector_site *site = number < own_sites->count ? &own_sites->all[number] : NULL;
    if (site == NULL || site->table == NULL)
        return NULL;
    struct variant_choice *choice = *shortcut_of(site->table, key, verdicts.allowed);
    if (!may_skip_timing(choice, key) || choice->situation.allowed != verdicts.allowed ||
        choice->pin_version != atomic_load(&choices_pin_version))
        return NULL;
    site->recent = verdicts.has_guards ? NULL : choice;
    return choice;
}

__attribute__((noinline)) static claim_status select_slowly(claim_selector *selector, uint64_t key,
                                                            void *arg)
{
    claim_status status = enrol(selector);
    if (status != CLAIM_OK)
        return status;
    const struct verdicts verdicts = ask_guards(selector, arg);
    struct variant_choice *known = take_shortcut(selector, key, verdicts);
    if (known != NULL)
        return run_untimed(known, arg);
    struct selected_call call;
    status = plan_call(selector, key, verdicts.allowed, !verdicts.has_guards, &call);
    if (status != CLAIM_OK)
        return status;
    if (call.choice == NULL)
        return run(selector, call.variant, arg);
    const double work = work_of(selector, arg);
    double seconds;
    status = run_timed(selector, call.variant, arg, &seconds);
    record(selector, &call, seconds, work);
    return status;
}

static inline claim_status select_quickly(claim_selector *selector, uint64_t key, void *arg)
{
    const struct sites *sites = own_sites;
    const size_t number = selector != NULL ? number_of(selector) : 0;
    struct variant_choice *choice = number < sites->count ? sites->all[number].recent : NULL;
    if (__builtin_expect(!may_skip_timing(choice, key), 0))
        return select_slowly(selector, key, arg);
    return run_untimed(choice, arg);
}

claim_status claim_select(claim_selector *selector, void *arg)
{
    return select_quickly(selector, 0, arg);
}

claim_status claim_select_on(claim_selector *selector, uint64_t key, void *arg)
{
    return select_quickly(selector, key, arg);
}

/* Leaves what all members of the team have in their sets. */
static claim_status intersect(variant_set *set)
{
    uint8_t has[CLAIM_MAX_VARIANTS];
    for (unsigned i = 0; i < CLAIM_MAX_VARIANTS; i++)
        has[i] = *set >> i & 1;
    const claim_status status = claim_all_reduce(has, CLAIM_MAX_VARIANTS, CLAIM_U8, CLAIM_MIN);
    for (unsigned i = 0; i < CLAIM_MAX_VARIANTS; i++)
        *set &= ~((variant_set)!has[i] << i);
    return status;
}

/* Members may be in different processes, and on other threads in the next team. So rank 0 alone
 * keeps the measurements, and tells the others in every call. */
static claim_status agree(const claim_selector *selector, uint64_t key, const void *arg,
                          struct selected_call *call, bool *is_timed)
{
    struct verdicts verdicts = ask_guards(selector, arg);
    claim_status status = verdicts.has_guards ? intersect(&verdicts.allowed) : CLAIM_OK;
    if (status != CLAIM_OK)
        return status;

    enum { STATUS, VARIANT, IS_TIMED, WORDS };
    uint32_t verdict[WORDS] = {0};
    const bool decides = claim_team_rank() == 0;
    if (decides) {
        verdict[STATUS] = plan_call(selector, key, verdicts.allowed, false, call);
        verdict[VARIANT] = call->variant;
        verdict[IS_TIMED] = call->choice != NULL;
    }
    status = claim_all_reduce(verdict, WORDS, CLAIM_U32, CLAIM_MAX);
    if (status != CLAIM_OK)
        return status;
    if (verdict[STATUS] != CLAIM_OK && !decides)
        error_record("rank 0 could choose no variant of %s", selector->name);
    if (verdict[VARIANT] >= selector->count)
        return FAIL(CLAIM_INVALID, "rank 0 has come with another selector than %s", selector->name);
    call->variant = verdict[VARIANT];
    *is_timed = verdict[IS_TIMED];
    return (claim_status)verdict[STATUS];
}

claim_status claim_select_together(claim_selector *selector, uint64_t key, void *arg)
{
    if (claim_team_size() == 1)
        return select_quickly(selector, key, arg);
    struct selected_call call = {0};
    bool is_timed = false;
    claim_status status = enrol(selector);
    if (status == CLAIM_OK)
        status = agree(selector, key, arg, &call, &is_timed);
    if (status != CLAIM_OK)
        return status;
    if (!is_timed)
        return run(selector, call.variant, arg);

    enum { TIME, WORK, FIGURES };
    double most[FIGURES] = {[WORK] = work_of(selector, arg)};
    status = run_timed(selector, call.variant, arg, &most[TIME]);
    const claim_status met = claim_all_reduce(most, FIGURES, CLAIM_F64, CLAIM_MAX);
    if (met == CLAIM_OK)
        record(selector, &call, most[TIME], most[WORK]);
    return status != CLAIM_OK ? status : met;
}

claim_status claim_choices_pin(const char *text)
{
    if (text == NULL)
        return FAIL(CLAIM_INVALID, "the text of the pins is NULL");
    for (size_t i = 0; i < own_sites->count; i++)
        own_sites->all[i].recent = NULL;
    return choices_set_pins(text);
}
