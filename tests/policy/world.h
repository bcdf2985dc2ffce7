/* A machine with claims on it, and a ledger just large enough to apply the policy's answers. */
#pragma once

#include "manager/policy/policy.h"

enum { WORLD_CORES = 192, WORLD_CLAIMS = 24, WORLD_ALTERNATIVES = 2, WORLD_CURVE = 8 };
enum { WORLD_WORDS = WORLD_CORES / WORD_BITS };

/* Claim i starts in process i, which belongs to user 0. */
struct world {
    struct machine *machine;
    struct policy *policy;
    struct policy_input input;
    const struct policy_outcome *outcomes;
    bool counts_losses; /* in world_apply() */

    struct policy_claim claims[WORLD_CLAIMS];
    struct policy_process processes[WORLD_CLAIMS];
    unsigned user_caps[WORLD_CLAIMS];
    struct demand demands[WORLD_CLAIMS][WORLD_ALTERNATIVES];
    unsigned curves[WORLD_CLAIMS][WORLD_ALTERNATIVES][WORLD_CURVE];
    unsigned held[WORLD_CLAIMS][WORLD_CORES], kept[WORLD_CLAIMS][WORLD_CORES];
    bool is_guest[WORLD_CLAIMS];
    struct tile_table *own_tiles;
    core_word masks[WORLD_CLAIMS][WORLD_WORDS], withheld[WORLD_WORDS], busy[WORLD_WORDS];
};

/* The machine is borrowed. */
struct world *world_create(struct machine *machine);
void world_free(struct world *world);

/* Makes own_tiles anew, with core c on tile c % count. */
void world_deal_tiles(struct world *world, unsigned count);

/* Adds a plain claim that asks for cores(min,max), last in line. Returns its index. */
unsigned world_ask(struct world *world, unsigned min, unsigned max);

/* Decides, and checks the answer against every term of every claim. */
void world_decide(struct world *world);

/* Every claim takes its target, and those that were granted stop asking. True if a core moved. */
bool world_apply(struct world *world);

/* Makes a holder ask again, keeping its home tile, or all its tiles if `sticky`. */
void world_reinvade(struct world *world, unsigned claim, bool sticky);

unsigned world_tile(const struct world *world, unsigned claim, unsigned core);
bool world_may_use(const struct world *world, unsigned claim, const struct demand *demand,
                   unsigned core);

/* What random_world() may use, besides minimums and maximums. */
enum feature {
    WITH_CONCAVE_CURVES = 1,
    WITH_ANY_CURVES = 2,
    WITH_MASKS = 4,   /* and kinds, and cores out of the pool */
    WITH_PACKING = 8, /* places, memory, and a client's own tiles */
    WITH_USERS = 16,  /* and quotas and caps */
    WITH_ALTERNATIVES = 32,
    WITH_ELASTICITY = 64,
    WITH_ALL = 127,
};

/* Everyone asks. The machine is made up too; free both with random_world_free(). */
struct world *random_world(uint64_t *seed, unsigned cores, unsigned claims, unsigned features);
void random_world_free(struct world *world);

/* `usual`, times POLICY_TEST_SCALE if that is set: for a longer run by hand. */
unsigned world_rounds(unsigned usual);
