#include "books.h"

#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    bench_require(memory != NULL, "no memory");
    return memory;
}

/* Its tiles follow its cores. */
static unsigned *cores_of(const struct books *books, size_t process)
{
    return books->lists + process * (books->machine->core_count + books->machine->tile_count);
}

struct books books_open(unsigned tiles, unsigned cores_each, unsigned capacity, unsigned users)
{
    struct books books = {
        .claims = allocate(capacity, sizeof *books.claims),
        .processes = allocate(capacity, sizeof *books.processes),
        .lists = allocate(capacity, (size_t)tiles * (cores_each + 1) * sizeof *books.lists),
        .user_caps = allocate(users, sizeof *books.user_caps),
    };
    char topology[100];
    (void)snprintf(topology, sizeof topology, "node:%u core:%u pu:1", tiles, cores_each);
    BENCH_OK(machine_load(topology, NULL, &books.machine));
    BENCH_OK(policy_create(books.machine, &books.policy));
    for (unsigned i = 0; i < users; i++)
        books.user_caps[i] = CLAIM_ALL;
    for (unsigned i = 0, user = 0; i < capacity; i++, user = user + 1 < users ? user + 1 : 0) {
        books.processes[i] = (struct policy_process){.user = user, .quota = CLAIM_ALL};
        books.claims[i].process = i;
    }
    books.input = (struct policy_input){.claims = books.claims,
                                        .processes = books.processes,
                                        .user_caps = books.user_caps,
                                        .process_count = capacity,
                                        .user_count = users};
    return books;
}

void books_close(struct books *books)
{
    policy_free(books->policy);
    machine_free(books->machine);
    free(books->user_caps);
    free(books->lists);
    free(books->processes);
    free(books->claims);
}

void books_start(struct books *books, unsigned index, const struct demand *demand, uint64_t turn)
{
    const unsigned process = books->claims[index].process;
    books->claims[index] = (struct policy_claim){
        .process = process,
        .role = POLICY_ASKING,
        .demands = demand,
        .demand_count = 1,
        .held = cores_of(books, process),
        .kept_tiles = cores_of(books, process) + books->machine->core_count,
        .favorite_core = UINT_MAX,
        .usable_cores = CLAIM_ALL,
        .turn = turn,
        .saves_up = true,
    };
}

void books_decide(struct books *books)
{
    BENCH_OK(policy_decide(books->policy, &books->input, &books->outcomes));
}

static void apply(struct books *books, struct policy_claim *claim,
                  const struct policy_outcome *outcome)
{
    unsigned *cores = cores_of(books, claim->process), *tiles = cores + books->machine->core_count;
    memcpy(cores, outcome->cores, outcome->core_count * sizeof *cores);
    claim->held_count = outcome->core_count;
    if (claim->role != POLICY_ASKING || outcome->verdict != POLICY_GRANTED)
        return;
    claim->role = POLICY_HOLDING;
    claim->kept_count = 0;
    for (unsigned k = 0; k < claim->held_count; k++)
        if (k == 0 || books->machine->cores[cores[k]].tile != tiles[claim->kept_count - 1])
            tiles[claim->kept_count++] = books->machine->cores[cores[k]].tile;
}

void books_apply(struct books *books)
{
    for (unsigned i = 0; i < books->input.claim_count; i++)
        apply(books, &books->claims[i], &books->outcomes[i]);
}
