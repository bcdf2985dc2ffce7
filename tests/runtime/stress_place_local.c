/* Activities at two places get place-local storage while another thread creates and destroys it.
 * Each get gives a value or NULL, and each value that was made is finished exactly once. */
#include "tests/runtime/fixture.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 300 };

static _Atomic uint64_t current;
static atomic_uint made, finished;
static atomic_bool stop;

static claim_status init(void *value, void *arg)
{
    (void)value;
    (void)arg;
    if (++made % 2 == 0)
        usleep(100); /* so that the destroy comes in the middle */
    return CLAIM_OK;
}

static void finish(void *value, void *arg)
{
    (void)value;
    (void)arg;
    finished++;
}

static void keep_getting(void *arg)
{
    (void)arg;
    while (!stop) {
        for (int i = 0; i < 100; i++)
            CHECK(claim_local_get((claim_local){current}) != NULL || error_mentions("destroyed"));
        usleep(10);
    }
}

static void *create_and_destroy(void *claim)
{
    const claim_local_spec spec = {.size = 8, .init = init, .finish = finish};
    for (int round = 0; round < ROUNDS; round++) {
        claim_local local;
        if (claim_local_create(*(claim_t *)claim, &spec, &local) != CLAIM_OK)
            abort();
        const unsigned before = made;
        current = local.id;
        while (made == before)
            usleep(10);
        if (claim_local_destroy(local) != CLAIM_OK)
            abort();
    }
    stop = true;
    return NULL;
}

static void get_in_team(void *arg)
{
    CHECK(claim_team(keep_getting, arg, 0) == CLAIM_OK);
}

int main(void)
{
    simulate_tiles(2, 2);
    claim_t claim;
    pthread_t thread;
    if (invade("cores(4)", &claim) != CLAIM_OK ||
        pthread_create(&thread, NULL, create_and_destroy, &claim) != 0)
        abort();
    const claim_status status = claim_infect(claim, get_in_team, NULL, 0);
    pthread_join(thread, NULL);
    printf("%s; %u values made, %u finished\n", claim_status_name(status), made, finished);
    return status != CLAIM_OK || made < ROUNDS || made != finished ||
           claim_retreat(claim) != CLAIM_OK;
}
