#include "tests/runtime/expect.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(place, .init = four_tiles_of_two, .timeout = 20);

static claim_place next_place(void)
{
    claim_place_info here;
    CHECK(claim_place_inspect(claim_here(), &here) == CLAIM_OK);
    return claim_nth_place(here.claim, (here.index + 1) % claim_places(here.claim));
}

static void tell_where(void *place)
{
    *(claim_place *)place = claim_here();
}

static void overwrite_and_fail(void *number)
{
    *(int *)number = 2;
    claim_fail(CLAIM_FAILED, "far away");
}

static void visit_each_place(void *arg)
{
    (void)arg;
    const claim_t claim = claim_current();
    CHECK(claim_places(claim) == 4 && claim_here().id == claim_nth_place(claim, 0).id);
    for (unsigned i = 0; i < 4; i++) {
        claim_place where = {0};
        CHECK(claim_at(claim_nth_place(claim, i), tell_where, &where, sizeof where) == CLAIM_OK);
        CHECK(where.id == claim_nth_place(claim, i).id);

        int number = 1;
        CHECK(claim_at(where, overwrite_and_fail, &number, sizeof number) == CLAIM_FAILED);
        CHECK(number == 1 && error_mentions("far away"));
    }
}

Test(place, at_copies_back_on_success_only)
{
    OK(run_in("cores(8)", visit_each_place, NULL));
}

static SHARED atomic_uint arrivals;

static void hop(void *arg)
{
    unsigned left = *(unsigned *)arg;
    count_one(&arrivals);
    if (left-- > 0)
        claim_at_async(next_place(), hop, &left, sizeof left);
    else
        claim_fail(CLAIM_FAILED, "the end of the road");
}

Test(place, a_finish_follows_a_chain_of_hops)
{
    EXPECT_STATUS(run_in("cores(8)", hop, &(unsigned){3000}), CLAIM_FAILED);
    cr_expect_eq(arrivals, 3001);
}

static void call_next(void *arg)
{
    unsigned *depth = arg;
    if (*depth < 40) {
        ++*depth;
        CHECK(claim_at(next_place(), call_next, depth, sizeof *depth) == CLAIM_OK);
    }
}

Test(place, calls_go_round_places_of_one_core)
{
    unsigned depth = 0;
    OK(run_in("cores(4) && places(4)", call_next, &depth));
    cr_expect_eq(depth, 40);
}

static SHARED atomic_uint most_threads;

static void count_threads(void *arg)
{
    (void)arg;
    most_threads = thread_count();
}

static void answer_slowly(void *arg)
{
    (void)arg;
    if (atomic_fetch_add(&arrivals, 1) == 0) {
        usleep(50000);
        CHECK(claim_at(claim_nth_place(claim_current(), 0), count_threads, NULL, 0) == CLAIM_OK);
    }
}

static void ask_next_place(void *arg)
{
    CHECK(claim_at(next_place(), answer_slowly, arg, 0) == CLAIM_OK);
}

static void ask_from_many_activities(void *arg)
{
    for (int i = 0; i < 3000; i++)
        claim_async(ask_next_place, arg, 0);
}

Test(place, blocked_activities_do_not_each_get_a_thread)
{
    OK(run_in("cores(2) && places(2)", ask_from_many_activities, NULL));
    cr_expect_eq(arrivals, 3000);
    cr_expect_lt(most_threads, 300);
}

struct words {
    const char *text;
};

static SHARED atomic_uint released;

static size_t pack_words(const void *object, void *bytes, size_t capacity)
{
    const char *text = ((const struct words *)object)->text;
    if (strlen(text) < capacity)
        memcpy(bytes, text, strlen(text) + 1);
    return strlen(text) + 1;
}

static void *unpack_words(const void *bytes, size_t size)
{
    struct words *words = size > 1 ? malloc(sizeof *words + size) : NULL;
    if (words != NULL)
        words->text = memcpy(words + 1, bytes, size);
    return words;
}

static void release_words(void *object)
{
    count_one(&released);
    free(object);
}

static const claim_serializer words_serializer = {pack_words, unpack_words, release_words};

static void read_words(void *arg)
{
    CHECK(strcmp(((const struct words *)arg)->text, "deep") == 0);
}

static void read_words_later(void *arg)
{
    claim_async(read_words, arg, sizeof(struct words));
}

static void send_words(void *arg)
{
    read_words(arg);
    char text[] = "deep";
    const struct words words = {text};
    CHECK(claim_at_deep(next_place(), read_words, &words, &words_serializer) == CLAIM_OK);
    claim_at_async_deep(next_place(), read_words_later, &words, &words_serializer);
    text[0] = '\0';
    CHECK(claim_at_deep(next_place(), read_words, &words, &words_serializer) == CLAIM_NO_MEMORY);
    CHECK(claim_at_deep(next_place(), read_words, &words, NULL) == CLAIM_INVALID);
}

Test(place, a_deep_copy_is_private_and_outlives_what_it_spawns)
{
    claim_t claim;
    OK(invade("cores(8)", &claim));
    OK(claim_infect_deep(claim, send_words, &(struct words){"deep"}, &words_serializer));
    cr_expect_eq(released, 3);
}

struct tally {
    claim_place place;
    atomic_uint uses;
};

static SHARED atomic_uint made, uses_seen;

static claim_status make_tally(void *value, void *arg)
{
    (void)arg;
    count_one(&made);
    ((struct tally *)value)->place = claim_here();
    /* Others ask for the value while this waits. */
    return claim_at(next_place(), do_nothing, NULL, 0);
}

static void finish_tally(void *value, void *arg)
{
    (void)arg;
    uses_seen += ((struct tally *)value)->uses;
}

static void use_tally(void *local)
{
    struct tally *tally = claim_local_get(*(claim_local *)local);
    CHECK(tally != NULL && tally->place.id == claim_here().id);
    if (tally != NULL)
        count_one(&tally->uses);
}

static void use_tally_everywhere(void *local)
{
    CHECK(claim_team(use_tally, local, sizeof(claim_local)) == CLAIM_OK);
}

Test(place, local_storage_follows_arrivals_departures_and_the_retreat)
{
    claim_t claim;
    claim_local local;
    OK(invade("cores(2) && places(1)", &claim));
    const claim_local_spec spec = {sizeof(struct tally), make_tally, finish_tally, NULL, 0};
    OK(claim_local_create(claim, &spec, &local));
    OK(reinvade(claim, "cores(8)"));
    OK(claim_infect(claim, use_tally_everywhere, &local, sizeof local));
    cr_expect_eq(made, 4);

    OK(reinvade_with(claim, "cores(2) && places(1)", NULL, NULL));
    cr_expect_eq(uses_seen, 6);
    OK(claim_retreat(claim));
    cr_expect_eq(uses_seen, 8);
    EXPECT_STATUS(claim_local_destroy(local), CLAIM_INVALID);
}

Test(place, a_claim_can_be_inspected)
{
    claim_t claim;
    OK(invade("cores(99) || cores(4) && places(2)", &claim));
    cr_expect_eq(claim_alternative(claim), 1);
    const claim_place second = claim_nth_place(claim, 1);
    claim_place_info info;
    OK(claim_place_inspect(second, &info));
    cr_expect(info.claim.id == claim.id && info.index == 1 && info.cores == 2);
    cr_expect_eq(info.numa_node, info.tile);
    unsigned cpus[2];
    cr_expect_eq(claim_place_cpus(second, cpus, 2), 2);
    cr_expect(cpus[0] == 2 * info.tile && cpus[1] == cpus[0] + 1);
    char text[80];
    cr_expect_eq(claim_describe(claim, text, sizeof text), strlen(text));
    cr_expect_str_eq(text, info.host == 0 ? "4 cores in 2 places: CPUs 0-1 | 2-3"
                                          : "4 cores in 2 places: CPUs 0-1 | 2-3 of rank 1");
    cr_expect_eq(claim_nth_place(claim, 2).id, 0);

    unsigned char *memory = claim_alloc(claim_nth_place(claim, 0), 3 << 20);
    cr_assert_not_null(memory);
    cr_expect_eq(memory[(3 << 20) - 1]++, 0);
    claim_free(memory, 3 << 20);
}

static int twice(int number)
{
    return 2 * number;
}

struct application {
    claim_function function;
    int number;
};

static void apply(void *arg)
{
    struct application *application = arg;
    claim_any_fn *fn = NULL;
    CHECK(claim_function_import(application->function, &fn) == CLAIM_OK);
    application->number = ((int (*)(int))fn)(application->number);
}

static void send_function(void *arg)
{
    (void)arg;
    struct application application = {.number = 21};
    CHECK(claim_function_export(NULL, &application.function) == CLAIM_INVALID);
    CHECK(claim_function_import(application.function, &(claim_any_fn *){0}) == CLAIM_INVALID);
    CHECK(claim_function_export((claim_any_fn *)twice, &application.function) == CLAIM_OK);
    CHECK(claim_at(next_place(), apply, &application, sizeof application) == CLAIM_OK);
    CHECK(application.number == 42);
}

Test(place, a_function_handle_travels_inside_a_closure)
{
    OK(run_in("cores(8)", send_function, NULL));
}

static void await_interrupt(size_t begin, size_t end, void *arg)
{
    (void)begin, (void)end, (void)arg;
    while (!claim_interrupted())
        usleep(100);
}

static void loop_until_interrupted(void *arg)
{
    CHECK(claim_for(0, SIZE_MAX, await_interrupt, arg) == CLAIM_INTERRUPTED);
}

static void check_resumed(void *arg)
{
    (void)arg;
    CHECK(!claim_interrupted());
}

static void interrupt_all_places(void *arg)
{
    claim_scope scope;
    claim_finish_begin(&scope);
    for (unsigned i = 1; i < claim_places(claim_current()); i++)
        claim_at_async(claim_nth_place(claim_current(), i), loop_until_interrupted, arg, 0);
    claim_interrupt();
    CHECK(claim_finish_end(&scope) == CLAIM_OK);
    CHECK(claim_resume() == CLAIM_OK);
    CHECK(claim_team(check_resumed, NULL, 0) == CLAIM_OK);
}

Test(place, an_interrupt_and_a_resume_reach_every_place)
{
    OK(run_in("cores(8)", interrupt_all_places, NULL));
}

static SHARED atomic_uint finished_values;

static void make_value(void *local)
{
    CHECK(claim_local_get(*(const claim_local *)local) != NULL);
}

static claim_local make_values_at_both_places(const claim_local_spec *spec)
{
    claim_local local = {0};
    CHECK(claim_local_create(claim_current(), spec, &local) == CLAIM_OK);
    for (unsigned i = 0; i < 2; i++)
        CHECK(claim_at(claim_nth_place(claim_current(), i), make_value, &local, sizeof local) ==
              CLAIM_OK);
    return local;
}

/* The first call comes after the handle has ended, and before the other host hears of that. */
static void finish_and_begin_anew(void *value, void *arg)
{
    (void)value, (void)arg;
    if (finished_values++ == 0)
        make_values_at_both_places(&(claim_local_spec){.size = 1});
}

static void destroy_while_creating(void *arg)
{
    (void)arg;
    const claim_local_spec spec = {.size = 1, .finish = finish_and_begin_anew};
    CHECK(claim_local_destroy(make_values_at_both_places(&spec)) == CLAIM_OK);
}

Test(place, storage_ends_at_every_place_though_other_storage_begins_meanwhile)
{
    OK(run_in("places(2)", destroy_while_creating, NULL));
    cr_expect_eq(finished_values, 2);
}
