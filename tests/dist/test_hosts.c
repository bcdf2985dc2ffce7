/* What matters most when places are processes of their own. It holds in one process too. */
#include "base/handle.h"
#include "runtime/hosts.h"
#include "tests/dist/fixture.h"

#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

TestSuite(hosts, .init = eight_tiles, .timeout = 120);

enum { MOST_RANKS = 8 };

static claim_status count_descriptors(void *count)
{
    DIR *listing = opendir("/proc/self/fd");
    if (listing == NULL)
        return CLAIM_SYSTEM;
    while (readdir(listing) != NULL)
        ++*(unsigned *)count;
    closedir(listing);
    return CLAIM_OK;
}

struct footprint {
    double mib, threads;
    unsigned descriptors;
};

static struct footprint footprint_of(unsigned host)
{
    struct footprint footprint = {status_of(host, "RssAnon"), status_of(host, "Threads"), 0};
    OK(host_call(host, count_descriptors, &footprint.descriptors, sizeof footprint.descriptors));
    return footprint;
}

Test(hosts, a_thousand_rounds_leave_the_data_whole_and_the_processes_as_they_were)
{
    simulate_tiles(3, 1);
    const claim_t claim = claim_of(1, 1);
    const claim_array array = make_numbered(
        claim, (claim_array_spec){.dims = 2, .shape = {100, 100}, .halo = {1}, .follow = true});
    struct footprint settled[MOST_RANKS] = {0};
    for (unsigned round = 0; round < 1000; round++) {
        resize(claim, 2 + round % 2, 2 + round % 2);
        resize(claim, 1, 1);
        for (unsigned host = 0; round == 100 && host < host_count(); host++)
            settled[host] = footprint_of(host);
    }
    cr_expect(is_numbered(array) && info_of(array).traffic.moves == 2000);
    for (unsigned host = 0; host < host_count(); host++) {
        const struct footprint now = footprint_of(host);
        cr_expect_leq(now.descriptors, settled[host].descriptors);
        cr_expect_leq(now.threads, settled[host].threads + 4, "host %u", host);
        cr_expect(KEEPS_FREED_MEMORY || now.mib < settled[host].mib + 2, "host %u", host);
    }
    OK(claim_retreat(claim));
}

/* Another process needs its half once, and none of it after it has left. */
Test(hosts, a_place_needs_the_union_of_its_old_and_new_rows)
{
    const claim_t claim = claim_of(1, 1);
    const claim_array array =
        make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {8 << 20}});
    resize(claim, 5, 5);
    double before[MOST_RANKS] = {0}, gained[MOST_RANKS] = {0};
    for (unsigned host = 0; host < host_count(); host++)
        before[host] = status_of(host, "VmRSS");
    OK(claim_array_rebalance(array));
    for (unsigned index = 1; index < 5; index++) {
        const unsigned host = handle_host(claim_nth_place(claim, index).id);
        if (host != handle_host(claim_nth_place(claim, 0).id))
            gained[host] += 64.0 / 5;
    }
    resize(claim, 1, 1);
    for (unsigned host = 0; host < host_count() && !KEEPS_FREED_MEMORY; host++) {
        cr_expect_lt(status_of(host, "VmHWM"), before[host] + gained[host] + 16, "host %u", host);
        cr_expect_lt(status_of(host, "VmRSS"), before[host] + 8, "host %u", host);
    }
    cr_expect(is_numbered(array));
    OK(claim_retreat(claim));
}

/* 0 bytes lift the limit. */
static claim_status limit_memory(void *bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = *(rlim_t *)bytes != 0 ? *(rlim_t *)bytes : limit.rlim_max;
    return setrlimit(RLIMIT_DATA, &limit) == 0 ? CLAIM_OK : CLAIM_SYSTEM;
}

/* With a real limit, on the host that is to receive. */
Test(hosts, a_host_that_runs_out_of_memory_leaves_the_array_whole)
{
    simulate_tiles(2, 1);
    const claim_t claim = claim_of(1, 1);
    const claim_array array =
        make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {4 << 20}});
    resize(claim, 2, 2);
    const unsigned host = handle_host(claim_nth_place(claim, 1).id);
    rlim_t bytes = (rlim_t)(status_of(host, "VmData") + 12) << 20;
    OK(host_call(host, limit_memory, &bytes, sizeof bytes));
    const claim_status status = claim_array_rebalance(array);
    OK(host_call(host, limit_memory, &(rlim_t){0}, sizeof bytes));
    REFUSED(status, CLAIM_NO_MEMORY, "no memory");
    cr_expect(info_of(array).places == 1 && is_numbered(array));
    OK(claim_array_rebalance(array));
    cr_expect(info_of(array).places == 2 && is_numbered(array));
    OK(claim_retreat(claim));
}

/* From a place that has just arrived, and has none of the array. */
static void use_without_a_part(void *arg)
{
    const claim_array array = *(claim_array *)arg;
    claim_array_info info;
    claim_array twin;
    claim_part part;
    int64_t sum;
    REQUIRE(claim_array_inspect(array, &info) == CLAIM_OK);
    REQUIRE(claim_array_create(info.claim, &info.spec, &twin) == CLAIM_OK);
    REQUIRE(claim_array_copy(twin, array) == CLAIM_OK);
    REQUIRE(claim_array_open(twin, &part) == CLAIM_OK && part.size == 0);
    REQUIRE(claim_array_rebalance(array) == CLAIM_BUSY);
    REQUIRE(claim_array_close(twin) == CLAIM_OK);
    REQUIRE(claim_array_rebalance(array) == CLAIM_OK);
    REQUIRE(claim_array_open(twin, &part) == CLAIM_OK);
    REQUIRE(claim_reinvade_with(info.claim, shape_of(2, 2), NULL, NULL) == CLAIM_BUSY);
    REQUIRE(claim_array_close(twin) == CLAIM_OK);
    REQUIRE(claim_array_reduce(twin, CLAIM_SUM, &sum) == CLAIM_OK && sum == 4950);
    REQUIRE(claim_array_destroy(twin) == CLAIM_OK);
    REQUIRE(claim_array_get(twin, 0, 1, &sum) == CLAIM_INVALID);
}

static void go_to_the_last_place(void *array)
{
    const claim_place last = claim_nth_place(claim_current(), claim_places(claim_current()) - 1);
    claim_at_async(last, use_without_a_part, array, sizeof(claim_array));
}

Test(hosts, every_call_works_from_any_place)
{
    const claim_t claim = claim_of(1, 1);
    claim_array array = make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {100}});
    resize(claim, 8, 8);
    OK(claim_infect(claim, go_to_the_last_place, &array, sizeof array));
    cr_expect(info_of(array).places == 8 && is_numbered(array));
    OK(claim_retreat(claim));
}

/* Processes of one machine share such a copy in pieces, from both ends. */
Test(hosts, large_ranges_of_odd_sizes_arrive_whole_and_touch_nothing_else)
{
    enum { SIZE = 20 << 20 };
    static unsigned char model[SIZE], got[SIZE];
    simulate_tiles(2, 1);
    const claim_t claim = claim_of(2, 2);
    const claim_array array = make_array(claim, (claim_array_spec){CLAIM_U8, 1, .shape = {SIZE}});
    uint64_t seed = 1;
    for (size_t count = 530001; count < SIZE / 2; count = count * 5 / 2) {
        const size_t first = SIZE / 2 + 1 + random_below(&seed, SIZE / 2 - count - 1);
        for (size_t i = 0; i < count; i += 61)
            model[first + i] = (unsigned char)random_next(&seed);
        model[first + count - 1] = 1;
        OK(claim_array_put(array, first, count, &model[first]));
        OK(claim_array_get(array, first - 1, count + 2, &got[3]));
        cr_expect(memcmp(&got[3], &model[first - 1], count + 2) == 0 &&
                      got[2] + got[count + 5] == 0,
                  "%zu bytes", count);
    }
    OK(claim_retreat(claim));
}

static void ignore(const claim_part *parts, void *arg)
{
    (void)parts;
    (void)arg;
}

Test(hosts, a_loop_takes_a_pointer_only_within_one_process)
{
    const claim_t claim = claim_of(8, 8);
    claim_array array = make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {100}});
    cr_expect_eq(claim_array_for(1, &array, ignore, &array, 0),
                 host_count() > 1 ? CLAIM_INVALID : CLAIM_OK);
    OK(claim_retreat(claim));
}

/* In one process only the marked pages are ever touched. */
Test(hosts, more_than_two_to_the_32_elements_and_a_move_above_2_gib)
{
    const size_t size = ((size_t)9 << 29) + 12345;
    const size_t marks[] = {0, INT32_MAX, size / 2 - 1, size / 2 + 1, (size_t)1 << 32, size - 1};
    simulate_tiles(2, 1);
    const claim_t claim = claim_of(1, 1);
    claim_array array;
    const claim_array_spec spec = {.type = CLAIM_U8, .dims = 1, .shape = {size}};
    if ((size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) < size * 3 / 2)
        cr_skip_test("this machine has less than 7 GiB");
    OK(claim_array_create(claim, &spec, &array));
    for (size_t i = 0; i < 6; i++)
        OK(claim_array_put(array, marks[i], 1, &(uint8_t){(uint8_t)(i + 1)}));
    resize(claim, 2, 2);
    OK(claim_array_rebalance(array));
    cr_expect_eq(info_of(array).traffic.moved, size / 2);
    for (size_t i = 0; i < 6; i++) {
        uint8_t mark;
        OK(claim_array_get(array, marks[i], 1, &mark));
        cr_expect_eq(mark, i + 1);
        cr_expect_eq(claim_array_owner(array, marks[i]).id, claim_nth_place(claim, i > 2).id);
    }
    uint8_t sum;
    OK(claim_view_reduce(claim_view_slice(claim_view_of(array), 0, marks[4] - 99, marks[4] + 99),
                         CLAIM_SUM, &sum));
    cr_expect_eq(sum, 5);
    OK(claim_retreat(claim));
}
