/* Times policy_decide() on a full machine while claims come and go: decide TILES CORES CLAIMS. */
#include "bench.h"
#include "books.h"

enum { USERS = 4, TIMED_CORES = 600000 };

static const unsigned CONCAVE[] = {100, 190, 270, 340, 400, 450, 480, 490};
static const unsigned UNEVEN[] = {100, 195, 200, 380, 385, 390, 395, 700};

/* Claims take these in turn. */
static const struct demand DEMANDS[] = {
    {1, CLAIM_ALL, 1, CLAIM_ALL, .elasticity = PLAIN},
    {1, CLAIM_ALL, 1, CLAIM_ALL, .elasticity = ELASTIC},
    {2, 16, 1, CLAIM_ALL, .curve = CONCAVE, .curve_count = 8},
    {1, 8, 1, 1, .curve = UNEVEN, .curve_count = 8},
    {1, 12, 1, CLAIM_ALL, .memory_per_core = 1 << 20},
    {2, 2, 1, CLAIM_ALL, .elasticity = PLAIN},
    {1, CLAIM_ALL, 1, CLAIM_ALL, .elasticity = BACKGROUND},
};

static void start_claim(struct books *books, unsigned i, uint64_t turn)
{
    books_start(books, i, &DEMANDS[i % (sizeof DEMANDS / sizeof *DEMANDS)], turn);
}

/* Returns the seconds that the decision took, and adds the cores in use to `used`. */
static double decide(struct books *books, double *used)
{
    double start = bench_now();
    books_decide(books);
    double seconds = bench_now() - start;
    books_apply(books);
    for (unsigned i = 0; i < books->input.claim_count; i++)
        *used += books->claims[i].held_count;
    return seconds;
}

int main(int argc, char **argv)
{
    unsigned claim_count = (unsigned)bench_argument(argc, argv, 3);
    bench_require(claim_count > 0, "there must be a claim");
    struct books books =
        books_open((unsigned)bench_argument(argc, argv, 1), (unsigned)bench_argument(argc, argv, 2),
                   claim_count, claim_count < USERS ? claim_count : USERS);
    books.input.claim_count = claim_count;
    for (unsigned i = 0; i < claim_count; i++)
        start_claim(&books, i, i);
    double used = 0, seconds = 0, first = decide(&books, &used);
    unsigned cores = books.machine->core_count, rounds = 1 + TIMED_CORES / (cores + 8);
    /* Each decision has one requester: a new claim in the place of an old one, or a reinvade. */
    for (unsigned round = 0; round < rounds; round++) {
        unsigned i = (unsigned)((uint64_t)round * 7919 % claim_count);
        if (round % 3 == 0)
            start_claim(&books, i, claim_count + round);
        else
            books.claims[i].role = POLICY_ASKING;
        seconds += decide(&books, &used);
    }
    bench_report("cost", seconds / rounds / claim_count * 1e9);
    bench_report("decision-us", seconds / rounds * 1e6);
    bench_report("all-asking-us", first * 1e6);
    bench_report("cores-in-use", used / (rounds + 1));
    books_close(&books);
    return 0;
}
