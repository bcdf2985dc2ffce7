/* simulate [CORES [MIX]]: mixes of jobs under three schedulers. See docs/simulation.md. */
#include "bench.h"
#include "world.h"

#include <stdio.h>
#include <string.h>

enum { CLAIMS, BACKFILL, EQUAL, SCHEDULERS };
enum { SEEDS = 2 };

static const double BUSY = 0.7, OVERLOADED = 1.2;

static const struct mix MIXES[] = {
    {"varied", .step = 5, .resize = 1},
    {"alike", .alike = true, .step = 5, .resize = 1},
    {"sluggish", .step = 60, .resize = 20},
    {"rigid", .rigid = true, .step = 5},
};

/* Backfilling gets the sizes that suit it best: for throughput if overloaded, else for turnaround.
 */
static struct figures best_backfill(const struct workload *workload, bool overloaded)
{
    static const double EFFICIENCIES[] = {0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98};
    struct figures best = run_backfill(workload, 0.5);
    for (size_t i = 0; i < sizeof EFFICIENCIES / sizeof *EFFICIENCIES; i++) {
        const struct figures tried = run_backfill(workload, EFFICIENCIES[i]);
        if (overloaded ? tried.jobs_per_hour > best.jobs_per_hour
                       : tried.turnaround < best.turnaround)
            best = tried;
    }
    return best;
}

static void add_run(const struct mix *mix, unsigned cores, bool overloaded, unsigned seed,
                    struct figures means[SCHEDULERS])
{
    static struct workload workload;
    workload_make(&workload, mix, cores, overloaded ? OVERLOADED : BUSY, seed);
    const struct figures each[SCHEDULERS] = {
        [CLAIMS] = run_claims(&workload),
        [BACKFILL] = best_backfill(&workload, overloaded),
        [EQUAL] = run_equal_shares(&workload),
    };
    workload_free(&workload);
    for (int i = 0; i < SCHEDULERS; i++) {
        means[i].jobs_per_hour += overloaded ? each[i].jobs_per_hour / SEEDS : 0;
        means[i].wait += overloaded ? 0 : each[i].wait / SEEDS;
        means[i].turnaround += overloaded ? 0 : each[i].turnaround / SEEDS;
    }
}

static void print_row(const struct mix *mix, unsigned cores)
{
    struct figures means[SCHEDULERS] = {0};
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        add_run(mix, cores, false, seed, means);
        add_run(mix, cores, true, seed, means);
    }
    const struct figures *ours = &means[CLAIMS], *backfill = &means[BACKFILL];
    const struct figures *equal = &means[EQUAL];
    printf("| %s | %u | %.0f / %.0f / %.0f | %.0f / %.0f / %.0f | %.0f / %.0f / %.0f |\n",
           mix->name, cores, ours->jobs_per_hour, backfill->jobs_per_hour, equal->jobs_per_hour,
           ours->wait, backfill->wait, equal->wait, ours->turnaround, backfill->turnaround,
           equal->turnaround);
    (void)fflush(stdout);
}

int main(int argc, char **argv)
{
    const long first = argc > 1 ? bench_argument(argc, argv, 1) : 64;
    const long last = argc > 1 ? first : 4096;
    bench_require(first >= 64 && first <= 4096 && first % 32 == 0,
                  "the cores must be a multiple of 32, from 64 to 4096");
    const struct mix *mix = MIXES, *end = MIXES + sizeof MIXES / sizeof *MIXES;
    while (argc > 2 && mix < end && strcmp(mix->name, argv[2]) != 0)
        mix++;
    bench_require(mix < end, "the mixes are varied, alike, sluggish and rigid");

    puts("Simulated. Each cell is Claims / backfilling / equal shares.\n\n"
         "| mix | cores | jobs an hour | wait (s) | turnaround (s) |\n"
         "| --- | --- | --- | --- | --- |");
    for (end = argc > 2 ? mix + 1 : end; mix < end; mix++)
        for (long cores = first; cores <= last; cores *= 8)
            print_row(mix, (unsigned)cores);
    return 0;
}
