#include "calls.h"

#include <claims.hpp>

static claims::array<double> array;

void cxx_prepare()
{
    array = claims::array<double>(subject.array);
}

void cxx_for()
{
    claims::parallel_for(0, subject.size, [](std::size_t i) { subject.values[i] += 1; });
}

void cxx_sum()
{
    claims::sum(0, subject.size, [](std::size_t i) { return subject.values[i]; });
}

void cxx_async()
{
    const claims::finish finish;
    for (std::size_t i = 0; i < subject.size; i++)
        claims::async([i] { (void)i; });
}

void cxx_anywhere()
{
    const claims::finish finish;
    for (std::size_t i = 0; i < subject.size; i++)
        claims::async_anywhere([i] { (void)i; });
}

void cxx_after()
{
    const claims::events done(subject.size);
    const claims::finish finish;
    for (std::size_t i = 0; i < subject.size; i++) {
        claims::async_after({done[i]}, [i] { (void)i; });
        claims::post(done[i]);
    }
}

void cxx_at()
{
    for (std::size_t i = 0; i < subject.size; i++)
        claims::at(claim_here(), [i] { return i; });
}

void cxx_all_reduce()
{
    claims::team([size = subject.size] {
        for (std::size_t i = 0; i < size; i++)
            claims::all_reduce(1.0);
    });
}

void cxx_parts()
{
    claims::for_parts(
        [](const auto &part) {
            for (std::ptrdiff_t i = 0; i < part.count(0); i++)
                part(i) += 1;
        },
        array);
}

void cxx_get_each()
{
    for (std::size_t i = 0; i < subject.size; i++)
        subject.values[i] = array.get({i});
}

void cxx_reduce()
{
    array.reduce(CLAIM_MAX);
}
