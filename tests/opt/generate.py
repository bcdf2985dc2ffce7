"""Seeded random programs on Claims' arrays."""

import random

PRELUDE = r"""
#include <claims.h>

enum { N = 8 };
static const double ROW[N] = {3, 1, 4, 1, 5, 9, 2, 6};

static int64_t seed;
static bool coin(void) { return (seed = (seed * 75 + 74) % 65537) & 4; }

static double *at(const claim_part *part, size_t i, size_t j)
{
    return (double *)claim_part_row(part, (ptrdiff_t)i) + (ptrdiff_t)j * part->stride[1];
}

#define EACH for (size_t i = 0; i < p->count[0]; i++) for (size_t j = 0; j < p->count[1]; j++)
static void add(const claim_part *p, void *arg) { EACH *at(p, i, j) += *at(&p[1], i, j); }
static void number(const claim_part *p, void *arg)
{
    EACH *at(p, i, j) = (double)(claim_part_index(p, 0, i) * 9 + claim_part_index(p, 1, j));
}
static void smear(const claim_part *p, void *arg)
{
    EACH *at(p, i, j) += at(&p[1], i, j)[-p[1].stride[0]];
}

static claim_array make(int rows, int columns, size_t halo)
{
    claim_array array;
    claim_array_spec spec = {CLAIM_F64, 2, {N, N}, .split = {rows, columns}, .halo = {halo}};
    claim_check(claim_array_create(claim_current(), &spec, &array));
    claim_check(claim_array_for(1, &array, number, NULL, 0));
    return array;
}

static void show(claim_array array)
{
    double values[N * N], sum = 0;
    claim_check(claim_array_get(array, 0, N * N, values));
    for (int i = 0; i < N * N; i++)
        sum += values[i] * (i + 1);
    printf("%.17g\n", sum);
    claim_check(claim_array_destroy(array));
}
"""

MAIN = r"""
static int app(int argc, char **argv)
{
    claim_constraint *want = claim_constraint_parse(argv[1]);
    claim_check(claim_reinvade_with(claim_current(), want, NULL, NULL));
    claim_constraint_free(want);
    printf("%u places\n", claim_places(claim_current()));
    for (int round = 0; round < 2; round++) {
CALLS
    }
    return 0;
}

int main(int argc, char **argv) { return claim_main(argc, argv, app); }
"""

SPLITS = ["CLAIM_BLOCK, CLAIM_WHOLE", "CLAIM_WHOLE, CLAIM_BLOCK", "CLAIM_CYCLIC, CLAIM_BLOCK"]


def statements(rng, choices, count, depth=0):
    """Some of them inside branches and loops."""
    for _ in range(count):
        if depth < 2 and rng.random() < 0.3:
            head = rng.choice(["if (coin())", "for (int k = 0; k < 2; k++)", "while (coin())"])
            yield head + " {"
            yield from statements(rng, choices, rng.randint(1, 2), depth + 1)
            if not head.startswith("if") and rng.random() < 0.3:
                yield f"if (coin()) {rng.choice(['break', 'continue'])};"
            yield "}"
        else:
            yield rng.choice(choices)


def broadcasts(rng):
    split = rng.choice(SPLITS)
    yield f"claim_array a = make({split}, 0), b = make({rng.choice([split, *SPLITS])}, 0);"
    for name in "xyz":
        first = rng.choice([0, 0, 1, 4])
        whole = f"claim_view_of({rng.choice('ab')})"
        yield f"claim_view {name} = claim_view_slice({whole}, 0, {first}, {first + 2});"
    yield "claim_view s, w = y;"
    yield "claim_check(claim_view_broadcast(x, y, &s));"
    loop = "claim_check(claim_view_for(2, (claim_view[]){y, s}, add, NULL, 0));"
    choices = [
        *[loop] * 5,
        "claim_check(claim_view_copy(w, s));",
        "claim_check(claim_view_copy(z, s));",
        "claim_check(claim_view_for(1, &w, number, NULL, 0));",
        "claim_check(claim_view_put(claim_view_row(x, 0), ROW));",
        "claim_check(claim_array_put(y.array, 0, N, ROW));",
        "w = x;",
        '{ double t; claim_array_reduce(s.array, CLAIM_SUM, &t); printf("%g\\n", t); }',
        '{ double t; claim_check(claim_view_reduce(s, CLAIM_SUM, &t)); printf("%g\\n", t); }',
    ]
    yield from statements(rng, choices, rng.randint(1, 3))
    yield loop
    yield "claim_check(claim_array_destroy(s.array));"
    yield "show(a); show(b);"


def halos(rng):
    yield f"claim_array a = make({SPLITS[0]}, 1), b = make({SPLITS[0]}, 1), c = a;"
    smear = "claim_check(claim_array_for(2, (claim_array[]){b, a}, smear, NULL, 0));"
    choices = [
        *["claim_check(claim_array_exchange(a));"] * 4,
        smear,
        "claim_check(claim_array_put(c, 3 * N, N, ROW));",
        "claim_check(claim_array_for(2, (claim_array[]){a, b}, add, NULL, 0));",
        "c = b;",
    ]
    yield from statements(rng, choices, 5)
    yield choices[0]
    yield smear
    yield "show(a); show(b);"


def misuses(rng):
    """Each use prints its line and whether it succeeded."""
    yield f"claim_array a = make({SPLITS[0]}, 0), b = make({SPLITS[0]}, 0), c = a; double t;"
    use = 'printf("use %d %d\\n", __LINE__, claim_array_get({}, 0, 1, &t) == CLAIM_OK);'
    choices = [use.format(name) for name in "abcabc"]
    choices += [f"claim_array_destroy({name});" for name in "abc"]
    choices += ["c = b;", "a = c;", f"b = make({SPLITS[0]}, 0);"]
    yield from statements(rng, choices, 8)


def program(seed, kinds, count):
    rng = random.Random(seed)
    bodies = ["\n".join(kinds[i % len(kinds)](rng)) for i in range(count)]
    cases = "".join(f"static void case_{i}(void)\n{{\n{b}\n}}\n" for i, b in enumerate(bodies))
    return PRELUDE + cases + MAIN.replace("CALLS", "".join(f"case_{i}();" for i in range(count)))
