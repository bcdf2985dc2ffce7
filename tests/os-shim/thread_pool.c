#include "os-shim/thread_pool.h"
#include "os-shim/sleep.h"

#include <criterion/criterion.h>
#include <sys/prctl.h>

TestSuite(thread_pool, .timeout = 20);

static int futex_hash_slots(void)
{
    enum { FUTEX_HASH = 78, GET_SLOTS = 2 };
    return prctl(FUTEX_HASH, GET_SLOTS, 0UL, 0UL, 0UL);
}

Test(thread_pool, the_kernels_table_of_sleepers_grows_with_the_threads)
{
    enum { THREADS = 512 };
    for (int i = 0; i < THREADS; i++) {
        struct pool_thread *thread = NULL;
        cr_assert_eq(thread_pool_take(THREAD_WORKER, &thread), CLAIM_OK);
        if (futex_hash_slots() <= 0)
            cr_skip_test("this kernel has one table of sleepers for all processes");
    }
    /* The last thread to start asks for it. */
    for (int tries = 0; tries < 1000 && futex_hash_slots() < THREADS; tries++)
        sleep_for(SECONDS / 100);
    cr_assert_geq(futex_hash_slots(), THREADS);
}
