/* Each job is a plain claim with its curve, under the manager's own policy. It reinvades between
 * steps, and lets any place but its first go. */
#include "books.h"
#include "world.h"

enum { CORES_PER_TILE = 32 };

/* Claim i belongs to world->runs[i]. True if any came or went. */
static bool follow_jobs(struct books *books, const struct world *world)
{
    const unsigned before = books->input.claim_count;
    unsigned kept = 0;
    for (unsigned i = 0; i < before && kept < world->count; i++) {
        const struct policy_claim claim = books->claims[i];
        if (claim.demands != &world->runs[kept].job->demand)
            continue;
        books->claims[i] = books->claims[kept];
        books->claims[kept++] = claim;
    }
    for (unsigned i = kept; i < world->count; i++)
        books_start(books, i, &world->runs[i].job->demand, world->runs[i].job->arrival);
    books->input.claim_count = world->count;
    return kept < before || kept < world->count;
}

static void decide(struct books *books, struct world *world)
{
    books_decide(books);
    books_apply(books);
    for (unsigned i = 0; i < world->count; i++)
        world_resize(world, &world->runs[i], books->claims[i].held_count);
}

static void schedule(struct world *world, void *state)
{
    struct books *books = state;
    if (follow_jobs(books, world))
        decide(books, world);
    bool any_asks = false;
    for (unsigned i = 0; i < world->count; i++) {
        struct policy_claim *claim = &books->claims[i];
        if (!books->outcomes[i].should_ask || !world_may_resize(world, &world->runs[i]))
            continue;
        claim->role = POLICY_ASKING;
        claim->kept_count = 1;
        any_asks = true;
    }
    if (!any_asks)
        return;
    decide(books, world);
    decide(books, world); /* as the manager does after a commit */
}

struct figures run_claims(const struct workload *workload)
{
    struct books books = books_open(workload->cores / CORES_PER_TILE, CORES_PER_TILE, JOBS, 1);
    const struct figures figures = world_run(workload, schedule, &books);
    books_close(&books);
    return figures;
}
