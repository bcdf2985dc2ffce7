/* The main thread calls pthread_exit(). The program must end once its other thread has, and the
 * activity that this has left running. */
#include "tests/interop/require.h"

#include <claims.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_bool has_worked;

static void work(void *unused)
{
    (void)unused;
    nap(300000);
    has_worked = true;
}

static void *start_work(void *unused)
{
    claim_constraint *want = claim_constraint_parse("cores(2)");
    claim_t claim;
    nap(150000);
    SUCCEEDS(claim_invade(want, &claim));
    claim_constraint_free(want);
    claim_infect_async(claim, work, NULL, 0);
    return unused;
}

static void require_work(void)
{
    REQUIRE(has_worked);
}

int main(void)
{
    pthread_t thread;
    REQUIRE(setenv("CLAIMS_TOPOLOGY", "node:1 core:2 pu:1", true) == 0);
    REQUIRE(setenv("CLAIMS_MANAGER", "private", true) == 0);
    REQUIRE(atexit(require_work) == 0 && pthread_create(&thread, NULL, start_work, NULL) == 0);
    pthread_detach(thread);
    pthread_exit(NULL);
}
