// claims::task, with calls that stay and calls that another core takes.
#include <atomic>
#include <claims.h>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <thread>

static void expect(bool holds, const char *what)
{
    if (!holds) {
        (void)std::fprintf(stderr, "not so: %s\n", what);
        std::abort();
    }
}

static long fib(int n)
{
    if (n < 2)
        return n;
    claims::task first([=] { return fib(n - 1); });
    claims::task second(fib, n - 2);
    return first.sync() + second.sync();
}

static void check(bool stolen)
{
    expect(fib(20) == 6765, "a recursion gives its result");
    std::atomic<int> started{0};
    const auto await = [&](int count) {
        while (stolen && started < count)
            std::this_thread::yield();
    };
    claims::task moved([&](std::unique_ptr<int> value) { return started++, std::move(value); },
                       std::make_unique<int>(7));
    await(1);
    expect(*moved.sync() == 7, "arguments and results are moved");

    claims::task throwing([&] { started++, throw std::runtime_error("on purpose"); });
    await(2);
    bool caught = false;
    try {
        throwing.sync();
    } catch (const std::runtime_error &) {
        caught = true;
    }
    expect(caught, "sync throws what the call threw");

    const auto shared = std::make_shared<int>();
    {
        claims::task abandoned([&] { return started++, shared; });
        await(3);
    }
    expect(started == 3 && shared.use_count() == 1, "the destructor syncs, and drops the result");
}

static int app(int /*argc*/, char ** /*argv*/)
{
    check(false);
    claim_constraint *want = claim_constraint_parse("cores(2)");
    claim_check(claim_reinvade(claim_current(), want));
    claim_constraint_free(want);
    check(true);
    return 0;
}

int main(int argc, char **argv)
{
    setenv("CLAIMS_TOPOLOGY", "core:2 pu:1", 1);
    setenv("CLAIMS_MANAGER", "private", 1);
    return claim_main(argc, argv, app);
}
