/* usage: search-RUNTIME SEED
 * The search of examples/tree_search.c, on two places or with OpenMP tasks on two threads. */
#include "../../examples/tree.h"
#include "whole_runs.h"

#include <stdatomic.h>

static atomic_long solutions;
static struct node root = {.children = 2000};

#ifdef _OPENMP
static void search(struct node parent)
{
    for (uint64_t i = 0; i < parent.children; i++) {
        const struct node child = child_of(parent, i);
        if (is_solution(child))
            solutions++;
        if (child.children > 0) {
#pragma omp task firstprivate(child)
            search(child);
        }
    }
}

static void search_all(void)
{
#pragma omp parallel num_threads(2)
#pragma omp single
    search(root);
}
#else
#include <claimed.h>

static void record_solution(void *arg)
{
    (void)arg;
    solutions++;
}

static void search(void *arg)
{
    const struct node parent = *(const struct node *)arg;
    for (uint64_t i = 0; i < parent.children; i++) {
        const struct node child = child_of(parent, i);
        if (is_solution(child))
            claim_at_async(claim_nth_place(claim_current(), 0), record_solution, NULL, 0);
        if (child.children > 0)
            claim_async_anywhere(search, &child, sizeof child);
    }
}

static void search_all(void)
{
    claim_scope all;
    claim_finish_begin(&all);
    search(&root);
    BENCH_OK(claim_finish_end(&all));
}
#endif

static double time_search(void)
{
    solutions = 0;
    const double began = bench_now();
    search_all();
    return bench_now() - began;
}

static int measure(int argc, char **argv)
{
    root.value = (uint64_t)bench_argument(argc, argv, 1) << 32;
    report_runs(time_search);
    bench_report("answer", (double)solutions);
    return 0;
}

int main(int argc, char **argv)
{
#ifdef _OPENMP
    return measure(argc, argv);
#else
    return claim_main_with(bench_constraint("cores(2) && places(2)"), argc, argv, measure);
#endif
}
