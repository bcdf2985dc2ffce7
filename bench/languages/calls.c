/* usage: language-calls [CONSTRAINT]
 * Times the calls that C++ and Fortran bind, beside the same work through C, at several sizes. */
#include "calls.h"

#include <claimed.h>
#include <stdio.h>
#include <stdlib.h>

static void nothing(void *arg)
{
    (void)arg;
}

static void add_one(size_t begin, size_t end, void *arg)
{
    (void)arg;
    for (size_t i = begin; i < end; i++)
        subject.values[i] += 1;
}

static double add_up(size_t begin, size_t end, void *arg)
{
    (void)arg;
    double sum = 0;
    for (size_t i = begin; i < end; i++)
        sum += subject.values[i];
    return sum;
}

static void add_one_to_part(const claim_part *part, void *arg)
{
    (void)arg;
    for (size_t i = 0; i < part->size; i++)
        ((double *)part->data)[i] += 1;
}

static void c_for(void)
{
    BENCH_OK(claim_for(0, subject.size, add_one, NULL));
}

static void c_sum(void)
{
    BENCH_OK(claim_sum(0, subject.size, add_up, NULL, &(double){0}));
}

static void spawn_each(bool anywhere)
{
    claim_scope scope;
    claim_finish_begin(&scope);
    for (size_t i = 0; i < subject.size; i++)
        if (anywhere)
            claim_async_anywhere(nothing, &i, sizeof i);
        else
            claim_async(nothing, &i, sizeof i);
    BENCH_OK(claim_finish_end(&scope));
}

static void c_async(void)
{
    spawn_each(false);
}

static void c_anywhere(void)
{
    spawn_each(true);
}

static void c_after(void)
{
    claim_events set;
    BENCH_OK(claim_events_create(subject.size, &set));
    claim_scope scope;
    claim_finish_begin(&scope);
    for (size_t i = 0; i < subject.size; i++) {
        claim_async_after(&(claim_event){set, i}, 1, nothing, &i, sizeof i);
        claim_event_post((claim_event){set, i});
    }
    BENCH_OK(claim_finish_end(&scope));
    BENCH_OK(claim_events_destroy(set));
}

static void c_at(void)
{
    for (size_t i = 0; i < subject.size; i++)
        BENCH_OK(claim_at(claim_here(), nothing, &i, sizeof i));
}

static void reduce_each(void *size)
{
    for (size_t i = 0; i < *(const size_t *)size; i++)
        BENCH_OK(claim_all_reduce(&(double){1}, 1, CLAIM_F64, CLAIM_SUM));
}

static void c_all_reduce(void)
{
    BENCH_OK(claim_team(reduce_each, &subject.size, sizeof subject.size));
}

static void c_parts(void)
{
    BENCH_OK(claim_array_for(1, &subject.array, add_one_to_part, NULL, 0));
}

static void c_get_each(void)
{
    for (size_t i = 0; i < subject.size; i++)
        BENCH_OK(claim_array_get(subject.array, i, 1, &subject.values[i]));
}

static void c_put(void)
{
    BENCH_OK(claim_array_put(subject.array, 0, subject.size, subject.values));
}

static void c_reduce(void)
{
    BENCH_OK(claim_array_reduce(subject.array, CLAIM_MAX, &(double){0}));
}

static void fetch(void *plan)
{
    BENCH_OK(claim_gather_open(*(claim_gather *)plan, &(claim_gathered){0}));
    BENCH_OK(claim_gather_fetch(*(claim_gather *)plan));
    BENCH_OK(claim_gather_close(*(claim_gather *)plan));
}

static void c_gather(void)
{
    BENCH_OK(claim_team(fetch, &subject.plan, sizeof subject.plan));
}

enum { LANGUAGES = 3, FEW = 1000, MANY = 300007, MOST = 3000017 };

static const struct {
    const char *name;
    size_t most;
    void (*in[LANGUAGES])(void); /* NULL if the language has only the C call */
} calls[] = {
    {"for", MOST, {c_for, cxx_for, fortran_for}},
    {"sum", MOST, {c_sum, cxx_sum, fortran_sum}},
    {"async", MANY, {c_async, cxx_async, fortran_async}},
    {"anywhere", MANY, {c_anywhere, cxx_anywhere, fortran_anywhere}},
    {"after", MANY, {c_after, cxx_after, fortran_after}},
    {"at", FEW, {c_at, cxx_at, fortran_at}},
    {"all-reduce", FEW, {c_all_reduce, cxx_all_reduce, fortran_all_reduce}},
    {"parts", MOST, {c_parts, cxx_parts, fortran_parts}},
    {"get-each", FEW, {c_get_each, cxx_get_each, fortran_get_each}},
    {"put", MOST, {c_put, NULL, fortran_put}},
    {"reduce", MOST, {c_reduce, cxx_reduce, fortran_reduce}},
    {"gather", MOST, {c_gather, NULL, fortran_gather}},
};

static void (*timed)(void);

static void repeat_timed(long count)
{
    for (long i = 0; i < count; i++)
        timed();
}

static void time_calls(void)
{
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (subject.size > calls[i].most)
            continue;
        printf("%-11s %8zu", calls[i].name, subject.size);
        double in_c = 0;
        for (int language = 0; language < LANGUAGES; language++) {
            timed = calls[i].in[language];
            if (timed == NULL)
                printf(" %12s", "-");
            else if (language == 0)
                printf(" %12.0f", in_c = bench_call_nanoseconds(repeat_timed));
            else
                printf(" %12.2f", bench_call_nanoseconds(repeat_timed) / in_c);
        }
        printf("\n");
    }
}

static void point_backwards(const claim_part *part, void *size)
{
    for (size_t i = 0; i < part->size; i++)
        ((int32_t *)part->data)[i] = (int32_t)(*(const size_t *)size - 1 - part->first[0] - i);
}

static void measure(void *arg)
{
    (void)arg;
    static const size_t sizes[] = {7, 100, FEW, MANY, MOST};
    printf("%-11s %8s %12s %12s %12s\n", "call", "size", "ns in C", "C++ / C", "Fortran / C");
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        subject = (struct subject){sizes[i], .values = calloc(sizes[i], sizeof(double))};
        bench_require(subject.values != NULL, "there is no memory");
        claim_array indices;
        claim_array_spec spec = {CLAIM_F64, 1, .shape = {subject.size}};
        BENCH_OK(claim_array_create(claim_current(), &spec, &subject.array));
        spec.type = CLAIM_I32;
        BENCH_OK(claim_array_create(claim_current(), &spec, &indices));
        BENCH_OK(claim_array_for(1, &indices, point_backwards, &subject.size, sizeof(size_t)));
        BENCH_OK(claim_gather_create(subject.array, indices, &subject.plan));
        cxx_prepare();
        fortran_prepare();
        time_calls();
        free(subject.values);
    }
}

int main(int argc, char **argv)
{
    bench_in_claim(argc > 1 ? argv[1] : "cores(1,all)", measure, NULL);
    return 0;
}
