/* In each test a place stays busy until something that has arrived there has run. */
#include "tests/runtime/expect.h"

TestSuite(fairness, .init = four_tiles_of_two, .timeout = 30);

static atomic_uint busy, served;

static bool keep_going(void)
{
    atomic_store(&busy, 1);
    return atomic_load(&served) == 0;
}

static void yielding(void *arg)
{
    (void)arg;
    while (keep_going())
        claim_yield();
}

static void chaining(void *arg)
{
    if (keep_going())
        claim_async(chaining, arg, 0);
}

static void piece(size_t begin, size_t end, void *arg)
{
    (void)arg;
    for (size_t i = begin; i < end && keep_going(); i++)
        continue;
}

static void looping(void *arg)
{
    CHECK(claim_for(0, (size_t)1 << 38, piece, arg) == CLAIM_OK);
}

static void descend(unsigned depth);
CLAIM_VOID_TASK(descend, unsigned);

static void descend(unsigned depth)
{
    if (depth == 0 || !keep_going())
        return;
    descend_task half;
    descend_spawn(&half, depth - 1);
    descend(depth - 1);
    descend_sync(&half);
}

static void recursing(void *arg)
{
    (void)arg;
    descend(60);
}

static void serve(void *arg)
{
    (void)arg;
    count_one(&served);
}

static void by_call(claim_place far)
{
    CHECK(claim_at(far, serve, NULL, 0) == CLAIM_OK);
}

static void as_last_of_many(claim_place far)
{
    for (int i = 0; i < 100; i++)
        claim_at_async(far, do_nothing, NULL, 0);
    claim_at_async(far, serve, NULL, 0);
}

static void serve_if_last(void *arg)
{
    if (claim_team_rank() == claim_team_size() - 1)
        serve(arg);
}

static void by_team(claim_place far)
{
    (void)far;
    CHECK(claim_team(serve_if_last, NULL, 0) == CLAIM_OK);
}

static void interrupt_each(void *arg)
{
    void (*const *arrive)(claim_place) = arg;
    claim_fn *const works[] = {yielding, chaining, looping, recursing};
    const claim_place far = claim_nth_place(claim_current(), 1);
    for (size_t i = 0; i < sizeof works / sizeof *works; i++) {
        atomic_store(&busy, 0);
        atomic_store(&served, 0);
        claim_scope scope;
        claim_finish_begin(&scope);
        claim_at_async(far, works[i], NULL, 0);
        spin_until(&busy, 1);
        (*arrive)(far);
        CHECK(claim_finish_end(&scope) == CLAIM_OK);
    }
}

static void run_interrupted(void (*arrive)(claim_place))
{
    OK(run_in("cores(2) && places(2)", interrupt_each, (void *)&arrive));
}

Test(fairness, a_busy_place_answers_a_call)
{
    run_interrupted(by_call);
}

Test(fairness, a_busy_place_starts_the_last_of_many_messages)
{
    run_interrupted(as_last_of_many);
}

Test(fairness, a_busy_place_starts_its_team_member)
{
    run_interrupted(by_team);
}

static void await_busy(void *arg)
{
    (void)arg;
    spin_until(&busy, 1);
}

static void call_beside_busy_activity(void *arg)
{
    claim_async(yielding, arg, 0);
    CHECK(claim_at(claim_nth_place(claim_current(), 1), await_busy, NULL, 0) == CLAIM_OK);
    serve(arg);
}

Test(fairness, a_worker_whose_wait_is_over_gets_a_turn)
{
    OK(run_in("cores(2) && places(2)", call_beside_busy_activity, NULL));
}
