// <claims.hpp> in a claim of two places, which may be in two processes.
#include <claims.hpp>

#include <atomic>
#include <numeric>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static void expect(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    (void)std::fprintf(stderr, "line %d: %s\n", line, condition);
    std::abort();
}

struct bad_cell : std::runtime_error {
    explicit bad_cell(std::size_t at) : std::runtime_error("bad cell " + std::to_string(at)), at(at)
    {
    }
    std::size_t at;
};

template <class Exception, class F> static Exception caught(F body)
{
    try {
        body();
    } catch (const Exception &exception) {
        return exception;
    }
    throw std::logic_error("nothing was thrown");
}

static claims::place far_place()
{
    return claims::current().places().back();
}

static bool is_in_this_process(claims::place place)
{
    claim_place_info info;
    claims::check(claim_place_inspect(place, &info));
    return info.host == 0;
}

static long fib(int n)
{
    if (n < 2)
        return n;
    long first, second;
    {
        const claims::finish finish;
        claims::async([&first, n] { first = fib(n - 1); });
        second = fib(n - 2);
    }
    return first + second;
}

static void activities_take_any_lambda()
{
    EXPECT(fib(20) == 6765);
    const auto count = std::make_shared<std::atomic<int>>(0);
    {
        const claims::finish finish;
        for (int i = 0; i < 100; i++)
            claims::async([count, one = std::make_unique<int>(1)] { *count += *one; });
    }
    EXPECT(*count == 100 && count.use_count() == 1);
}

static double half(std::size_t i)
{
    return static_cast<double>(i) / 2;
}

static void loops_cover_their_range()
{
    claims::parallel_for(0, 5, half);
    EXPECT(static_cast<int>(claims::sum(0, 5, half)) == 5);
    std::vector<int> seen(10000);
    claims::parallel_for(5, seen.size(), [&](std::size_t i) { seen[i]++; });
    EXPECT(std::accumulate(seen.begin(), seen.end(), 0) == 9995 && seen[4] == 0);
    EXPECT(claims::sum(0, 1001, [](std::size_t i) { return static_cast<double>(i); }) == 500500);
    const auto first_nonzero = [](std::size_t left, std::size_t right) {
        return left != 0 ? left : right;
    };
    const auto late = [](std::size_t i) { return i >= 777 ? i : 0; };
    EXPECT(claims::reduce(0, 100000, std::size_t{0}, late, first_nonzero) == 777);
}

static void an_exception_keeps_its_type_and_leaves_the_claim_whole()
{
    const auto throw_at_7 = [](std::size_t i) {
        if (i == 7)
            throw bad_cell(i);
    };
    EXPECT(caught<bad_cell>([&] { claims::parallel_for(0, 100, throw_at_7); }).at == 7);
    EXPECT(caught<int>([] {
               const claims::finish outer;
               claims::async([] {
                   const claims::finish inner;
                   claims::async([] { throw 42; });
               });
           }) == 42);
    const bad_cell first = caught<bad_cell>([] {
        const claims::finish finish;
        for (std::size_t i = 0; i < 3000; i++)
            claims::async([i] { throw bad_cell(i); });
    });
    EXPECT(first.what() == "bad cell " + std::to_string(first.at));
    loops_cover_their_range();
}

static void a_finish_waits_while_its_own_exception_passes()
{
    std::atomic<std::size_t> inner = 0;
    EXPECT(caught<int>([&] {
               const claims::finish finish;
               claims::async([&] {
                   inner = caught<bad_cell>([] {
                               const claims::finish nested;
                               claims::async([] { throw bad_cell(3); });
                           }).at;
                   throw bad_cell(4);
               });
               throw 5;
           }) == 5);
    EXPECT(inner == 3);
}

static void events_order_activities_at_any_place()
{
    const claims::events done(3);
    int order = 0;
    {
        const claims::finish finish;
        claims::async_after({done[0], done[1]}, [&] {
            order = 10 * order + 2;
            claims::post(done[2]);
        });
        claims::async_anywhere([first = done[0]] { claims::post(first); });
        claims::wait(done[0]);
        order = 1;
        claims::at_async(far_place(), [second = done[1]] { claims::post(second); });
        claims::wait(done[2]);
    }
    EXPECT(order == 12);
    EXPECT(caught<claims::error>([&] { claims::wait(done[3]); }).status() == CLAIM_INVALID);
}

static void calls_at_a_place_return_values_and_exceptions()
{
    const claims::place far = far_place();
    const claims::packed<std::optional<int>> maybe = std::optional<int>(2);
    EXPECT(claims::at(far, [k = 40, maybe] { return k + **maybe; }) == 42);
    EXPECT(claims::at(far, [] { return claims::here(); }).id == far.id);

    const auto fail = [far] {
        const claims::finish finish;
        claims::at_async(far, [] { throw bad_cell(9); });
    };
    std::string word = "shared";
    const auto append = [&] {
        return claims::at(far, claims::in_process([&] { return word + "!"; }));
    };
    if (is_in_this_process(far)) {
        EXPECT(caught<bad_cell>(fail).at == 9);
        EXPECT(append() == "shared!");
    } else {
        const auto error = caught<claims::error>(fail);
        EXPECT(error.status() == CLAIM_FAILED && error.what() == std::string("bad cell 9"));
        EXPECT(caught<claims::error>(append).status() == CLAIM_INVALID);
    }
}

static void arrays_are_typed_and_indexed()
{
    const claims::array<int, 2> grid(claims::current(), {7, 5},
                                     claims::layout().split(1, CLAIM_CYCLIC, 2));
    claims::team([grid] {
        const auto all = grid.open();
        const auto own = all.share();
        for (std::ptrdiff_t i = 0; i < own.count(0); i++)
            for (std::ptrdiff_t j = 0; j < own.count(1); j++)
                own(i, j) = static_cast<int>(5 * own.global(0, i) + own.global(1, j));
        EXPECT(claims::all_reduce(1U) == claim_team_size());
    });
    std::vector<int> expected(35);
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT(grid.to_vector() == expected && grid.get({6, 3}) == 33);
    grid.put({0, 4}, 100);
    EXPECT(grid.reduce(CLAIM_MAX) == 100);
    EXPECT(caught<claims::error>([&] {
               grid.get({0, 5});
           }).what() == std::string("index 5 is beyond the extent 5 of dimension 1"));
    EXPECT(caught<claims::error>([&] { (void)claims::array<float, 2>(grid.handle()); }).status() ==
           CLAIM_INVALID);

    const auto throw_in_loop = [&] {
        claims::for_parts([](const auto &) { throw std::runtime_error("no"); }, grid);
    };
    EXPECT(caught<std::runtime_error>(throw_in_loop).what() == std::string("no"));
    EXPECT(caught<int>([&] {
               const auto part = grid.open();
               throw 1;
           }) == 1);
    grid.destroy();
}

static void an_exception_cancels_a_change(const claims::claim &claim)
{
    const auto refuse = [](const claims::change &change) { throw change.leaving.size(); };
    EXPECT(caught<std::size_t>([&] { claim.reinvade_with("places(1)", refuse); }) == 1);
    EXPECT(claim.places().size() == 2);
    EXPECT(caught<claims::error>([&] { claim.reinvade("coers(2)"); }).status() == CLAIM_INVALID);
}

int main(int argc, char **argv)
{
    return claims::job_main(argc, argv, [] {
        claim_t ended;
        {
            const claims::claim claim("places(2)");
            ended = claim.handle();
            EXPECT(claim.infect([] { return std::string("home"); }) == "home");
            for (const auto test :
                 {activities_take_any_lambda, loops_cover_their_range,
                  an_exception_keeps_its_type_and_leaves_the_claim_whole,
                  a_finish_waits_while_its_own_exception_passes,
                  events_order_activities_at_any_place,
                  calls_at_a_place_return_values_and_exceptions, arrays_are_typed_and_indexed})
                claim.infect(test);
            an_exception_cancels_a_change(claim);
        }
        EXPECT(claim_places(ended) == 0);
        std::puts("passed");
        return 0;
    });
}
