/* The memory that a decision works in, and its allocations. */
#include "manager/policy/policy.h"
#include "base/error.h"
#include "manager/policy/plan.h"

#include "manager/policy/buffers.h"
#include "manager/policy/decide.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_CLAIMS = 1 << CLAIM_INDEX_BITS };

struct policy {
    struct plan plan;
    core_word *of_kind[KIND_COUNT];
    unsigned *share_cores, *target_cores;
    struct tile_table *machine_tiles;
    core_word *allocation_sets;
    size_t capacity; /* of claims, of processes and of users */
    struct buffers for_machine, for_input;
};

static bool allocate_for_machine(struct policy *policy)
{
    struct buffers *buffers = &policy->for_machine;
    struct plan *plan = &policy->plan;
    size_t cores = plan->machine->core_count;
    core_word **sets[] = {&plan->free,    &plan->held,   &plan->saved, &plan->touched,  &plan->zone,
                          &plan->options, &plan->source, &plan->seen,  &plan->dead_ends};
    unsigned **by_core[] = {&plan->holder, &plan->owner,         &plan->owner_at_mark, &plan->queue,
                            &plan->parent, &policy->share_cores, &policy->target_cores};
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++)
        *sets[i] = buffers_add(buffers, plan->words, sizeof(core_word));
    for (size_t i = 0; i < sizeof by_core / sizeof *by_core; i++)
        *by_core[i] = buffers_add(buffers, cores, sizeof(unsigned));
    for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
        plan->pool[kind] = buffers_add(buffers, plan->words, sizeof(core_word));
        plan->plain_pool[kind] = buffers_add(buffers, plan->words, sizeof(core_word));
        policy->of_kind[kind] = buffers_add(buffers, plan->words, sizeof(core_word));
    }
    plan->booked = buffers_add(buffers, plan->machine->node_count, sizeof *plan->booked);
    plan->saved_memory =
        buffers_add(buffers, plan->machine->node_count, sizeof *plan->saved_memory);
    plan->offers = buffers_add(buffers, cores, sizeof *plan->offers);
    return !buffers->failed;
}

static bool make_room(struct policy *policy, const struct policy_input *input)
{
    size_t need = larger(larger(input->claim_count, input->process_count), input->user_count);
    if (need < policy->capacity)
        return true;
    struct buffers *buffers = &policy->for_input;
    struct plan *plan = &policy->plan;
    size_t count = need + need / 2 + 1;
    buffers_free(buffers);
    plan->allocations = buffers_add(buffers, count, sizeof *plan->allocations);
    plan->outcomes = buffers_add(buffers, count, sizeof *plan->outcomes);
    plan->processes = buffers_add(buffers, count, sizeof *plan->processes);
    plan->users = buffers_add(buffers, count, sizeof *plan->users);
    plan->line = buffers_add(buffers, count, sizeof *plan->line);
    plan->tournaments = buffers_add(buffers, count, sizeof *plan->tournaments);
    plan->keys = buffers_add(buffers, 4 * count, sizeof *plan->keys);
    policy->allocation_sets = buffers_add(buffers, 3 * count * plan->words, sizeof(core_word));
    policy->capacity = buffers->failed ? 0 : count;
    return !buffers->failed;
}

claim_status policy_create(const struct machine *machine, struct policy **out)
{
    struct policy *policy = calloc(1, sizeof *policy);
    if (!policy)
        return FAIL_NO_MEMORY("the policy");
    policy->plan = (struct plan){.machine = machine, .words = set_words(machine->core_count)};
    policy->machine_tiles = tile_table_create(machine, NULL);
    if (!policy->machine_tiles || !allocate_for_machine(policy)) {
        policy_free(policy);
        return FAIL_NO_MEMORY("the policy");
    }
    for (unsigned core = 0; core < machine->core_count; core++) {
        claim_kind own = machine->cores[core].kind;
        policy->plan.owner[core] = NOBODY;
        policy->plan.hybrid |= own == CLAIM_EFFICIENCY;
        for (unsigned kind = 0; kind < KIND_COUNT; kind++)
            if (kind == CLAIM_ANY_KIND || own == CLAIM_ANY_KIND || kind == own)
                set_add(policy->of_kind[kind], core);
    }
    *out = policy;
    return CLAIM_OK;
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    tile_table_free(policy->machine_tiles);
    buffers_free(&policy->for_machine);
    buffers_free(&policy->for_input);
    free(policy);
}

/* `tile_sets` is where the next allocation's sets of tiles go. */
static void prepare_allocation(struct policy *policy, unsigned index, core_word **tile_sets)
{
    struct plan *plan = &policy->plan;
    const struct policy_claim *claim = &plan->input->claims[index];
    const struct policy_process *process = &plan->input->processes[claim->process];
    struct allocation *allocation = &plan->allocations[index];
    allocation->tiles = process->tiles ? process->tiles : policy->machine_tiles;
    allocation->claim = claim;
    allocation->index = index;
    allocation->allowed = process->allowed ? process->allowed : plan->pool[CLAIM_ANY_KIND];
    allocation->process = &plan->processes[claim->process];
    allocation->user = &plan->users[process->user];
    *allocation->process = (struct budget){.limit = process->quota};
    *allocation->user = (struct budget){.limit = plan->input->user_caps[process->user]};
    allocation->own = policy->allocation_sets + (size_t)index * plan->words;
    allocation->kept = *tile_sets;
    allocation->required = allocation->kept + set_words(allocation->tiles->tile_count);
    *tile_sets = allocation->required + set_words(allocation->tiles->tile_count);
    allocation->count = allocation->first_possible = allocation->expanded = allocation->saved = 0;
    allocation->movable = allocation->has_share = false;
    allocation->ceiling = CLAIM_ALL;
    allocation->preferred = claim->held;
    allocation->preferred_count = claim->held_count;
    for (unsigned i = 0; i < claim->held_count; i++) {
        set_add(plan->held, claim->held[i]);
        plan->holder[claim->held[i]] = index;
    }
    plan->outcomes[index] = (struct policy_outcome){.verdict = POLICY_GRANTED};
}

static bool prepare(struct policy *policy, const struct policy_input *input)
{
    struct plan *plan = &policy->plan;
    if (input->claim_count > MOST_CLAIMS || !make_room(policy, input))
        return false;
    plan->input = input;
    plan->search_count = 0;
    for (unsigned word = 0; word < plan->words; word++) {
        core_word withheld = input->withheld ? input->withheld[word] : 0;
        core_word teams = input->team_cores ? input->team_cores[word] : 0;
        for (unsigned kind = 0; kind < KIND_COUNT; kind++) {
            plan->pool[kind][word] = policy->of_kind[kind][word] & ~withheld;
            plan->plain_pool[kind][word] = plan->pool[kind][word] & ~teams;
        }
        plan->held[word] = 0;
    }
    core_word *tile_sets = policy->allocation_sets + policy->capacity * plan->words;
    for (unsigned i = 0; i < input->claim_count; i++)
        prepare_allocation(policy, i, &tile_sets);
    plan_open(plan);
    return true;
}

claim_status policy_decide(struct policy *policy, const struct policy_input *input,
                           const struct policy_outcome **outcomes)
{
    if (!prepare(policy, input))
        return FAIL_NO_MEMORY("a decision on so many claims");
    decide_outcomes(&policy->plan, policy->share_cores, policy->target_cores);
    *outcomes = policy->plan.outcomes;
    return CLAIM_OK;
}

static const char *const LIMITS[] = {
    [OBSTACLE_NONE] = "it can have",
    [OBSTACLE_MACHINE] = "this machine offers only",
    [OBSTACLE_MASK] = "the process's affinity mask allows only",
    [OBSTACLE_KIND] = "the cores of that kind which it may use number only",
    [OBSTACLE_QUOTA] = "the process's CPU quota leaves only",
    [OBSTACLE_USER_CAP] = "the cap on this user leaves only",
    [OBSTACLE_PLACES] = "its terms on places can be met with only",
    [OBSTACLE_MEMORY] = "there is enough memory for only",
    [OBSTACLE_HOLDERS] = "other claims leave only",
};

void policy_describe(const struct policy_input *input, unsigned index,
                     const struct policy_outcome *outcome, char *text, size_t size)
{
    const struct policy_claim *claim = &input->claims[index];
    const struct demand *demand = &claim->demands[outcome->alternative];
    unsigned need = larger(larger(demand->min_cores, demand->min_places), claim->kept_count);
    const char *when = outcome->verdict == POLICY_NOT_NOW ? " for now" : "";
    if (outcome->obstacle == OBSTACLE_PARTNER)
        (void)snprintf(text, size, "the claims asked for together do not all fit%s", when);
    else if (outcome->obstacle == OBSTACLE_PLACES && outcome->available < demand->min_places &&
             demand->min_places > 1)
        (void)snprintf(text, size, "the claim needs %u places, but can have cores on only %u%s",
                       demand->min_places, outcome->available, when);
    else
        (void)snprintf(text, size, "the claim needs %u core%s, but %s %u%s", need,
                       need == 1 ? "" : "s", LIMITS[outcome->obstacle], outcome->available, when);
}
