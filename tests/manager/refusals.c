/* What a refusal says can be had, by which a client finds the most without trial grants. */
#include "tests/manager/stage.h"

TestSuite(refusals, .fini = stage_close, .timeout = 10);

Test(refusals, they_lead_to_the_most_places_and_then_to_the_most_cores)
{
    stage_open(4, 4);
    cr_assert_eq(invade(actor_in_mask("0-8"), "cores(9)"), GRANTED);
    struct actor *actor = actor_of(0);
    cr_assert_eq(invade(actor, "cores(12) && places(3,all) && wait(0s)"), REFUSED);
    cr_assert_eq(actor->available, 2);
    cr_assert_eq(invade(actor, "cores(12) && places(2,all) && wait(0s)"), REFUSED);
    cr_assert_eq(actor->available, 7);
    cr_expect_eq(invade(actor, "cores(7) && places(2,all) && wait(0s)"), GRANTED);
}

Test(refusals, no_share_is_counted_on_from_a_reservation)
{
    stage_open(1, 4);
    profile_declare_reservation();
    struct actor *reservation = actor_of(0), *large = actor_of(0);
    invade(reservation, "cores(1,3)");
    cr_assert_eq(invade(large, "cores(2)"), UNANSWERED);
    cr_expect_not(is_unsettled(reservation));
}
