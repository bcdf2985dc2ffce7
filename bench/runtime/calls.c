/* usage: calls [START_OF_NAME [LARGEST_SIZE]]
 * Times the public calls that no row does, but for those of arrays and tuning, at sizes ten times
 * apart. It prints nanoseconds for a call and for each unit of its size, and the peak memory so
 * far. With CLAIMS_TOPOLOGY it shows what grows with the machine. */
#include <claimed.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DOUBLES = 10000000 };

static size_t size, largest_size = SIZE_MAX;
static void *bytes; /* room for DOUBLES */
static claim_t claim;
static claim_place home, far;
static claim_local local;
static claim_constraint *want;
static char *want_text;

static void nothing(void *arg)
{
    (void)arg;
}

static size_t pack(const void *object, void *into, size_t capacity)
{
    if (capacity >= size)
        memcpy(into, object, size);
    return size;
}

static void *unpack(const void *from, size_t length)
{
    void *object = malloc(length);
    return object != NULL ? memcpy(object, from, length) : NULL;
}

static void scale(size_t begin, size_t end, void *values)
{
    for (size_t i = begin; i < end; i++)
        ((double *)values)[i] *= 0.5;
}

static double add_up(size_t begin, size_t end, void *values)
{
    double sum = 0;
    for (size_t i = begin; i < end; i++)
        sum += ((const double *)values)[i];
    return sum;
}

static void count_into_bins(size_t begin, size_t end, void *bins, void *arg)
{
    (void)arg;
    for (size_t i = begin; i < end; i++)
        ((unsigned *)bins)[i * 2654435761U % size]++;
}

static void add_bins(void *left, const void *right, void *arg)
{
    (void)arg;
    for (size_t i = 0; i < size; i++)
        ((unsigned *)left)[i] += ((const unsigned *)right)[i];
}

static void descend(void *left)
{
    if (--*(size_t *)left == 0)
        return;
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_async(descend, left, sizeof(size_t));
    BENCH_OK(claim_finish_end(&scope));
}

static void make_locals(void)
{
    claim_local *locals = bytes;
    for (size_t i = 0; i < size; i++) {
        BENCH_OK(claim_local_create(claim, &(claim_local_spec){.size = 64}, &locals[i]));
        bench_require(claim_local_get(locals[i]) != NULL, "no value");
    }
    for (size_t i = 0; i < size; i++)
        BENCH_OK(claim_local_destroy(locals[i]));
    memset(bytes, 0, size * sizeof *locals);
}

static void make_want(void)
{
    unsigned *curve = calloc(size, sizeof *curve);
    bench_require(curve != NULL, "no memory");
    for (size_t i = 0; i < size; i++)
        curve[i] = 100 + 50 * (unsigned)i;
    claim_constraint_free(want);
    want = claim_and(claim_scalability_curve(curve, size), claim_pe_quantity(1, CLAIM_ALL));
    bench_require(want != NULL, claim_error());
    free(curve);
}

static void print_want(void)
{
    enum { LONGEST = 1 << 16 };
    want_text = want_text != NULL ? want_text : malloc(LONGEST);
    claim_constraint_print(want, want_text, LONGEST);
}

static void prepare_want(void)
{
    make_want();
    print_want();
}

static void cancel_a_change(void)
{
    claim_change *change = NULL;
    BENCH_OK(claim_reinvade_request(claim, want, &change));
    BENCH_OK(claim_reinvade_cancel(change));
}

static void touch_and_free(void)
{
    void *memory = claim_alloc(home, size);
    bench_require(memory != NULL, claim_error());
    claim_free(memset(memory, 1, size), size);
}

static size_t count_down(size_t left);
CLAIM_TASK(size_t, count_down, size_t);

static size_t count_down(size_t left)
{
    if (left <= 1)
        return 1;
    count_down_task half;
    count_down_spawn(&half, left / 2);
    const size_t rest = count_down(left - left / 2);
    return count_down_sync(&half) + rest;
}

static void spawn_then_sync(bool oldest_first)
{
    count_down_task *tasks = bytes;
    for (size_t i = 0; i < size; i++)
        count_down_spawn(&tasks[i], 1);
    for (size_t i = 0; i < size; i++)
        count_down_sync(&tasks[oldest_first ? i : size - 1 - i]);
}

static void post_and_wait(claim_events set)
{
    for (size_t i = 0; i < size; i++) {
        claim_event_post((claim_event){set, i});
        BENCH_OK(claim_event_wait((claim_event){set, i}));
    }
}

static void post(void *event)
{
    claim_event_post(*(const claim_event *)event);
}

static void start_chain(claim_events set)
{
    for (size_t i = 0; i < size; i++)
        claim_async_after(&(claim_event){set, i}, 1, post, &(claim_event){set, i + 1},
                          sizeof(claim_event));
    claim_event_post((claim_event){set, 0});
}

static void start_many_after_one(claim_events set)
{
    for (size_t i = 0; i < size; i++)
        claim_async_after(&(claim_event){set, 0}, 1, nothing, NULL, 0);
    claim_event_post((claim_event){set, 0});
}

static void start_one_after_many(claim_events set)
{
    claim_event *events = bytes;
    for (size_t i = 0; i < size; i++)
        events[i] = (claim_event){set, i};
    claim_async_after(events, size, nothing, NULL, 0);
    for (size_t i = 0; i < size; i++)
        claim_event_post(events[i]);
}

static void with_events(void (*use)(claim_events set))
{
    claim_events set;
    BENCH_OK(claim_events_create(size + 1, &set));
    claim_scope scope;
    claim_finish_begin(&scope);
    use(set);
    BENCH_OK(claim_finish_end(&scope));
    BENCH_OK(claim_events_destroy(set));
}

static void swap_varying(const double *own)
{
    size_t sizes[claim_team_size()], came[claim_team_size()];
    for (unsigned rank = 0; rank < claim_team_size(); rank++)
        sizes[rank] = size * sizeof *own;
    void *into;
    BENCH_OK(claim_team_all_to_all_varying(own, sizes, &into, came));
    free(into);
}

/* `own` and `all` have `size` doubles for each member. */
#define TIMED_IN_TEAM(name, ...)                                                                   \
    static void member_of_##name(void *count)                                                      \
    {                                                                                              \
        const size_t room = size * claim_team_size();                                              \
        double *own = (double *)bytes + 2 * room * claim_team_rank(), *all = own + room;           \
        (void)all;                                                                                 \
        for (long call = 0; call < *(const long *)count; call++) {                                 \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    }                                                                                              \
    static void time_##name(long count)                                                            \
    {                                                                                              \
        BENCH_OK(claim_team(member_of_##name, &count, sizeof count));                              \
    }

#define TIMED(name, ...)                                                                           \
    static void time_##name(long count)                                                            \
    {                                                                                              \
        for (long call = 0; call < count; call++) {                                                \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    }

#define FINISH(times, spawn)                                                                       \
    claim_scope scope;                                                                             \
    claim_finish_begin(&scope);                                                                    \
    for (size_t i = 0; i < (times); i++)                                                           \
        (spawn);                                                                                   \
    BENCH_OK(claim_finish_end(&scope))

static const claim_serializer copier = {pack, unpack, free};

TIMED(async_many, FINISH(size, claim_async(nothing, NULL, 0)))
TIMED(async_bytes, FINISH(1, claim_async(nothing, bytes, size)))
TIMED(finish_depth, descend(&(size_t){size + 1}))
TIMED(at_here, BENCH_OK(claim_at(home, nothing, bytes, size)))
TIMED(at_far, BENCH_OK(claim_at(far, nothing, bytes, size)))
TIMED(at_async_many, FINISH(size, claim_at_async(far, nothing, bytes, 8)))
TIMED(at_deep, BENCH_OK(claim_at_deep(far, nothing, bytes, &copier)))
TIMED(team_bytes, BENCH_OK(claim_team(nothing, bytes, size)))
TIMED(spawn_tree, count_down(size))
TIMED(spawn_newest_first, spawn_then_sync(false))
TIMED(spawn_oldest_first, spawn_then_sync(true))
TIMED(anywhere_many, FINISH(size, claim_async_anywhere(nothing, bytes, 8)))
TIMED(anywhere_bytes, FINISH(1, claim_async_anywhere(nothing, bytes, size)))
TIMED(event_post_wait, with_events(post_and_wait))
TIMED(event_chain, with_events(start_chain))
TIMED(event_fan_out, with_events(start_many_after_one))
TIMED(event_fan_in, with_events(start_one_after_many))
TIMED_IN_TEAM(all_reduce, BENCH_OK(claim_all_reduce(own, size, CLAIM_F64, CLAIM_SUM)))
TIMED_IN_TEAM(team_broadcast, BENCH_OK(claim_team_broadcast(own, 8 * size, 0)))
TIMED_IN_TEAM(team_scan, BENCH_OK(claim_team_scan(own, size, CLAIM_F64, CLAIM_SUM)))
TIMED_IN_TEAM(team_dot, BENCH_OK(claim_team_dot(own, all, size, &(double){0})))
TIMED_IN_TEAM(team_gather, BENCH_OK(claim_team_gather(own, 8 * size, all, 0)))
TIMED_IN_TEAM(team_all_gather, BENCH_OK(claim_team_all_gather(own, 8 * size, all)))
TIMED_IN_TEAM(team_all_to_all, BENCH_OK(claim_team_all_to_all(own, 8 * size, all)))
TIMED_IN_TEAM(team_varying, swap_varying(own))
TIMED_IN_TEAM(team_plain_copy, memcpy(all, own, 8 * size); __asm__ volatile("" : : : "memory"))
TIMED(for, BENCH_OK(claim_for(0, size, scale, bytes)))
TIMED(plain_for, scale(0, size, bytes))
TIMED(sum, BENCH_OK(claim_sum(0, size, add_up, bytes, &(double){0})))
TIMED(plain_sum, *(volatile double *)bytes = add_up(0, size, bytes))
TIMED(reduce_bins,
      BENCH_OK(claim_reduce(0, 1 << 20, &(claim_reduction){size * 4, 0, count_into_bins, add_bins},
                            memset(bytes, 0, size * 4), NULL)))
TIMED(yield, claim_yield())
TIMED(here, claim_here(); claim_current())
TIMED(cores, claim_cores(claim); claim_places(claim); claim_nth_place(claim, 0))
TIMED(place_inspect, BENCH_OK(claim_place_inspect(far, &(claim_place_info){0})))
TIMED(place_cpus, claim_place_cpus(far, NULL, 0))
TIMED(describe, claim_describe(claim, NULL, 0))
TIMED(alloc, touch_and_free())
TIMED(local_get, claim_local_get(local))
TIMED(local_many, make_locals())
TIMED(constraint_make, make_want())
TIMED(constraint_print, print_want())
TIMED(constraint_parse, claim_constraint_free(claim_constraint_parse(want_text)))
TIMED(constraint_copy, claim_constraint_free(claim_constraint_copy(want)))
TIMED(reinvade_same, BENCH_OK(claim_reinvade(claim, want)))
TIMED(request_cancel, cancel_a_change())
TIMED(infect, BENCH_OK(claim_infect(claim, nothing, bytes, size)))
TIMED(infect_async_many, FINISH(size, claim_infect_async(claim, nothing, bytes, 8)))
TIMED(enter_leave, BENCH_OK(claim_enter(claim)); BENCH_OK(claim_leave()))
TIMED(invade_retreat, BENCH_OK(claim_invade(want, &claim)); BENCH_OK(claim_retreat(claim)))

enum caller { ACTIVITY, TEAM, THREAD, THREAD_WITHOUT_CLAIM };

static const struct call {
    const char *name;
    void (*batch)(long count);
    size_t least, most;
    enum caller caller;
    void (*prepare)(void);
} calls[] = {
#define CALL(label, least_size, most_size, ...)                                                    \
    {                                                                                              \
        .name = #label, .batch = time_##label, .least = least_size, .most = most_size, __VA_ARGS__ \
    }
    CALL(async_many, 1, 1000000, ),
    CALL(async_bytes, 10, 1000000, ),
    CALL(finish_depth, 1, 10000, ),
    CALL(at_here, 10, 1000000, ),
    CALL(at_far, 10, 1000000, ),
    CALL(at_async_many, 1, 100000, ),
    CALL(at_deep, 10, 1000000, ),
    CALL(team_bytes, 10, 1000000, ),
    CALL(spawn_tree, 7, 700000, ),
    CALL(spawn_newest_first, 7, 700000, ),
    CALL(spawn_oldest_first, 7, 700000, ),
    CALL(anywhere_many, 7, 700000, ),
    CALL(anywhere_bytes, 7, 700000, ),
    CALL(event_post_wait, 7, 700000, ),
    CALL(event_chain, 7, 700000, ),
    CALL(event_fan_out, 7, 700000, ),
    CALL(event_fan_in, 7, 700000, ),
    CALL(all_reduce, 1, 1000000, .caller = TEAM),
    CALL(team_broadcast, 7, 700000, .caller = TEAM),
    CALL(team_scan, 7, 700000, .caller = TEAM),
    CALL(team_dot, 7, 700000, .caller = TEAM),
    CALL(team_gather, 7, 700000, .caller = TEAM),
    CALL(team_all_gather, 7, 700000, .caller = TEAM),
    CALL(team_all_to_all, 7, 700000, .caller = TEAM),
    CALL(team_varying, 7, 700000, .caller = TEAM),
    CALL(team_plain_copy, 7, 700000, .caller = TEAM),
    CALL(for, 1, 10000000, ),
    CALL(plain_for, 1, 10000000, ),
    CALL(sum, 1, 10000000, ),
    CALL(plain_sum, 1, 10000000, ),
    CALL(reduce_bins, 10, 100000, ),
    CALL(yield, 1, 1, ),
    CALL(here, 1, 1, ),
    CALL(cores, 1, 1, ),
    CALL(place_inspect, 1, 1, ),
    CALL(place_cpus, 1, 1, ),
    CALL(describe, 1, 1, ),
    CALL(alloc, 100, 10000000, ),
    CALL(local_get, 1, 1, ),
    CALL(local_many, 1, 10000, ),
    CALL(constraint_make, 1, 1000, ),
    CALL(constraint_print, 1, 1000, .prepare = prepare_want),
    CALL(constraint_parse, 1, 1000, .prepare = prepare_want),
    CALL(constraint_copy, 1, 1000, .prepare = prepare_want),
    CALL(reinvade_same, 10, 1000, .prepare = prepare_want),
    CALL(request_cancel, 10, 1000, .prepare = prepare_want),
    CALL(infect, 10, 1000000, .caller = THREAD),
    CALL(infect_async_many, 1, 100000, .caller = THREAD),
    CALL(enter_leave, 1, 1, .caller = THREAD),
    CALL(invade_retreat, 1, 1000, .caller = THREAD_WITHOUT_CLAIM, .prepare = prepare_want),
};

static void time_sizes(void *arg)
{
    const struct call *call = arg;
    memset(bytes, 0, DOUBLES * sizeof(double)); /* other calls leave what are no numbers there */
    for (size = call->least; size <= call->most && size <= largest_size; size *= 10) {
        if (call->caller == TEAM && 2 * size * claim_cores(claim) * claim_cores(claim) > DOUBLES)
            break;
        if (call->prepare != NULL)
            call->prepare();
        const double ns = bench_call_nanoseconds(call->batch);
        printf("%-18s %9zu %12.1f ns %10.2f each %7.1f MiB\n", call->name, size, ns,
               ns / (double)size, bench_peak_mib());
    }
}

static void time_call(const struct call *call)
{
    if (call->caller == THREAD_WITHOUT_CLAIM) {
        time_sizes((void *)call);
        return;
    }
    claim_constraint *all = bench_constraint("cores(1,all)");
    BENCH_OK(claim_invade(all, &claim));
    claim_constraint_free(all);
    home = claim_nth_place(claim, 0);
    far = claim_nth_place(claim, claim_places(claim) - 1);
    BENCH_OK(claim_local_create(claim, &(claim_local_spec){.size = 8}, &local));
    if (call->caller != THREAD)
        BENCH_OK(claim_infect(claim, time_sizes, (void *)call, 0));
    else
        time_sizes((void *)call);
    BENCH_OK(claim_retreat(claim));
}

int main(int argc, char **argv)
{
    if (argc > 2)
        largest_size = (size_t)bench_argument(argc, argv, 2);
    bytes = calloc(DOUBLES, sizeof(double));
    bench_require(bytes != NULL, "no memory");
    for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++)
        if (argc < 2 || strncmp(call->name, argv[1], strlen(argv[1])) == 0)
            time_call(call);
    return 0;
}
