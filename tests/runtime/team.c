#include "tests/runtime/expect.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

TestSuite(team, .init = four_tiles_of_two, .timeout = 20);

static void start_team(void *member)
{
    const claim_status status = claim_team(*(claim_fn **)member, NULL, 0);
    claim_fail(status, claim_error());
}

static claim_status team_in(const char *text, claim_fn *member)
{
    return run_in(text, start_team, &member);
}

static void on_every_size(claim_fn *member)
{
    for (unsigned cores = 1; cores <= 8; cores++) {
        char text[20];
        (void)snprintf(text, sizeof text, "cores(%u)", cores);
        OK(team_in(text, member));
    }
}

static void barrier(void *arg)
{
    (void)arg;
    claim_barrier();
}

static void check_ranks(void *arg)
{
    (void)arg;
    const claim_t claim = claim_current();
    claim_place_info here;
    CHECK(claim_place_inspect(claim_here(), &here) == CLAIM_OK);
    CHECK(claim_team_size() == claim_cores(claim) && claim_team_place_size() == here.cores);
    unsigned before = 0;
    for (unsigned i = 0; i < here.index; i++) {
        claim_place_info earlier;
        CHECK(claim_place_inspect(claim_nth_place(claim, i), &earlier) == CLAIM_OK);
        before += earlier.cores;
    }
    CHECK(claim_team_rank() == before + claim_team_place_rank());
    uint64_t ranks = UINT64_C(1) << claim_team_rank();
    CHECK(claim_all_reduce(&ranks, 1, CLAIM_U64, CLAIM_SUM) == CLAIM_OK);
    CHECK(ranks == (UINT64_C(1) << claim_team_size()) - 1);
}

Test(team, ranks_follow_the_order_of_places)
{
    on_every_size(check_ranks);
}

static void start_from_last_place(void *member)
{
    CHECK(claim_at(claim_nth_place(claim_current(), 3), start_team, member, sizeof(claim_fn *)) ==
          CLAIM_OK);
}

Test(team, can_start_at_any_place)
{
    OK(run_in("cores(7)", start_from_last_place, &(claim_fn *){check_ranks}));
}

static void start_from_each_place(void *member)
{
    for (unsigned i = 0; i < 8; i++)
        CHECK(claim_at(claim_nth_place(claim_current(), i / 2), start_team, member,
                       sizeof(claim_fn *)) == CLAIM_OK);
}

Test(team, of_a_background_claim_can_start_at_any_place)
{
    OK(run_in("cores(7) && background", start_from_each_place, &(claim_fn *){check_ranks}));
}

static void grow_between_teams(void *member)
{
    for (unsigned cores = 4; cores <= 8; cores++) {
        char text[32];
        (void)snprintf(text, sizeof text, "places(4) && cores(%u)", cores);
        CHECK(reinvade(claim_current(), text) == CLAIM_OK && claim_cores(claim_current()) == cores);
        start_team(member);
        start_team(member);
    }
}

Test(team, has_the_cores_that_have_come_since_the_last)
{
    OK(run_in("places(4) && cores(4)", grow_between_teams, &(claim_fn *){check_ranks}));
}

static void keep_in_step(void *arg)
{
    (void)arg;
    static SHARED unsigned steps[8];
    for (unsigned step = 1; step <= 50; step++) {
        steps[claim_team_rank()] = step;
        claim_barrier();
        for (unsigned rank = 0; rank < claim_team_size(); rank++)
            CHECK(steps[rank] == step);
        claim_barrier();
    }
}

Test(team, nobody_passes_a_barrier_early)
{
    on_every_size(keep_in_step);
}

static void reduce_many_ways(void *arg)
{
    (void)arg;
    const int rank = (int)claim_team_rank();
    const int size = (int)claim_team_size();
    int32_t many[1001];
    for (int i = 0; i < 1001; i++)
        many[i] = i * (rank + 1);
    CHECK(claim_all_reduce(many, 1001, CLAIM_I32, CLAIM_SUM) == CLAIM_OK);
    for (int i = 0; i < 1001; i++)
        CHECK(many[i] == i * size * (size + 1) / 2);

    int8_t few[2] = {(int8_t)-rank, (int8_t)rank};
    CHECK(claim_all_reduce(few, 2, CLAIM_I8, CLAIM_MIN) == CLAIM_OK);
    CHECK(few[0] == 1 - size && few[1] == 0);
    double peaks[2] = {rank, rank == size / 2 ? NAN : 1};
    CHECK(claim_all_reduce(peaks, 2, CLAIM_F64, CLAIM_MAX) == CLAIM_OK);
    CHECK(peaks[0] == size - 1 && isnan(peaks[1]));
    CHECK(claim_all_reduce(NULL, 0, CLAIM_F32, CLAIM_SUM) == CLAIM_OK);
}

Test(team, all_reduce_gives_everyone_the_result)
{
    on_every_size(reduce_many_ways);
}

static void call_a_place_in_a_barrier(void *arg)
{
    if (claim_team_rank() == 0)
        CHECK(claim_at(claim_nth_place(claim_current(), 3), do_nothing, arg, 0) == CLAIM_OK);
    claim_barrier();
}

Test(team, a_core_in_a_barrier_serves_other_activities)
{
    OK(team_in("cores(8)", call_a_place_in_a_barrier));
}

static void start_ten_teams(void *member)
{
    for (int i = 0; i < 10; i++)
        claim_async(start_team, member, 0);
}

Test(team, teams_of_one_claim_take_turns)
{
    OK(run_in("cores(4)", start_ten_teams, &(claim_fn *){keep_in_step}));
}

static void start_teams_without_threads(void *member)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    const struct rlimit tight = {mapped_bytes() + (4 << 20), limit.rlim_max};
    CHECK(setrlimit(RLIMIT_AS, &tight) == 0); /* no room for another thread's stack */
    claim_scope scope;
    claim_finish_begin(&scope);
    start_ten_teams(member);
    CHECK(claim_finish_end(&scope) == CLAIM_OK);
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

Test(team, teams_take_turns_when_no_thread_can_be_started, ONE_PROCESS("it limits its own memory"))
{
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("AddressSanitizer needs its address space");
#endif
    OK(run_in("cores(2) && places(1)", start_teams_without_threads, &(claim_fn *){barrier}));
}

static void scribble(void *arg)
{
    char *text = arg;
    CHECK(text[0] == 'a');
    text[0] = 'b';
    claim_barrier();
}

static void start_scribblers(void *arg)
{
    (void)arg;
    const char text[1000] = "a";
    CHECK(claim_team(scribble, text, 1) == CLAIM_OK);
    CHECK(claim_team(scribble, text, sizeof text) == CLAIM_OK);
}

enum { QUEUED_TEAMS = 200 };

static void run_empty_team(void *arg)
{
    CHECK(claim_team(do_nothing, arg, 0) == CLAIM_OK);
}

static long sleeps_so_far(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static atomic_uint queued;

static void queue_team(void *arg)
{
    count_one(&queued);
    run_empty_team(arg);
}

static void hold_turn_until_all_queue(void *sleeps)
{
    if (claim_team_rank() != 0)
        return;
    count_one(&queued);
    claim_block_begin();
    spin_until(&queued, QUEUED_TEAMS + 1);
    claim_block_end();
    *(long *)sleeps = sleeps_so_far();
}

static void queue_all(void *arg)
{
    claim_block_begin();
    spin_until(&queued, 1);
    claim_block_end();
    for (int i = 0; i < QUEUED_TEAMS; i++)
        claim_async(queue_team, arg, 0);
}

static void queue_behind_a_team(void *sleeps)
{
    claim_async(queue_all, NULL, 0);
    CHECK(claim_team(hold_turn_until_all_queue, sleeps, 0) == CLAIM_OK);
}

/* Waking every waiter at each turn would take QUEUED_TEAMS / 2 sleeps for each team. */
Test(team, the_end_of_a_team_wakes_only_the_next_in_line, ONE_PROCESS("it counts its own sleeps"))
{
    long before = 0;
    OK(run_in("cores(1)", queue_behind_a_team, &before));
    cr_expect_lt((sleeps_so_far() - before) / QUEUED_TEAMS, 15);
}

Test(team, each_member_has_its_own_copy)
{
    OK(run_in("cores(3)", start_scribblers, NULL));
}

static void spawn_a_barrier(void *arg)
{
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_barrier();
    claim_async(barrier, arg, 0);
    CHECK(claim_finish_end(&scope) == CLAIM_INVALID && error_mentions("no member"));
    CHECK(claim_team(do_nothing, NULL, 0) == CLAIM_INVALID && error_mentions("inside a team"));
    CHECK(reinvade(claim_current(), "cores(1)") == CLAIM_INVALID);
}

Test(team, nesting_is_refused)
{
    OK(team_in("cores(3)", spawn_a_barrier));
    EXPECT_STATUS(run_in("cores(1)", barrier, NULL), CLAIM_INVALID);
}

static SHARED unsigned odd_one_out;

static void skip_the_barrier(void *arg)
{
    if (claim_team_rank() != odd_one_out)
        barrier(arg);
}

static void reduce_instead(void *arg)
{
    if (claim_team_rank() != odd_one_out)
        barrier(arg);
    else
        CHECK(claim_all_reduce(&(double){1}, 1, CLAIM_F64, CLAIM_SUM) == CLAIM_INVALID);
}

static void give_up_instead(void *arg)
{
    if (claim_team_rank() != odd_one_out)
        barrier(arg);
    else
        claim_fail(CLAIM_FAILED, "the cause");
}

static void disagree_then_agree(void *arg)
{
    for (odd_one_out = 0; odd_one_out < 7; odd_one_out++) {
        CHECK(claim_team(skip_the_barrier, arg, 0) == CLAIM_INVALID && error_mentions("returned"));
        CHECK(claim_team(reduce_instead, arg, 0) == CLAIM_INVALID && error_mentions("disagree"));
        CHECK(claim_team(give_up_instead, arg, 0) == CLAIM_FAILED && error_mentions("the cause"));
        CHECK(claim_team(check_ranks, arg, 0) == CLAIM_OK);
    }
}

Test(team, members_that_disagree_fail_and_do_not_hang)
{
    OK(run_in("cores(7)", disagree_then_agree, NULL));
}

static void count_members(void *arg)
{
    (void)arg;
    unsigned count = 1;
    CHECK(claim_all_reduce(&count, 1, CLAIM_U32, CLAIM_SUM) == CLAIM_OK);
    CHECK(count == claim_cores(claim_current()));
}

Test(team, spans_a_machine_of_a_thousand_cores)
{
    simulate_tiles(10, 100);
    OK(team_in("cores(1000)", count_members));
}

static void span_machine(const char *file, unsigned cores, unsigned places)
{
    const char *path = data_file(file);
    if (path == NULL)
        cr_skip_test("the data folder is absent, so %s is not tested", file);
    simulate(path);
    claim_t claim;
    OK(invade("cores(1,all)", &claim));
    cr_expect_eq(claim_cores(claim), cores);
    cr_expect_eq(claim_places(claim), places);
    OK(claim_infect(claim, start_team, &(claim_fn *){count_members}, 0));
    OK(reinvade(claim, "cores(1)"));
    cr_expect_eq(claim_cores(claim), places);
}

Test(team, spans_a_two_socket_server)
{
    span_machine("topologies/32em64t-2n8c2t-pci-noio.xml", 16, 2);
}

Test(team, spans_a_hybrid_laptop)
{
    span_machine("topologies/20em64t-hybrid-1p6c2t+2ca4co1t.xml", 14, 1);
}

Test(team, spans_a_machine_with_sparse_cpus_and_empty_nodes)
{
    span_machine("topologies/16amd64-8n2c-cpusets.xml", 10, 3);
}

Test(team, spans_a_machine_with_offline_cpus)
{
    span_machine("topologies/16em64t-4s2c2t-offlines.xml", 6, 1);
}

Test(team, spans_a_machine_of_24_nodes)
{
    span_machine("topologies/192em64t-24n8c2t.xml", 192, 24);
}
