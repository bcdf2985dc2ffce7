/* Holds: parts that any thread can take and release, and that outlive their array. */
#include "runtime/hosts.h"
#include "tests/dist/fixture.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

TestSuite(holds, .init = eight_tiles, .timeout = 30);

static claim_array numbered(claim_t claim, size_t size)
{
    return make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {size}});
}

static claim_hold hold_at(claim_array array, unsigned index, claim_part *part)
{
    claim_hold hold;
    OK(claim_array_hold(array, claim_nth_place(info_of(array).claim, index), part, &hold));
    return hold;
}

static bool is_mapped(const claim_part *part)
{
    char *page = (char *)part->data - (uintptr_t)part->data % (uintptr_t)sysconf(_SC_PAGESIZE);
    return msync(page, 1, MS_ASYNC) == 0;
}

Test(holds, a_held_part_is_the_arrays_own_memory, ONE_PROCESS("it holds the second place's part"))
{
    const claim_t claim = claim_of(2, 2);
    const claim_array array = numbered(claim, 100);
    claim_part part;
    claim_hold hold;
    OK(claim_view_hold(claim_view_slice(claim_view_of(array), 0, 40, 70), claim_nth_place(claim, 1),
                       &part, &hold));
    cr_assert(part.size == 20 && part.first[0] == 10 && *(int64_t *)part.data == 50);
    *(int64_t *)part.data = -1;
    int64_t value;
    OK(claim_array_get(array, 50, 1, &value));
    cr_expect_eq(value, -1);
    OK(claim_array_release(hold));
    OK(claim_retreat(claim));
}

Test(holds, only_held_parts_outlive_a_destroy_and_a_retreat, ONE_PROCESS("it looks at mappings"))
{
    const claim_t claim = claim_of(2, 2);
    const claim_array destroyed = numbered(claim, 1 << 16), kept = numbered(claim, 100);
    claim_part large, other, small;
    const claim_hold first = hold_at(destroyed, 0, &large), second = hold_at(destroyed, 0, &large);
    const claim_hold third = hold_at(kept, 1, &small);
    OK(claim_array_release(hold_at(destroyed, 1, &other)));
    OK(claim_array_destroy(destroyed));
    cr_expect(!is_mapped(&other));
    cr_expect(is_numbered(numbered(claim, 100)));
    OK(claim_retreat(claim));

    OK(claim_array_release(first));
    cr_expect_eq(((int64_t *)large.data)[large.size - 1], (1 << 15) - 1);
    cr_expect_eq(((int64_t *)small.data)[49], 99);
    OK(claim_array_release(second));
    cr_expect(!is_mapped(&large));
    OK(claim_array_release(third));
}

struct remote_hold {
    claim_array array;
    claim_hold hold;
};

static void hold_here(void *arg)
{
    struct remote_hold *remote = arg;
    claim_part part;
    REQUIRE(claim_array_hold(remote->array, claim_here(), &part, &remote->hold) == CLAIM_OK);
}

static void hold_at_last_place(void *remote)
{
    const claim_place last = claim_nth_place(claim_current(), claim_places(claim_current()) - 1);
    REQUIRE(claim_at(last, hold_here, *(void **)remote, sizeof(struct remote_hold)) == CLAIM_OK);
}

/* On ranks, the hold is taken in one process and released from another. */
Test(holds, a_hold_outlasts_its_activity_and_makes_moves_busy)
{
    simulate_tiles(3, 1);
    const claim_t claim = claim_of(2, 2);
    struct remote_hold remote = {numbered(claim, 90), {0}};
    const claim_array other = numbered(claim, 93);
    OK(claim_infect(claim, hold_at_last_place, &(void *){&remote}, sizeof(void *)));
    OK(claim_array_rebalance(remote.array));
    REFUSED(claim_reinvade_with(claim, shape_of(1, 1), NULL, NULL), CLAIM_BUSY, "held");
    resize(claim, 3, 3);
    REFUSED(claim_rebalance(claim), CLAIM_BUSY, "held");
    OK(claim_array_rebalance(other));
    cr_expect(info_of(remote.array).places == 2 && is_numbered(remote.array));

    OK(claim_array_release(remote.hold));
    REFUSED(claim_array_release(remote.hold), CLAIM_INVALID, "released");
    OK(claim_rebalance(claim));
    cr_expect(info_of(remote.array).places == 3 && is_numbered(remote.array));
    OK(claim_retreat(claim));
}

static void *release(void *hold)
{
    return claim_array_release(*(claim_hold *)hold) == CLAIM_OK ? hold : NULL;
}

Test(holds, of_two_threads_that_release_during_a_destroy_one_succeeds)
{
    const claim_t claim = claim_of(1, 1);
    for (int round = 0; round < 100; round++) {
        const claim_array array = numbered(claim, 100);
        claim_part part;
        claim_hold hold = hold_at(array, 0, &part);
        pthread_t threads[2];
        void *released[2];
        for (int i = 0; i < 2; i++)
            cr_assert_eq(pthread_create(&threads[i], NULL, release, &hold), 0);
        OK(claim_array_destroy(array));
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], &released[i]);
        cr_assert((released[0] == NULL) != (released[1] == NULL));
    }
    OK(claim_retreat(claim));
}

Test(holds, misuse_gets_a_status_and_a_sentence)
{
    simulate_tiles(3, 1);
    const claim_t claim = claim_of(2, 2), other = claim_of(1, 1);
    const claim_array array = numbered(claim, 100);
    const claim_place home = claim_nth_place(claim, 0);
    claim_part part;
    claim_hold hold;
    REFUSED(claim_array_hold(array, claim_nth_place(other, 0), &part, &hold), CLAIM_NO_SUCH_PLACE,
            "array's claim");
    if (host_count() > 1)
        REFUSED(claim_array_hold(array, claim_nth_place(claim, 1), &part, &hold), CLAIM_INVALID,
                "process");
    REFUSED(claim_array_hold(array, home, NULL, &hold), CLAIM_INVALID, "room");
    REFUSED(claim_array_release((claim_hold){0}), CLAIM_INVALID, "never taken");
    REFUSED(claim_array_release((claim_hold){array.id}), CLAIM_INVALID, "never taken");
    OK(claim_array_destroy(array));
    REFUSED(claim_array_hold(array, home, &part, &hold), CLAIM_INVALID, "destroyed");
    cr_expect(hold.id == 0 && part.data == NULL);
    OK(claim_retreat(other));
    OK(claim_retreat(claim));
}
