/* Usage: races CASE [racy]
 * Each case passes plain memory between threads in one way. With `racy`, two activities that it
 * does not order also write one variable. */
#include <claims.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 20, LENGTH = 4096, MEMBERS = 4 };

static bool racy;
static long before, after, cells[LENGTH];
static volatile long contested;
static atomic_uint arrivals;

/* Two callers wait for each other, and so are on two threads. Relaxed, so as to order nothing. */
static __attribute__((noinline)) void overlap(void)
{
    for (int pass = 0; pass < 2; pass++) {
        const unsigned own = atomic_fetch_add_explicit(&arrivals, 1, memory_order_relaxed);
        while (atomic_load_explicit(&arrivals, memory_order_relaxed) < (own | 1) + 1)
            sched_yield();
        if (racy && pass == 0)
            contested = own;
    }
}

static void expect(bool holds)
{
    if (!holds)
        abort();
}

static void child(void *arg)
{
    overlap();
    after = before + *(long *)arg;
}

static void spawn_with(bool elsewhere)
{
    long closure[8] = {1};
    claim_scope finish;
    claim_finish_begin(&finish);
    before++;
    if (elsewhere)
        claim_at_async(claim_nth_place(claim_current(), 1), child, closure, sizeof closure);
    else
        claim_async(child, closure, sizeof closure);
    overlap();
    claim_check(claim_finish_end(&finish));
    expect(after == before + 1);
}

static void spawn(void)
{
    spawn_with(false);
}

static void at(void)
{
    spawn_with(true);
}

static claim_events events;

static void post_when_done(void *arg)
{
    child(arg);
    claim_event_post((claim_event){events, 0});
}

static void follower(void *arg)
{
    (void)arg;
    cells[0] = after;
}

static void event(void)
{
    long amount = 1;
    claim_check(claim_events_create(1, &events));
    const claim_event done = {events, 0};
    claim_scope finish;
    claim_finish_begin(&finish);
    before++;
    claim_async_after(&done, 1, follower, NULL, 0);
    claim_async_anywhere(post_when_done, &amount, sizeof amount);
    overlap();
    claim_check(claim_event_wait(done));
    expect(after == before + 1);
    claim_check(claim_finish_end(&finish));
    expect(cells[0] == after);
    claim_check(claim_events_destroy(events));
}

static long typed_child(long amount);
CLAIM_TASK(long, typed_child, long);

static long typed_child(long amount)
{
    child(&amount);
    return after;
}

static void typed(void)
{
    typed_child_task task;
    before++;
    typed_child_spawn(&task, 1);
    overlap();
    expect(typed_child_sync(&task) == before + 1 && after == before + 1);
}

/* It sleeps, because a loop that has proved short runs on its caller alone. */
static void loop_body(size_t begin, size_t end, void *arg)
{
    (void)arg;
    for (size_t i = begin; i < end; i++) {
        usleep(100);
        overlap();
        cells[i] = before;
    }
}

static double sum_body(size_t begin, size_t end, void *arg)
{
    (void)arg;
    for (size_t i = begin; i < end; i++)
        cells[i] = before + 1;
    return (double)(end - begin);
}

static void loop(void)
{
    before++;
    claim_check(claim_for(0, 2, loop_body, NULL));
    expect(cells[0] == before && cells[1] == before);
    double sum = 0;
    claim_check(claim_sum(0, LENGTH, sum_body, NULL, &sum));
    expect((int)sum == LENGTH && cells[LENGTH - 1] == before + 1);
}

static void member(void *arg)
{
    (void)arg;
    const unsigned rank = claim_team_rank(), next = (rank + 1) % MEMBERS;
    cells[rank] = before;
    if (rank < 2)
        overlap();
    claim_barrier();
    int64_t values[64] = {cells[next]}, all[MEMBERS];
    claim_check(claim_all_reduce(values, 64, CLAIM_I64, CLAIM_SUM));
    cells[rank] = values[0];
    claim_check(claim_team_all_gather(values, sizeof *values, all));
    expect(cells[next] == MEMBERS * before && all[next] == cells[next]);
}

static void team(void)
{
    before++;
    claim_check(claim_team(member, NULL, 0));
    expect(cells[MEMBERS - 1] == MEMBERS * before);
}

static void fill(const claim_part *part, void *arg)
{
    (void)arg;
    if (part->first[0] == 0 || part->first[0] + part->size == LENGTH)
        overlap();
    for (size_t i = 0; i < part->size; i++)
        ((double *)part->data)[i] = (double)before;
}

static void resize(const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    claim_check(claim_reinvade_with(claim_current(), want, NULL, NULL));
    claim_constraint_free(want);
}

static void array(void)
{
    const claim_array_spec spec = {
        .type = CLAIM_F64, .dims = 1, .shape = {LENGTH}, .halo = {1}, .follow = true};
    claim_array made;
    before++;
    claim_check(claim_array_create(claim_current(), &spec, &made));
    claim_check(claim_array_for(1, &made, fill, NULL, 0));
    claim_check(claim_array_exchange(made));
    resize("cores(2) && places(1)");
    resize("cores(4) && places(2)");
    double sum = 0, last = 0;
    claim_check(claim_array_reduce(made, CLAIM_SUM, &sum));
    claim_check(claim_array_get(made, LENGTH - 1, 1, &last));
    expect((long)sum == LENGTH * before && (long)last == before);
    claim_check(claim_array_destroy(made));
}

static int app(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"spawn", spawn}, {"typed", typed}, {"loop", loop},  {"at", at},
                 {"team", team},   {"array", array}, {"event", event}};
    racy = argc > 2;
    resize("cores(4) && places(2)");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (int round = 0; round < ROUNDS && strcmp(argv[1], cases[i].name) == 0; round++)
            cases[i].run();
    return before == ROUNDS ? 0 : 1;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
