/* The link between two ranks: large and unwanted bodies, busy receivers, and the job's end. */
#include "base/spin.h"
#include "runtime/hosts.h"
#include "tests/runtime/fixture.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SEVERAL_PIECES = 17 << 20, OWN_BODY = 64 << 10 };

#ifdef __SANITIZE_ADDRESS__
enum { HAS_ASAN = true };
#else
enum { HAS_ASAN = false };
#endif

static SHARED atomic_uint entered, released, visits;
static unsigned char closure[SEVERAL_PIECES];

static void two_tiles(void)
{
    simulate_tiles(2, 1);
}

TestSuite(link, .init = two_tiles, .timeout = 10);

static void on_both_ranks(claim_fn *fn)
{
    cr_assert_eq(run_in("places(2)", fn, NULL), CLAIM_OK, "%s", claim_error());
}

static claim_place far_place(void)
{
    return claim_nth_place(claim_current(), 1);
}

static void visit(void *arg)
{
    (void)arg;
    visits++;
}

static void advance_marks(void *arg)
{
    for (size_t at = 0; at < SEVERAL_PIECES; at += 4099)
        ((unsigned char *)arg)[at] += (unsigned char)(at % 251);
}

static void send_several_pieces(void *arg)
{
    (void)arg;
    advance_marks(closure);
    CHECK(claim_at(far_place(), advance_marks, closure, sizeof closure) == CLAIM_OK);
    for (size_t at = 0; at < SEVERAL_PIECES; at += 4099)
        CHECK(closure[at] == (unsigned char)(at % 251 * 2));
}

Test(link, a_closure_of_several_pieces_comes_back_whole)
{
    on_both_ranks(send_several_pieces);
}

static void send_to_a_place_that_left(void *arg)
{
    (void)arg;
    const claim_place gone = far_place();
    CHECK(reinvade_with(claim_current(), "cores(1)", NULL, NULL) == CLAIM_OK);
    memset(closure, 0xff, sizeof closure);
    CHECK(claim_at(gone, visit, closure, OWN_BODY) == CLAIM_NO_SUCH_PLACE);
    CHECK(claim_at(gone, visit, closure, sizeof closure) == CLAIM_NO_SUCH_PLACE);
    CHECK(reinvade(claim_current(), "places(2)") == CLAIM_OK);
    CHECK(claim_at(far_place(), visit, closure, OWN_BODY) == CLAIM_OK && visits == 1);
}

Test(link, a_refused_closure_is_dropped_without_harm)
{
    on_both_ranks(send_to_a_place_that_left);
}

static claim_status stop_polling(void *arg)
{
    (void)arg;
    entered++;
    spin_until(&released, 1);
    return CLAIM_OK;
}

static void send_while_nobody_polls(void *arg)
{
    (void)arg;
    CHECK(host_post(1, stop_polling, NULL, 0) == CLAIM_OK);
    spin_until(&entered, 1);
    enum { BELOW_FLOW_CONTROL = 1000 };
    for (size_t i = 0; i < BELOW_FLOW_CONTROL; i++)
        claim_at_async(far_place(), visit, closure, i % 100 == 0 ? OWN_BODY : 1 + 5 * i);
    released++;
    spin_until(&visits, BELOW_FLOW_CONTROL);
}

Test(link, sends_wait_for_no_receiver_and_go_on_while_the_sender_computes)
{
    on_both_ranks(send_while_nobody_polls);
}

static claim_status check_posted(void *arg)
{
    pthread_attr_t attributes;
    void *stack = NULL;
    size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &stack, &size);
    pthread_attr_destroy(&attributes);
    /* ASan may move a frame's variables off the stack. */
    const bool on_stack = (uintptr_t)arg - (uintptr_t)stack < size || HAS_ASAN;
    entered += on_stack && ((unsigned char *)arg)[HOST_POST_BYTES - 1] == 7;
    visits++;
    return CLAIM_OK;
}

static void post_the_largest(void *arg)
{
    (void)arg;
    closure[HOST_POST_BYTES - 1] = 7;
    CHECK(host_post(1, check_posted, closure, HOST_POST_BYTES + 1) == CLAIM_INVALID);
    CHECK(host_post(1, check_posted, closure, HOST_POST_BYTES) == CLAIM_OK);
    spin_until(&visits, 1);
    CHECK(entered == 1);
}

Test(link, a_posted_closure_needs_no_heap_at_its_receiver)
{
    on_both_ranks(post_the_largest);
}

static void send_home_for_good(void *arg)
{
    (void)arg;
    for (;;)
        (void)claim_at(claim_nth_place(claim_current(), 0), visit, closure, OWN_BODY);
}

static void exit_amid_traffic(void *arg)
{
    (void)arg;
    for (int i = 0; i < 4; i++)
        claim_at_async(far_place(), send_home_for_good, NULL, 0);
    while (visits < 20)
        CHECK(claim_at(far_place(), do_nothing, NULL, 0) == CLAIM_OK);
    for (int i = 0; i < 20; i++)
        claim_at_async(far_place(), do_nothing, closure, OWN_BODY);
    exit(EXIT_SUCCESS);
}

Test(link, exit_ends_all_ranks_while_bodies_are_on_their_way)
{
    on_both_ranks(exit_amid_traffic);
    cr_assert(false, "exit returned");
}

static claim_status refuse(void *arg)
{
    (void)arg;
    return host_call(MOST_HOSTS, refuse, NULL, 0);
}

static void be_refused_at_home(void *arg)
{
    (void)arg;
    for (int i = 0; i < 20; i++)
        CHECK(host_call(0, refuse, NULL, 0) == CLAIM_INVALID);
}

static void fail_and_then_wait(void *arg)
{
    (void)arg;
    workers_spin = true; /* and so they poll, as on a real machine */
    for (int i = 0; i < 20; i++) {
        CHECK(claim_at(far_place(), NULL, NULL, 0) == CLAIM_INVALID);
        CHECK(claim_at(far_place(), be_refused_at_home, NULL, 0) == CLAIM_OK);
        CHECK(error_mentions("no function"));
    }
}

Test(link, a_handler_leaves_the_waiting_workers_error_alone)
{
    on_both_ranks(fail_and_then_wait);
}

static void export_and_unload(void *arg)
{
    (void)arg;
    void *library = dlopen(UNLOADABLE, RTLD_NOW);
    CHECK(library != NULL);
    if (library == NULL)
        return;
    any_fn *fn = (any_fn *)dlsym(library, "unloadable");
    const uint64_t exported = function_export(fn);
    CHECK(fn != NULL && function_import(exported) == fn);
    CHECK(dlclose(library) == 0);
    CHECK(function_import(exported) == NULL && error_mentions("has not loaded"));
}

Test(link, a_function_of_an_unloaded_library_is_refused)
{
    on_both_ranks(export_and_unload);
}

static void meet(void *arg)
{
    (void)arg;
    claim_barrier();
}

static void lead_teams(void *arg)
{
    (void)arg;
    for (int i = 0; i < 5; i++)
        CHECK(claim_team(meet, NULL, 0) == CLAIM_OK);
}

static void lead_teams_at(void *index)
{
    const claim_place place = claim_nth_place(claim_current(), *(const unsigned *)index);
    CHECK(claim_at(place, lead_teams, NULL, 0) == CLAIM_OK);
}

Test(link, background_teams_do_not_each_keep_the_host_that_the_other_needs)
{
    claim_t claims[2];
    for (unsigned i = 0; i < 2; i++) {
        cr_assert_eq(invade("places(2) && wait(5s)", &claims[i]), CLAIM_OK);
        cr_assert_eq(reinvade(claims[i], "cores(1,all) && background"), CLAIM_OK);
        cr_assert_eq(claim_places(claims[i]), 2);
    }
    for (int round = 0; round < 20; round++) {
        claim_scope scope;
        claim_finish_begin(&scope);
        for (unsigned i = 0; i < 2; i++)
            claim_infect_async(claims[i], lead_teams_at, &i, sizeof i);
        cr_assert_eq(claim_finish_end(&scope), CLAIM_OK, "%s", claim_error());
    }
}
