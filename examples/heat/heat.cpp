// Usage: heat_cxx [CONSTRAINT...]
// Heat spreads over a plate. Each step asks for the next constraint, and the arrays follow.
#include <claims.hpp>

#include <algorithm>

constexpr std::size_t rows = 96, columns = 80;
constexpr int steps = 24;

using plate = claims::array<double, 2>;
using piece = claims::part<double, 2>;

static void ignite(const plate &cold)
{
    const auto body = [](const piece &heat) {
        for (std::ptrdiff_t i = 0; i < heat.count(0); i++)
            for (std::ptrdiff_t j = 0; j < heat.count(1); j++)
                heat(i, j) = static_cast<double>(heat.global(0, i) * (heat.global(1, j) + 3) % 17);
    };
    claims::for_parts(body, cold);
}

static void diffuse(const plate &from, const plate &to)
{
    const auto body = [](const piece &u, const piece &next) {
        for (std::ptrdiff_t i = 0; i < u.count(0); i++)
            for (std::ptrdiff_t j = 0; j < u.count(1); j++)
                next(i, j) =
                    0.2 * (((u(i - 1, j) + u(i + 1, j)) + (u(i, j - 1) + u(i, j + 1))) + u(i, j));
    };
    from.exchange();
    claims::for_parts(body, from, to);
}

int main(int argc, char **argv)
{
    return claims::job_main(argc, argv, [&] {
        const claims::claim claim("cores(1)");
        const claims::layout layout = claims::layout().halo(1).follow();
        plate now(claim, {rows, columns}, layout), next(claim, {rows, columns}, layout);
        ignite(now);

        std::size_t most_places = 0;
        for (int step = 0; step < steps; step++) {
            claim.reinvade_with(argc > 1 ? argv[1 + step % (argc - 1)] : "cores(1,all)");
            most_places = std::max(most_places, claim.places().size());
            diffuse(now, next);
            std::swap(now, next);
        }
        std::printf("energy %.16E, on up to %zu places\n", now.dot(now), most_places);
        return 0;
    });
}
