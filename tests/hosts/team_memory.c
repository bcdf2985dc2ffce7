/* Teams of which some hosts have no memory for what reaches it. */
#include "base/error.h"
#include "net/host.h"
#include "tests/runtime/fixture.h"

#include <criterion/criterion.h>
#include <unistd.h>

enum { HOSTS = 4, CLOSURE_BYTES = 100 << 10 };

/* Each host refuses blocks of at least so many bytes, unless that is 0. */
static SHARED atomic_uint refused_bytes[HOSTS];
static SHARED atomic_uint refusals[HOSTS];

static void refuse(unsigned host_mask, unsigned bytes)
{
    for (unsigned host = 0; host < HOSTS; host++)
        if (host_mask >> host & 1)
            refused_bytes[host] = bytes;
}

static bool refuses(size_t size)
{
    const unsigned least = refused_bytes[host_self()];
    if (least == 0 || size < least)
        return false;
    refusals[host_self()]++;
    return true;
}

void *real_malloc(size_t size) __asm__("__real_malloc");
void *wrap_malloc(size_t size) __asm__("__wrap_malloc");

void *wrap_malloc(size_t size)
{
    return refuses(size) ? NULL : real_malloc(size);
}

void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *wrap_calloc(size_t count, size_t size) __asm__("__wrap_calloc");

void *wrap_calloc(size_t count, size_t size)
{
    return refuses(count * size) ? NULL : real_calloc(count, size);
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
    /* Every set of hosts but those with the first. */
    for (unsigned hosts = 2; hosts < 1U << HOSTS; hosts += 2) {
        /* Once the hosts have a roster, they start without waiting for each other. */
        for (unsigned round = 0; round < 4; round++) {
            refuse(hosts, sizes[round / 2]);
            const claim_status status = claim_team(count_members, closure, sizeof closure);
            refuse(hosts, 0);
            CHECK(status == CLAIM_NO_MEMORY && error_mentions("no memory"));
            if (round % 2 == 0)
                CHECK(claim_team(count_members, closure, sizeof closure) == CLAIM_OK);
        }
    }
    CHECK(claim_team(count_members, closure, sizeof closure) == CLAIM_OK);
}

Test(team_memory, hosts_without_memory_for_the_start_fail_the_team_and_the_next_works)
{
    cr_assert_eq(run_in("places(4)", start_teams, NULL), CLAIM_OK, "%s", claim_error());
}

Test(team_memory, so_do_those_in_the_chain_of_a_background_team)
{
    claim_t claim;
    cr_assert_eq(invade("places(4)", &claim), CLAIM_OK);
    cr_assert_eq(reinvade(claim, "cores(1,all) && background"), CLAIM_OK);
    cr_assert_eq(claim_places(claim), HOSTS);
    cr_assert_eq(claim_infect(claim, start_teams, NULL, 0), CLAIM_OK, "%s", claim_error());
}

static SHARED atomic_uint is_short;

/* Keeps its host's only core, so that the news of a failure comes before the team's start runs.
 * By then all hosts have memory again. */
static void be_short_for_a_while(void *unused)
{
    (void)unused;
    refused_bytes[host_self()] = ERROR_CAPACITY;
    is_short = 1;
    spin_until(&refusals[1], 1);
    spin_until(&refusals[3], 1);
    usleep(100000);
    refuse(~0U, 0);
}

/* Host 2 first writes to host 3 and waits for host 1, and neither of those starts. */
static void start_beside_a_late_host(void *unused)
{
    (void)unused;
    claim_at_async(claim_nth_place(claim_current(), 2), be_short_for_a_while, NULL, 0);
    spin_until(&is_short, 1);
    refused_bytes[1] = refused_bytes[3] = 1;
    CHECK(claim_team(count_members, NULL, 0) == CLAIM_NO_MEMORY);
}

Test(team_memory, a_host_without_memory_for_the_news_of_a_failure_still_fails_when_it_starts)
{
    cr_assert_eq(run_in("places(4)", start_beside_a_late_host, NULL), CLAIM_OK, "%s",
                 claim_error());
}
