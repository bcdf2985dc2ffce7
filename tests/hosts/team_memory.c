/* Teams of which one host has no memory for what reaches it. */
#include "net/host.h"
#include "tests/runtime/fixture.h"

#include <criterion/criterion.h>

enum { HOSTS = 4, CLOSURE_BYTES = 100 << 10 };

/* That host refuses blocks of at least so many bytes, unless this is 0. */
static SHARED atomic_uint short_host, refused_bytes;

void *real_malloc(size_t size) __asm__("__real_malloc");
void *wrap_malloc(size_t size) __asm__("__wrap_malloc");

void *wrap_malloc(size_t size)
{
    const unsigned least = refused_bytes;
    return least > 0 && size >= least && host_self() == short_host ? NULL : real_malloc(size);
}

static void four_tiles(void)
{
    simulate_tiles(HOSTS, 1);
}

TestSuite(team_memory, .init = four_tiles, .timeout = 10);

static void count_members(void *unused)
{
    (void)unused;
    uint32_t count = 1;
    if (claim_all_reduce(&count, 1, CLAIM_U32, CLAIM_SUM) == CLAIM_OK)
        CHECK(count == claim_team_size());
}

static void start_teams(void *unused)
{
    (void)unused;
    static const char closure[CLOSURE_BYTES];
    /* Only the closure's copy, or everything. */
    static const unsigned sizes[] = {CLOSURE_BYTES, 1};
    for (unsigned host = 1; host < HOSTS; host++) {
        /* Once the hosts have a roster, they start without waiting for each other. */
        for (unsigned round = 0; round < 4; round++) {
            short_host = host;
            refused_bytes = sizes[round / 2];
            const claim_status status = claim_team(count_members, closure, sizeof closure);
            refused_bytes = 0;
            CHECK(status == CLAIM_NO_MEMORY && error_mentions("no memory"));
            if (round % 2 == 0)
                CHECK(claim_team(count_members, closure, sizeof closure) == CLAIM_OK);
        }
    }
    CHECK(claim_team(count_members, closure, sizeof closure) == CLAIM_OK);
}

Test(team_memory, a_host_without_memory_for_the_start_fails_the_team_and_the_next_works)
{
    cr_assert_eq(run_in("places(4)", start_teams, NULL), CLAIM_OK, "%s", claim_error());
}

Test(team_memory, so_does_one_in_the_chain_of_a_background_team)
{
    claim_t claim;
    cr_assert_eq(invade("places(4)", &claim), CLAIM_OK);
    cr_assert_eq(reinvade(claim, "cores(1,all) && background"), CLAIM_OK);
    cr_assert_eq(claim_places(claim), HOSTS);
    cr_assert_eq(claim_infect(claim, start_teams, NULL, 0), CLAIM_OK, "%s", claim_error());
}
