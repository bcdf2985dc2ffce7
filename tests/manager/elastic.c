#include "tests/manager/stage.h"

TestSuite(elastic, .fini = stage_close, .timeout = 10);

static unsigned last_core(core_word cores)
{
    return WORD_BITS - 1 - (unsigned)__builtin_clzll(cores);
}

Test(elastic, a_core_passes_only_once_it_is_given_back)
{
    stage_open(1, 4);
    struct actor *first = actor_of(0), *second = actor_of(0);
    invade(first, "elastic");
    cr_assert_eq(invade(second, "elastic"), UNANSWERED);
    const core_word recalled = noticed(first, NOTICE_RECALLED);
    cr_assert_eq(word_size(recalled), 2);
    cr_expect_gt(first->shared_page->mailboxes[last_core(recalled)].futex_word, 0);
    obey(first);
    cr_expect_eq(second->cores, recalled);
    tell(second, WIRE_CLOSE);
    cr_expect_eq(in_state(first, HANDOVER_OFFERED), recalled);
}

Test(elastic, idle_cores_go_to_the_background_and_come_back)
{
    stage_open(1, 2);
    struct actor *main = actor_of(0), *filler = actor_of(0);
    invade(main, "elastic");
    cr_expect_eq(noticed(main, NOTICE_WANTED), 0);
    cr_assert_eq(invade(filler, "background"), GRANTED);
    cr_expect(filler->cores == 0 && filler->tiles == 1);
    cr_expect_eq(noticed(main, NOTICE_WANTED), 3);

    give_back(main, 1, true);
    obey(filler);
    cr_expect_eq(filler->cores, 2);
    want_more(main, 0);
    cr_expect_eq(noticed(filler, NOTICE_RECALLED), 2);
    obey(filler);
    obey(main);
    cr_expect_eq(main->cores, 3);
}

Test(elastic, idleness_is_per_tile)
{
    stage_open(2, 2);
    struct actor *actor = actor_of(0);
    invade(actor, "elastic");
    give_back(actor, 1, true);
    give_back(actor, 3, false);
    cr_expect_eq(in_state(actor, HANDOVER_OFFERED), 1 << 3);
    want_more(actor, 0);
    cr_expect_eq(held(actor), 4);
}

Test(elastic, a_recall_is_dropped_when_another_core_goes_instead)
{
    stage_open(1, 2);
    struct actor *actor = actor_of(0), *newcomer = actor_of(0);
    invade(actor, "elastic");
    invade(newcomer, "cores(1)");
    let_pass(100 * MILLISECONDS);
    give_back(actor, 1 - last_core(noticed(actor, NOTICE_RECALLED)), true);
    cr_expect_eq(noticed(actor, NOTICE_RECALLED), 0);
    cr_expect_eq(newcomer->answer, GRANTED);
}

Test(elastic, an_offer_that_is_not_taken_is_withdrawn)
{
    stage_open(1, 2);
    struct actor *plain = actor_of(0), *deaf = actor_of(0);
    invade(plain, "cores(2)");
    invade(deaf, "background");
    reinvade(plain, "cores(1)");
    cr_assert_neq(in_state(deaf, HANDOVER_OFFERED), 0);
    cr_expect_eq(reinvade(plain, "cores(2)"), GRANTED);
    cr_expect_eq(in_state(deaf, HANDOVER_OFFERED), 0);
}

Test(elastic, a_request_makes_do_without_a_core_that_does_not_come)
{
    stage_open(1, 4);
    struct actor *deaf = actor_of(0), *actor = actor_of(0);
    invade(deaf, "cores(1,3) && background");
    cr_assert_eq(invade(actor, "cores(1,4)"), UNANSWERED);
    let_pass(100 * MILLISECONDS);
    cr_assert_eq(held(actor), 1);
    obey(deaf);
    cr_expect(is_unsettled(actor));
}

Test(elastic, slow_recalls_add_up)
{
    stage_open(1, 2);
    struct actor *a = actor_of(0), *b = actor_of(0), *large = actor_of(0);
    invade(a, "cores(1) && background");
    invade(b, "cores(1) && background");
    invade(large, "cores(2)");
    let_pass(2 * SECONDS);
    obey(a);
    obey(a);
    let_pass(2 * SECONDS);
    obey(b);
    cr_expect_eq(large->answer, GRANTED);
}

Test(elastic, nothing_is_posted_during_a_change)
{
    stage_open(1, 4);
    struct actor *actor = actor_of(0), *newcomer = actor_of(0);
    invade(actor, "elastic");
    cr_assert_eq(request(actor, "cores(2,4) && elastic"), GRANTED);
    invade(newcomer, "cores(1)");
    cr_expect_eq(noticed(actor, NOTICE_RECALLED | NOTICE_WANTED), 0);
    tell(actor, WIRE_COMMIT);
    obey(actor);
    cr_expect_eq(newcomer->answer, GRANTED);
}

Test(elastic, a_late_message_of_a_release_does_not_free_a_core_that_has_come_back)
{
    stage_open(1, 2);
    struct actor *actor = actor_of(0), *other = actor_of(0);
    invade(actor, "elastic");
    const unsigned core = last_core(actor->cores);
    mark_released(actor, core, false);
    cr_assert_eq(reinvade(actor, "cores(2) && elastic"), GRANTED);
    tell_released(actor);
    invade(other, "cores(1) && wait(0s)");
    cr_expect_eq(other->answer, REFUSED);
}

Test(elastic, a_scribbled_shared_page_harms_nobody_else)
{
    stage_open(1, 4);
    struct actor *scribbler = actor_of(0), *other = actor_of(0);
    invade(other, "cores(2)");
    invade(scribbler, "elastic");
    memset(scribbler->shared_page, 0xff,
           sizeof(struct shared_page) + 4 * sizeof(struct core_mailbox));
    give_back(scribbler, last_core(other->cores), false);
    cr_expect_eq(held(other), 2);
}

/* Each request leaves it only the fast core, and then it is lent the slow one to run its home. */
static unsigned count_losses(struct actor *actor)
{
    unsigned losses = 0;
    for (int i = 0; i < 3 * POLICY_MOST_LOSSES; i++) {
        const core_word before = actor->cores;
        cr_assert_eq(request_anywhere(actor, "curve(100) && background"), GRANTED);
        tell(actor, WIRE_COMMIT);
        losses += (before & ~actor->cores) != 0;
        obey(actor);
    }
    return losses;
}

Test(elastic, a_core_goes_back_and_forth_only_so_often_without_news)
{
    stage_open(2, 1);
    stage.ledger.machine->cores[0].kind = CLAIM_EFFICIENCY;
    stage.ledger.machine->cores[1].kind = CLAIM_PERFORMANCE;
    struct actor *actor = actor_of(0);
    cr_assert_eq(invade(actor, "kind(efficiency) && background"), GRANTED);
    cr_expect_eq(count_losses(actor), POLICY_MOST_LOSSES);
    cr_expect_eq(count_losses(actor), 0);
    want_more(actor, 0);
    cr_expect_eq(count_losses(actor), POLICY_MOST_LOSSES);
}
