/* usage: stress-arrays [CHANGES]
 * Threads use arrays in every way while their claim grows and shrinks. For ThreadSanitizer. */
#include "tests/support/support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHANGES = 80, LENGTH = 20000 };

static claim_t claim;
static atomic_bool finished;

#define REQUIRE(holds) ((holds) ? (void)0 : fail(#holds))

static void fail(const char *what)
{
    (void)fprintf(stderr, "not true: %s (%s)\n", what, claim_error());
    abort();
}

/* All are of one family, so each thread's array is moved by the others. */
static claim_array make_array(void)
{
    const claim_array_spec spec = {CLAIM_I64, 1, {LENGTH}, .halo = {1}, .periodic = {true}};
    claim_array array;
    REQUIRE(claim_array_create(claim, &spec, &array) == CLAIM_OK);
    return array;
}

static void *put_and_get(void *arg)
{
    const claim_array array = make_array();
    for (uint64_t seed = 1; !finished;) {
        const size_t position = random_below(&seed, LENGTH);
        uint64_t got;
        REQUIRE(claim_array_put(array, position, 1, &seed) == CLAIM_OK);
        REQUIRE(claim_array_get(array, position, 1, &got) == CLAIM_OK && got == seed);
    }
    return arg;
}

static void add_one(const claim_part *part, void *arg)
{
    (void)arg;
    for (size_t i = 0; i < part->size; i++)
        ((int64_t *)part->data)[i]++;
}

static void *loop_and_sum(void *arg)
{
    const claim_array array = make_array();
    for (int64_t loops = 1, sum; !finished; loops++) {
        REQUIRE(claim_array_for(1, &array, add_one, NULL, 0) == CLAIM_OK);
        const claim_array copy = make_array();
        REQUIRE(claim_array_copy(copy, array) == CLAIM_OK);
        REQUIRE(claim_array_reduce(copy, CLAIM_SUM, &sum) == CLAIM_OK && sum == loops * LENGTH);
        REQUIRE(claim_array_destroy(copy) == CLAIM_OK);
        REQUIRE(claim_array_rebalance(array) == CLAIM_OK);
    }
    return arg;
}

/* All elements are equal after each step, so a stale halo shows. */
static void step(void *arg)
{
    const claim_array array = *(claim_array *)arg;
    claim_part part;
    REQUIRE(claim_array_open(array, &part) == CLAIM_OK);
    claim_barrier();
    const claim_part share = claim_part_share(&part);
    for (int i = 0; i < 3; i++) {
        add_one(&share, NULL);
        REQUIRE(claim_array_exchange(array) == CLAIM_OK);
        const int64_t *own = share.data;
        REQUIRE(share.size == 0 || own[-1] == own[share.size]);
        claim_barrier();
    }
    REQUIRE(claim_array_close(array) == CLAIM_OK);
}

static void step_in_team(void *array)
{
    REQUIRE(claim_team(step, array, sizeof(claim_array)) == CLAIM_OK);
}

static void *exchange_in_teams(void *arg)
{
    claim_array array = make_array();
    while (!finished)
        REQUIRE(claim_infect(claim, step_in_team, &array, sizeof array) == CLAIM_OK);
    return arg;
}

static void *read_until_gone(void *array)
{
    int64_t value;
    while (claim_array_get(*(claim_array *)array, LENGTH - 1, 1, &value) == CLAIM_OK)
        REQUIRE(value == 0);
    return NULL;
}

static claim_constraint *random_constraint(uint64_t *seed)
{
    return claim_pe_quantity(1, 1 + (unsigned)random_below(seed, 6));
}

int main(int argc, char **argv)
{
    const long changes = argc > 1 ? strtol(argv[1], NULL, 10) : CHANGES;
    simulate_tiles(3, 2);
    uint64_t seed = 1;
    claim_constraint *want = random_constraint(&seed);
    REQUIRE(claim_invade(want, &claim) == CLAIM_OK);
    void *(*const jobs[])(void *) = {put_and_get, loop_and_sum, exchange_in_teams};
    pthread_t threads[3], reader;
    for (int i = 0; i < 3; i++)
        REQUIRE(pthread_create(&threads[i], NULL, jobs[i], NULL) == 0);
    claim_array last = make_array();
    REQUIRE(pthread_create(&reader, NULL, read_until_gone, &last) == 0);
    for (long change = 0; change < changes; change++) {
        claim_constraint_free(want);
        want = random_constraint(&seed);
        REQUIRE(claim_reinvade_with(claim, want, NULL, NULL) == CLAIM_OK);
        REQUIRE(claim_rebalance(claim) == CLAIM_OK);
    }
    claim_constraint_free(want);
    finished = true;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    REQUIRE(claim_retreat(claim) == CLAIM_OK);
    pthread_join(reader, NULL);
    return 0;
}
