/* Times policy_decide() on a full machine while claims come and go: decide TILES CORES CLAIMS.
 * The library does not export the policy, so this links its private symbols, as claimsd does. */
#include "bench.h"
#include "os-shim/manager/policy/core_set.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USERS = 4, TIMED_CORES = 600000 };

static const unsigned CONCAVE[] = {100, 190, 270, 340, 400, 450, 480, 490};
static const unsigned UNEVEN[] = {100, 195, 200, 380, 385, 390, 395, 700};

/* Claims take these in turn. */
static const struct demand DEMANDS[] = {
    {1, CLAIM_ALL, 1, CLAIM_ALL, .elasticity = PLAIN},
    {1, CLAIM_ALL, 1, CLAIM_ALL, .elasticity = ELASTIC},
    {2, 16, 1, CLAIM_ALL, .curve = CONCAVE, .curve_count = 8},
    {1, 8, 1, 1, .curve = UNEVEN, .curve_count = 8},
    {1, 12, 1, CLAIM_ALL, .memory_per_core = 1 << 20},
    {2, 2, 1, CLAIM_ALL, .elasticity = PLAIN},
    {1, CLAIM_ALL, 1, CLAIM_ALL, .elasticity = BACKGROUND},
};

struct ledger {
    struct machine *machine;
    struct policy *policy;
    struct policy_claim *claims;
    struct policy_input input;
    unsigned *lists; /* for each claim its cores, and then its tiles */
};

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    bench_require(memory != NULL, "no memory");
    return memory;
}

static unsigned *cores_of(const struct ledger *ledger, size_t claim)
{
    return ledger->lists + claim * (ledger->machine->core_count + ledger->machine->tile_count);
}

static void start_claim(struct ledger *ledger, unsigned i, uint64_t turn)
{
    ledger->claims[i] = (struct policy_claim){
        .process = i,
        .stance = POLICY_ASKING,
        .demands = &DEMANDS[i % (sizeof DEMANDS / sizeof *DEMANDS)],
        .demand_count = 1,
        .held = cores_of(ledger, i),
        .kept_tiles = cores_of(ledger, i) + ledger->machine->core_count,
        .favorite_core = UINT_MAX,
        .appetite = CLAIM_ALL,
        .turn = turn,
        .saves_up = true,
    };
}

static void apply(struct ledger *ledger, unsigned i, const struct policy_outcome *outcome)
{
    struct policy_claim *claim = &ledger->claims[i];
    unsigned *cores = cores_of(ledger, i), *tiles = cores + ledger->machine->core_count;
    memcpy(cores, outcome->cores, outcome->core_count * sizeof *cores);
    claim->held_count = outcome->core_count;
    if (claim->stance != POLICY_ASKING || outcome->verdict != POLICY_GRANTED)
        return;
    claim->stance = POLICY_HOLDING;
    claim->kept_count = 0;
    for (unsigned k = 0; k < claim->held_count; k++)
        if (k == 0 || ledger->machine->cores[cores[k]].tile != tiles[claim->kept_count - 1])
            tiles[claim->kept_count++] = ledger->machine->cores[cores[k]].tile;
}

/* Returns the seconds that the decision took, and adds the cores in use to `used`. */
static double decide(struct ledger *ledger, double *used)
{
    const struct policy_outcome *outcomes;
    double start = bench_now();
    BENCH_OK(policy_decide(ledger->policy, &ledger->input, &outcomes));
    double seconds = bench_now() - start;
    for (unsigned i = 0; i < ledger->input.claim_count; i++) {
        apply(ledger, i, &outcomes[i]);
        *used += outcomes[i].core_count;
    }
    return seconds;
}

static struct ledger open_ledger(const char *tiles, const char *cores_each, unsigned claim_count)
{
    static const unsigned caps[USERS] = {CLAIM_ALL, CLAIM_ALL, CLAIM_ALL, CLAIM_ALL};
    struct ledger ledger = {0};
    char topology[100];
    (void)snprintf(topology, sizeof topology, "node:%s core:%s pu:1", tiles, cores_each);
    BENCH_OK(machine_load(topology, NULL, &ledger.machine));
    BENCH_OK(policy_create(ledger.machine, &ledger.policy));
    struct policy_process *processes = allocate(claim_count, sizeof *processes);
    ledger.claims = allocate(claim_count, sizeof *ledger.claims);
    ledger.lists = allocate(claim_count, (ledger.machine->core_count + ledger.machine->tile_count) *
                                             sizeof *ledger.lists);
    for (unsigned i = 0; i < claim_count; i++) {
        processes[i] = (struct policy_process){.user = i % USERS, .quota = CLAIM_ALL};
        start_claim(&ledger, i, i);
    }
    ledger.input = (struct policy_input){.claims = ledger.claims,
                                         .processes = processes,
                                         .user_caps = caps,
                                         .claim_count = claim_count,
                                         .process_count = claim_count,
                                         .user_count = smaller(USERS, claim_count)};
    return ledger;
}

int main(int argc, char **argv)
{
    unsigned claim_count = (unsigned)bench_argument(argc, argv, 3);
    bench_require(claim_count > 0, "there must be a claim");
    static struct ledger ledger;
    ledger = open_ledger(argv[1], argv[2], claim_count);
    double used = 0, seconds = 0, first = decide(&ledger, &used);
    unsigned cores = ledger.machine->core_count, rounds = 1 + TIMED_CORES / (cores + 8);
    /* Each decision has one requester: a new claim in the place of an old one, or a reinvade. */
    for (unsigned round = 0; round < rounds; round++) {
        unsigned i = (unsigned)((uint64_t)round * 7919 % claim_count);
        if (round % 3 == 0)
            start_claim(&ledger, i, claim_count + round);
        else
            ledger.claims[i].stance = POLICY_ASKING;
        seconds += decide(&ledger, &used);
    }
    bench_report("cost", seconds / rounds / claim_count * 1e9);
    bench_report("decision-us", seconds / rounds * 1e6);
    bench_report("all-asking-us", first * 1e6);
    bench_report("cores-in-use", used / (rounds + 1));
    return 0;
}
