/* Loans from idle holders, on a stage whose actors report their CPU time. */
#include "tests/manager/stage.h"

#include "tests/support/support.h"

#include <stdio.h>

static void four_cores(void)
{
    stage_open(1, 4);
}

TestSuite(loans, .init = four_cores, .fini = stage_close, .timeout = 10);

enum { ANN = 1000, BOB };

/* In tenths: a second of idleness, and a moment to see it. */
enum { FIRST_LOAN = 11 };

static struct actor *holder_of(uid_t user, const char *want, unsigned percent)
{
    struct actor *actor = actor_of(user);
    use_cpu(actor, percent);
    cr_assert_eq(invade(actor, want), GRANTED, "%s", actor->text);
    return actor;
}

static struct actor *waiter_for(uid_t user, const char *want, unsigned percent)
{
    struct actor *actor = actor_of(user);
    use_cpu(actor, percent);
    cr_assert_eq(invade(actor, want), UNANSWERED, "%s", actor->text);
    return actor;
}

/* In tenths of a second, up to 100 s. */
static unsigned time_to_answer(const struct actor *actor)
{
    unsigned tenths = 0;
    for (; actor->answer == UNANSWERED && tenths < 1000; tenths++)
        let_pass(100 * MILLISECONDS);
    return tenths;
}

Test(loans, an_idle_holder_lends_after_a_second_and_keeps_its_cores)
{
    struct actor *holder = holder_of(ANN, "cores(4)", 2),
                 *waiter = waiter_for(BOB, "cores(3)", 100);
    cr_expect_eq(time_to_answer(waiter), 10);
    cr_expect(waiter->answer == GRANTED && held(waiter) == 3 && held(holder) == 4);
    cr_expect_eq(waiter->times_told, 0);
    use_cpu(holder, 100);
    let_pass(300 * MILLISECONDS);
    cr_expect_eq(reinvade(holder, "cores(4)"), GRANTED);
    cr_expect_eq(holder->cores, 15);
    tell(waiter, WIRE_CLOSE);
    cr_expect_eq(invade(actor_of(BOB), "wait(0s)"), REFUSED, "the cores did not go back");
}

Test(loans, a_holder_that_works_does_not_lend_and_is_named)
{
    holder_of(ANN, "cores(4)", 6);
    struct actor *waiter = waiter_for(BOB, "cores(1)", 0);
    cr_expect_eq(time_to_answer(waiter), 1000);
    expect_text(waiter->text, "(pid 5000000) holds 4");
}

Test(loans, a_holder_that_stays_idle_lends_to_later_waiters_at_once)
{
    holder_of(ANN, "cores(4)", 0);
    struct actor *first = waiter_for(BOB, "cores(4)", 100);
    time_to_answer(first);
    tell(first, WIRE_CLOSE);
    let_pass(60 * SECONDS);
    cr_expect_eq(stage.deadline, NEVER, "it samples though nobody waits");
    cr_expect_leq(time_to_answer(waiter_for(BOB, "cores(4)", 100)), 1);
}

Test(loans, work_between_two_waiters_is_not_missed)
{
    struct actor *holder = holder_of(ANN, "cores(4)", 0), *first = waiter_for(BOB, "cores(4)", 100);
    time_to_answer(first);
    tell(first, WIRE_CLOSE);
    let_pass(60 * SECONDS);
    use_cpu(holder, 100);
    let_pass(200 * MILLISECONDS);
    cr_expect_eq(time_to_answer(waiter_for(BOB, "cores(4)", 100)), 1000);
}

Test(loans, the_idle_time_doubles_with_each_loan)
{
    struct actor *stages[5] = {holder_of(ANN, "cores(4)", 0)};
    for (int i = 1; i < 5; i++)
        stages[i] = waiter_for(ANN, "cores(4)", 0);
    for (int i = 1; i < 5; i++) {
        const unsigned tenths = time_to_answer(stages[i]), least = 10U << (i - 1);
        cr_expect(tenths >= least && tenths <= least + 3, "loan %d took %u tenths", i, tenths);
    }
    for (const int *i = (const int[]){2, 0, 4, 1, -1}; *i >= 0; i++)
        tell(stages[*i], WIRE_CLOSE);
    cr_expect(held(stages[3]) == 4 && stage.ledger.lent[0] == 0);
}

Test(loans, a_busy_borrower_is_not_joined)
{
    holder_of(ANN, "cores(4)", 0);
    struct actor *first = waiter_for(ANN, "cores(4)", 100),
                 *next = waiter_for(ANN, "cores(4)", 100);
    cr_expect_eq(time_to_answer(next), 1000);
    tell(first, WIRE_CLOSE);
    cr_expect_eq(next->answer, GRANTED);
}

Test(loans, one_that_gives_no_report_is_stopped_and_lends)
{
    struct actor *holder = holder_of(ANN, "cores(4)", 100);
    holder->is_silent = true;
    cr_expect_leq(time_to_answer(waiter_for(BOB, "cores(1)", 0)), 15);
}

Test(loans, holders_that_wait_for_each_other_both_go_on)
{
    struct actor *a = holder_of(ANN, "cores(2)", 0), *b = holder_of(BOB, "cores(2)", 0);
    request(a, "cores(3) && wait(forever)");
    request(b, "cores(3) && wait(forever)");
    let_pass(FIRST_LOAN * SECONDS * 2 / 10);
    cr_expect(held(a) == 3 && held(b) == 3);
}

Test(loans, a_process_does_not_borrow_from_itself)
{
    struct actor *actor = holder_of(ANN, "cores(4)", 0);
    actor_of(BOB);
    invade(actor, "cores(1) && wait(5s)");
    time_to_answer(actor);
    cr_expect_eq(actor->answer, REFUSED);
}

Test(loans, an_elastic_holder_lends_what_it_cannot_give_back)
{
    holder_of(ANN, "elastic", 0);
    struct actor *child = waiter_for(ANN, "cores(4)", 100);
    cr_expect_leq(time_to_answer(child), FIRST_LOAN);
}

Test(loans, cores_are_recalled_to_make_up_a_loan)
{
    holder_of(ANN, "cores(2)", 0);
    struct actor *filler = holder_of(BOB, "background", 200);
    struct actor *waiter = waiter_for(ANN, "cores(3)", 100);
    for (int step = 0; step < 10 * FIRST_LOAN; step++) {
        let_pass(10 * MILLISECONDS);
        obey(filler);
    }
    cr_expect_eq(waiter->answer, GRANTED);
    cr_expect(held(filler) == 0 && word_size(stage.ledger.lent[0]) == 1, "it borrowed needlessly");
}

Test(loans, exclusive_neither_lends_nor_borrows)
{
    holder_of(ANN, "cores(2) && exclusive", 0);
    struct actor *idle = holder_of(ANN, "cores(2)", 0);
    struct actor *large = waiter_for(BOB, "cores(3)", 100);
    struct actor *exclusive = waiter_for(BOB, "cores(1) && exclusive", 100);
    let_pass(100 * SECONDS);
    cr_expect(large->answer == UNANSWERED && exclusive->answer == UNANSWERED);
    expect_text(large->text, "holds 2 and is exclusive");
    struct actor *small = actor_of(BOB);
    cr_expect_eq(invade(small, "cores(2)"), GRANTED);
    cr_expect_eq(small->cores, idle->cores);
    cr_expect_eq(request(small, "cores(2) && exclusive"), REFUSED);
    expect_text(small->text, "cannot become exclusive");
}

Test(loans, a_child_passes_a_waiter_that_needs_its_exclusive_parents_cores)
{
    holder_of(ANN, "cores(1) && exclusive", 0);
    waiter_for(BOB, "cores(4)", 100);
    for (int i = 0; i < 12; i++) {
        struct actor *child = actor_of(ANN);
        invade(child, "cores(3)");
        const unsigned tenths = time_to_answer(child);
        cr_assert_leq(tenths, FIRST_LOAN, "child %d took %u tenths", i, tenths);
        tell(child, WIRE_CLOSE);
    }
}

Test(loans, small_borrowers_do_not_starve_a_large_waiter)
{
    holder_of(ANN, "cores(1)", 0);
    struct actor *busy = holder_of(ANN, "cores(3)", 300), *large = waiter_for(BOB, "cores(4)", 100);
    let_pass(2 * SECONDS);
    unsigned passed = 0;
    for (struct actor *small; passed < 20 && invade(small = actor_of(BOB), "cores(1)") == GRANTED;
         passed++)
        tell(small, WIRE_CLOSE);
    cr_expect_eq(passed, 8);
    tell(busy, WIRE_CLOSE);
    cr_expect_eq(large->answer, GRANTED);
}

Test(loans, a_lenders_memory_stays_booked)
{
    holder_of(ANN, "cores(4) && memory(200MiB)", 0);
    struct actor *large = waiter_for(BOB, "cores(1) && memory(300MiB)", 100);
    struct actor *small = waiter_for(BOB, "cores(1) && memory(200MiB)", 100);
    struct actor *next = waiter_for(BOB, "cores(1) && memory(200MiB)", 100);
    let_pass(10 * SECONDS);
    cr_expect(large->answer == UNANSWERED && small->answer == GRANTED &&
              next->answer == UNANSWERED);
}

Test(loans, at_the_cap_a_user_borrows_only_its_own_cores)
{
    stage.ledger.user_cap = 2;
    holder_of(BOB, "cores(1)", 0);
    struct actor *producer = holder_of(ANN, "cores(2)", 0);
    struct actor *consumer = waiter_for(ANN, "cores(1,all)", 100);
    time_to_answer(consumer);
    cr_expect_eq(consumer->cores, producer->cores);
    cr_expect_not(is_unsettled(consumer));
    cr_expect_eq(time_to_answer(waiter_for(ANN, "cores(1)", 100)), 1000);
}

Test(loans, a_borrower_moves_to_cores_of_its_own)
{
    const char *const wants[] = {"cores(2)", "cores(2) && elastic"};
    struct actor *lender = holder_of(ANN, "cores(2)", 0);
    for (int i = 0; i < 2; i++) {
        struct actor *busy = holder_of(ANN, "cores(2)", 200);
        struct actor *borrower = waiter_for(BOB, wants[i], 200);
        time_to_answer(borrower);
        cr_assert_eq(borrower->cores, lender->cores);
        tell(busy, WIRE_CLOSE);
        cr_expect(i == 1 || is_unsettled(borrower));
        if (i == 0)
            reinvade(borrower, wants[i]);
        for (int round = 0; round < 3; round++)
            obey(borrower);
        cr_expect_eq(borrower->cores, busy->cores, "%s", wants[i]);
        cr_expect_eq(stage.ledger.lent[0], 0);
        tell(borrower, WIRE_CLOSE);
        let_pass(SECONDS);
    }
}

Test(loans, a_revoked_holder_keeps_nobody_waiting)
{
    struct actor *holder = holder_of(ANN, "cores(4) && exclusive", 400);
    struct actor *waiter = waiter_for(BOB, "cores(4) && exclusive", 400);
    expect_text(revoke_as(BOB, holder->peer.pid), "belongs to user 1000");
    expect_text(revoke_as(0, waiter->peer.pid), "holds a claim");
    cr_expect(waiter->answer == UNANSWERED && !holder->shared_page->usage.revoked);
    cr_expect_str_empty(revoke_as(ANN, holder->peer.pid));
    cr_expect(waiter->answer == GRANTED && holder->shared_page->usage.revoked);
    cr_expect_str_empty(revoke_as(0, waiter->peer.pid));
}

Test(loans, the_time_cap_revokes_until_the_process_begins_anew)
{
    stage.time_cap_ns = 30 * SECONDS;
    struct actor *holder = holder_of(ANN, "cores(4)", 400);
    struct actor *waiter = waiter_for(BOB, "cores(4)", 400);
    cr_expect_eq(time_to_answer(waiter), 300);
    cr_expect(holder->shared_page->usage.revoked && !waiter->shared_page->usage.revoked);
    tell(holder, WIRE_CLOSE);
    tell(waiter, WIRE_CLOSE);
    invade(holder, "cores(4)");
    cr_expect_eq(invade(waiter, "wait(0s)"), REFUSED);
}

enum { PLAYERS = 10 };

struct player {
    struct actor *actor;
    bool has_lease, is_asking;
    int64_t idle_since; /* or NEVER */
};

static void play(struct player *player, uint64_t *seed)
{
    static const char *const kinds[] = {"",
                                        "",
                                        " && elastic",
                                        " && background",
                                        " && exclusive",
                                        " && wait(3s)",
                                        " && memory(150MiB)"};
    struct actor *actor = player->actor;
    char want[64];
    const unsigned least = 1 + (unsigned)random_below(seed, 3);
    (void)snprintf(want, sizeof want, "cores(%u,%u)%s", least,
                   least + (unsigned)random_below(seed, 3),
                   kinds[random_below(seed, sizeof kinds / sizeof *kinds)]);
    if (player->is_asking && actor->answer == UNANSWERED)
        return;
    if (player->is_asking && actor->answer == GRANTED && player->has_lease)
        tell(actor, random_below(seed, 4) == 0 ? WIRE_ABORT : WIRE_COMMIT);
    player->has_lease |= player->is_asking && actor->answer == GRANTED;
    player->is_asking = false;
    const uint64_t choice = random_below(seed, 8);
    if (!player->has_lease || choice == 0) {
        (player->has_lease ? request : invade)(actor, want);
        player->is_asking = true;
    } else if (choice == 1) {
        tell(actor, WIRE_CLOSE);
        player->has_lease = false;
    } else if (choice == 2) {
        const bool rests = player->idle_since == NEVER;
        use_cpu(actor, rests ? 0 : 100);
        player->idle_since = rests ? stage.now : NEVER;
        let_pass(rests ? 0 : 400 * MILLISECONDS); /* until a sample has seen it */
    } else if (choice == 3) {
        obey(actor);
    }
}

static struct player players[PLAYERS];
static unsigned loan_count, depths[4];
static void (*managers_on_change)(struct ledger *ledger, unsigned core);
static const struct player *waking;

static void check_loan(struct ledger *ledger, unsigned core)
{
    managers_on_change(ledger, core);
    const unsigned depth = ledger_depth(ledger, core);
    const bool is_loan = depth > 1 && depth > depths[core];
    depths[core] = depth;
    loan_count += is_loan;
    for (const struct player *each = players; is_loan && each < players + PLAYERS; each++) {
        const struct lease_record *lease =
            ledger_find_on_core(ledger, core, each->actor->peer.holder);
        if (lease == NULL)
            continue;
        cr_assert_not(lease_record_is_exclusive(lease));
        /* The CPU time that an idle holder may use lasts a twentieth of a second. */
        if (lease != ledger->cores[core].lease && each != waking)
            cr_assert_geq(stage.now - each->idle_since,
                          (SECONDS << (depth - 2)) - 50 * MILLISECONDS);
    }
}

Test(loans, a_core_has_a_borrower_only_after_all_who_have_it_were_idle)
{
    uint64_t seed = 13;
    managers_on_change = stage.ledger.on_change;
    stage.ledger.on_change = check_loan;
    for (unsigned i = 0; i < PLAYERS; i++) {
        players[i] = (struct player){.actor = actor_of(ANN + i % 2), .idle_since = stage.now};
        use_cpu(players[i].actor, 0);
    }
    for (int step = 0; step < 20000; step++) {
        waking = &players[random_below(&seed, PLAYERS)];
        play(&players[waking - players], &seed);
        waking = NULL;
        let_pass((int64_t)random_below(&seed, 100) * MILLISECONDS);
    }
    cr_expect_gt(loan_count, 100);
}
