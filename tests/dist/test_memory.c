/* Arrays when memory is short, large or awkward. The program is linked so that the library's
 * allocations and memory system calls go through the wrappers here. */
#include "dist/storage/resend.h"
#include "os-shim/pages.h"
#include "tests/dist/fixture.h"

#include <errno.h>
#include <numaif.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

TestSuite(memory, .init = eight_tiles, .timeout = 120);

/* This thread's allocation with this number, counted from 1, fails. */
static thread_local unsigned failing_allocation;
static atomic_uint refused_mbinds;
static bool refuses_mbind, refuses_mremap;
static size_t largest_mmap = SIZE_MAX;

static bool must_fail(void)
{
    if (failing_allocation == 0 || --failing_allocation > 0)
        return false;
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names
#define WRAP(type, name, parameters, arguments, fails, failure)                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return (fails) ? (failure) : __real_##name arguments;                                      \
    }

WRAP(void *, malloc, (size_t size), (size), must_fail(), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), must_fail(), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), must_fail(), NULL)
WRAP(void *, aligned_alloc, (size_t unit, size_t size), (unit, size), must_fail(), NULL)
WRAP(int, mprotect, (void *at, size_t size, int access), (at, size, access), must_fail(), -1)
WRAP(void *, mmap64, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset), size > largest_mmap || must_fail(), MAP_FAILED)
WRAP(long, syscall, (long number, long a, long b, long c, long d, long e, long f),
     (number, a, b, c, d, e, f), number == SYS_mbind && refuses_mbind && ++refused_mbinds,
     (errno = EPERM, -1))

void *__real_mremap(void *from, size_t size, size_t new_size, int flags, ...);

/* Fails in the worst way: after it has unmapped the target. `to` counts only with MREMAP_FIXED. */
void *__wrap_mremap(void *from, size_t size, size_t new_size, int flags, void *to)
{
    if ((flags & MREMAP_FIXED) == 0)
        return __real_mremap(from, size, new_size, flags);
    if (!refuses_mremap)
        return __real_mremap(from, size, new_size, flags, to);
    munmap(to, new_size);
    errno = ENOMEM;
    return MAP_FAILED;
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

struct setup {
    claim_t claim;
    claim_array rows, tiles, spare;
};

static struct setup make_setup(void)
{
    struct setup setup = {.claim = claim_of(3, 3)};
    claim_array_spec spec = {.dims = 2, .shape = {100, 90}, .halo = {1, 1}};
    setup.rows = make_numbered(setup.claim, spec);
    spec = (claim_array_spec){.dims = 2, .shape = {100, 90}, .split = {CLAIM_CYCLIC, CLAIM_BLOCK}};
    setup.tiles = make_numbered(setup.claim, spec);
    setup.spare = make_numbered(setup.claim, spec);
    return setup;
}

/* Run `attempt` with its first allocation failing, then its second, until none is left to fail. */
static void fail_in_turn(claim_status (*attempt)(const struct setup *setup, unsigned turn),
                         unsigned least_refusals)
{
    const struct setup setup = make_setup();
    unsigned refusals = 0;
    for (unsigned turn = 1;; turn++) {
        const claim_status status = attempt(&setup, turn);
        const bool reached = failing_allocation == 0;
        failing_allocation = 0;
        cr_assert(status == CLAIM_OK || (reached && status == CLAIM_NO_MEMORY), "turn %u: %s", turn,
                  claim_error());
        cr_assert(is_numbered(setup.rows) && is_numbered(setup.tiles), "turn %u", turn);
        refusals += status != CLAIM_OK;
        if (!reached)
            break;
    }
    cr_expect_geq(refusals, least_refusals);
    OK(claim_retreat(setup.claim));
}

static claim_status create_and_destroy(const struct setup *setup, unsigned turn)
{
    const claim_array_spec spec = {CLAIM_F64, 2, {300, 300}, .halo = {1, 1}};
    claim_array array;
    failing_allocation = turn;
    const claim_status status = claim_array_create(setup->claim, &spec, &array);
    return status == CLAIM_OK ? claim_array_destroy(array) : status;
}

static claim_status grow(const struct setup *setup, unsigned turn)
{
    resize(setup->claim, 3, 3);
    OK(claim_rebalance(setup->claim));
    resize(setup->claim, 4, 4);
    failing_allocation = turn;
    const claim_status status = claim_rebalance(setup->claim);
    const unsigned places = status == CLAIM_OK ? 4 : 3;
    cr_assert(info_of(setup->rows).places == places && info_of(setup->tiles).places == places);
    return status;
}

static claim_status shrink(const struct setup *setup, unsigned turn)
{
    resize(setup->claim, 4, 4);
    OK(claim_rebalance(setup->claim));
    const claim_constraint *want = shape_of(3, 3);
    failing_allocation = turn;
    const claim_status status = claim_reinvade_with(setup->claim, want, NULL, NULL);
    const unsigned places = status == CLAIM_OK ? 3 : 4;
    cr_assert(claim_places(setup->claim) == places && info_of(setup->rows).places == places);
    return status;
}

static void do_nothing(const claim_part *parts, void *arg)
{
    (void)parts;
    (void)arg;
}

static claim_status compute(const struct setup *setup, unsigned turn)
{
    const claim_view all = claim_view_of(setup->spare);
    int64_t sum = 0;
    failing_allocation = turn;
    claim_status status =
        claim_view_copy(claim_view_slice(all, 0, 0, 99), claim_view_slice(all, 0, 1, 100));
    if (status == CLAIM_OK)
        status = claim_array_for(1, &setup->rows, do_nothing, NULL, 0);
    if (status == CLAIM_OK)
        status = claim_array_reduce(setup->rows, CLAIM_SUM, &sum);
    cr_assert(status != CLAIM_OK || sum == 9000 * 8999 / 2);
    return status;
}

Test(memory, each_allocation_of_a_creation_fails_in_turn)
{
    fail_in_turn(create_and_destroy, 8);
}

Test(memory, each_allocation_of_a_rebalance_fails_in_turn)
{
    fail_in_turn(grow, 20);
}

Test(memory, each_allocation_of_a_removal_fails_in_turn)
{
    fail_in_turn(shrink, 20);
}

Test(memory, each_allocation_of_a_copy_loop_or_sum_fails_in_turn)
{
    fail_in_turn(compute, 5);
}

Test(memory, a_message_that_must_arrive_is_resent_only_for_lack_of_memory)
{
    int64_t since_ns = 0;
    cr_expect(must_resend(CLAIM_NO_MEMORY, &since_ns) && must_resend(CLAIM_NO_MEMORY, &since_ns));
    cr_expect(!must_resend(CLAIM_OK, &since_ns) && !must_resend(CLAIM_INVALID, &since_ns));
}

Test(memory, resending_sleeps_and_ends_the_process_if_memory_never_comes)
{
    int errors[2];
    cr_assert_eq(pipe(errors), 0);
    const pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(errors[1], STDERR_FILENO);
        for (int64_t since_ns = 0; must_resend(CLAIM_NO_MEMORY, &since_ns);)
            continue;
        _exit(0);
    }
    close(errors[1]);
    int status;
    struct rusage usage;
    char said[256] = "";
    cr_assert_eq(wait4(child, &status, 0, &usage), child);
    cr_expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    cr_expect_gt(usage.ru_nvcsw, 10);
    cr_expect(read(errors[0], said, sizeof said - 1) > 0 && strstr(said, "cannot finish a move"));
    close(errors[0]);
}

static claim_array numbered_mib(claim_t claim, size_t mib)
{
    return make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {mib << 17}, .halo = {1}});
}

static void spread_and_gather(claim_t claim, claim_array array, unsigned places)
{
    resize(claim, places, places);
    OK(claim_array_rebalance(array));
    resize(claim, 1, 1);
}

Test(memory, a_move_in_one_process_needs_almost_no_more)
{
    const claim_t claim = claim_of(1, 1);
    const claim_array array = numbered_mib(claim, 96);
    for (int refused = 0; refused < 2; refused++) {
        const double before = status_of(0, "VmRSS");
        const uint64_t remapped = info_of(array).traffic.remapped;
        refuses_mremap = refused;
        spread_and_gather(claim, array, 2);
        cr_expect_lt(status_of(0, "VmHWM"), before + 16);
        cr_expect_eq(info_of(array).traffic.remapped == remapped, refused);
    }
    cr_expect(is_numbered(array));
    OK(claim_retreat(claim));
}

static unsigned count_mappings(void)
{
    FILE *file = fopen("/proc/self/maps", "r");
    unsigned lines = 0;
    for (int c; (c = fgetc(file)) != EOF;)
        lines += c == '\n';
    (void)fclose(file);
    return lines;
}

Test(memory, many_moves_leave_mappings_flat)
{
    const claim_t claim = claim_of(1, 1);
    const claim_array array = numbered_mib(claim, 24);
    unsigned settled = 0;
    for (unsigned round = 0; round < 40; round++) {
        spread_and_gather(claim, array, 2 + round % 4);
        settled = round == 11 ? count_mappings() : settled;
    }
    cr_expect_leq(count_mappings(), settled + 12);
    cr_expect(is_numbered(array));
    OK(claim_retreat(claim));
}

Test(memory, parts_take_only_their_own_addresses_where_those_are_short)
{
    const claim_t claim = claim_of(4, 4);
    largest_mmap = 15 << 20;
    const claim_array array = numbered_mib(claim, 16);
    resize(claim, 3, 3);
    cr_expect(is_numbered(array) && info_of(array).traffic.remapped == 0);
    OK(claim_retreat(claim));
}

/* It needs the real machine, since a simulated one never asks. */
Test(memory, arrays_work_where_placement_is_refused)
{
    unsetenv("CLAIMS_TOPOLOGY");
    const claim_t claim = claim_of(1, 1);
    refuses_mbind = true;
    cr_expect(is_numbered(numbered_mib(claim, 4)));
    cr_expect_gt(refused_mbinds, 0);
    OK(claim_retreat(claim));
}

Test(memory, pages_of_several_mappings_move_and_migrate)
{
    unsetenv("CLAIMS_TOPOLOGY");
    const size_t size = (size_t)5 * PAGES_HUGE;
    char *from = pages_reserve(size), *to = pages_reserve(size);
    OK(pages_back(from, size, 0));
    OK(pages_back(to, size, 0));
    /* Other flags make other mappings: one seam between huge pages, and two inside one. */
    madvise(from, PAGES_HUGE, MADV_DONTDUMP);
    madvise(from + (size_t)3 * PAGES_HUGE + pages_size(), pages_size(), MADV_DONTDUMP);
    for (size_t i = 0; i < size; i += 4096)
        from[i] = (char)(i / 4096 % 101);
    cr_expect_eq(pages_move(to, from, size), size - PAGES_HUGE);
    pages_migrate(to, size, 0);
    for (size_t i = 0; i < size; i += 4096)
        if (to[i] != (char)(i / 4096 % 101))
            cr_assert_fail("byte %zu", i);
    memset(from, 0, size);
    pages_unreserve(from, size);
    pages_unreserve(to, size);
}

static void expect_pages_here(const claim_part *piece, void *arg)
{
    (void)arg;
    claim_place_info here;
    REQUIRE(claim_place_inspect(claim_here(), &here) == CLAIM_OK);
    int node = -1;
    REQUIRE(get_mempolicy(&node, NULL, 0, piece->data, MPOL_F_NODE | MPOL_F_ADDR) == 0);
    REQUIRE(node == (int)here.numa_node);
}

Test(memory, remapped_pages_migrate_to_the_node_of_their_place)
{
    unsetenv("CLAIMS_TOPOLOGY");
    const claim_t claim = claim_of(1, 1);
    const claim_array array = numbered_mib(claim, 16);
    if (claim_reinvade(claim, shape_of(2, 2)) != CLAIM_OK || get_mempolicy(NULL, NULL, 0, NULL, 0))
        cr_skip_test("this machine has one NUMA node, or does not tell where pages are");
    OK(claim_array_rebalance(array));
    cr_expect_gt(info_of(array).traffic.remapped, 0);
    for (size_t first = 0; first < info_of(array).size; first += 100000) {
        const claim_view element = claim_view_slice(claim_view_of(array), 0, first, first + 1);
        OK(claim_view_for(1, &element, expect_pages_here, NULL, 0));
    }
    OK(claim_retreat(claim));
}
