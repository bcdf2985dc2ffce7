// usage: in-cxx fib|loop|stencil
#include "work.h"

#include <bench.h>
#include <claims.hpp>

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

static double values[LOOP_LENGTH];

static double loops()
{
    for (int i = 0; i < LOOPS; i++)
        claims::parallel_for(0, LOOP_LENGTH, [](std::size_t k) { values[k] += 1; });
    return values[LOOP_LENGTH - 1];
}

static double stencil()
{
    const claims::layout layout = claims::layout().halo(1);
    claims::array<double, 2> now(claims::current(), {GRID, GRID}, layout),
        later(claims::current(), {GRID, GRID}, layout);
    const auto sweep = [](const auto &u, const auto &next) {
        for (std::ptrdiff_t i = 0; i < u.count(0); i++)
            for (std::ptrdiff_t j = 0; j < u.count(1); j++)
                next(i, j) = 0.25 * ((u(i - 1, j) + u(i + 1, j)) + (u(i, j - 1) + u(i, j + 1))) + 1;
    };
    for (int i = 0; i < SWEEPS; i++) {
        now.exchange();
        claims::for_parts(sweep, now, later);
        std::swap(now, later);
    }
    return now.reduce(CLAIM_SUM);
}

int main(int argc, char **argv)
{
    bench_require(argc == 2, "give a case");
    claims::claim("cores(2) && places(1)").infect([name = std::string(argv[1])] {
        const double start = bench_now();
        const double answer = name == "fib"    ? static_cast<double>(fib(FIB_OF))
                              : name == "loop" ? loops()
                                               : stencil();
        bench_report("cost", (bench_now() - start) * 1e3);
        bench_report("answer", answer);
    });
}
