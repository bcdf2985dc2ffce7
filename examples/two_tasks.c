/* Section 2.2 of the Dynamic X10 paper: two tasks, each in a claim of its own, so that neither is
 * disturbed by the other's reinvades. When the short one is done, the long one gets its cores. */
#include <claims.h>
#include <stdio.h>

struct task {
    const char *name;
    size_t steps;
    double (*terms)(size_t begin, size_t end, void *arg);
    const char *want;
};

static double alternating_inverses(size_t begin, size_t end, void *arg)
{
    (void)arg;
    double sum = 0;
    for (size_t k = begin; k < end; k++)
        sum += (k % 2 == 0 ? 1.0 : -1.0) / (double)(k + 1);
    return sum;
}

static double leibniz_terms(size_t begin, size_t end, void *arg)
{
    (void)arg;
    double sum = 0;
    for (size_t k = begin; k < end; k++)
        sum += (k % 2 == 0 ? 4.0 : -4.0) / (double)(2 * k + 1);
    return sum;
}

static const struct task tasks[] = {
    {"log 2", 10, alternating_inverses, "cores(1,2) && places(1)"},
    {"pi", 60, leibniz_terms, "cores(1,all) && places(1)"},
};

/* The closure is an index, since a claim may be on another host, where pointers mean nothing. */
static void sum_series(void *arg)
{
    const struct task *task = &tasks[*(const int *)arg];
    claim_constraint *want = claim_constraint_parse(task->want);
    const size_t terms_per_step = 500000;
    double total = 0;
    for (size_t step = 0; step < task->steps; step++) {
        claim_check(claim_reinvade(claim_current(), want));
        const size_t first = step * terms_per_step;
        double sum;
        claim_check(claim_sum(first, first + terms_per_step, task->terms, NULL, &sum));
        total += sum;
    }
    printf("%s = %.6f, with %u core(s) at the end\n", task->name, total,
           claim_cores(claim_current()));
    claim_constraint_free(want);
}

static int app(int argc, char **argv)
{
    (void)argc, (void)argv;
    int short_task = 0, long_task = 1;
    claim_constraint *wants[] = {claim_constraint_parse(tasks[short_task].want),
                                 claim_constraint_parse(tasks[long_task].want)};

    /* In one decision, or the first claim would leave nothing for the second. */
    claim_t claims[2];
    claim_check(claim_invade_all(2, wants, claims));

    claim_scope both;
    claim_finish_begin(&both);
    claim_infect_async(claims[1], sum_series, &long_task, sizeof long_task);
    claim_check(claim_infect(claims[0], sum_series, &short_task, sizeof short_task));
    claim_check(claim_retreat(claims[0]));
    claim_check(claim_finish_end(&both));
    claim_check(claim_retreat(claims[1]));

    claim_constraint_free(wants[0]);
    claim_constraint_free(wants[1]);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_job_main(argc, argv, app);
}
