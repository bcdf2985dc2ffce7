/* Uses of the library in journal.notes. Only the marked lines may be reported or rewritten. */
#include <stdlib.h>
#include <string.h>

typedef struct {
    int used;
} journal;
struct request {
    int *length;
};
extern int last_error;
journal *open_journal(void);
void init(journal *j), finish(journal *j), flush(journal *j), start_elsewhere(journal *j);
int put(journal *j, int length), touch(journal *j);
void fill(const struct request *request), watch(int *number), step(void), span(long from, long to);
void both(int a, int b), restart_global(void);

void neighbours(journal *many, int i)
{
    flush(&many[0]);
    flush(&many[0]); /* expect nothing-to-flush */
    flush(&many[1]);
    flush(&many[i]);
    flush(&many[i + 1]);
    finish(&many[0]);
    finish(&many[1]);
}

void overwritten(journal *other)
{
    journal j;
    flush(&j);
    j = *other;
    flush(&j);
}

void memory_is_used_again(journal *heap)
{
    static journal global;
    journal j;
    init(&j);
    finish(&j);
    init(&j);
    put(&j, 1);
    finish(&j);
    put(&j, 1); /* expect use-after-destroy */
    finish(&global);
    restart_global();
    put(&global, 1);
    finish(heap);
    start_elsewhere(heap);
    finish(heap);
    memset(heap, 0, sizeof *heap);
    free(heap);
}

void numbers_that_the_library_changes(journal *j)
{
    int direct = 0, found = 0, kept;
    fill(&(struct request){&found});
    put(j, found);
    watch(&kept);
    kept = 0;
    step();
    put(j, kept);
    last_error = 0;
    step();
    put(j, last_error);
    put(j, direct); /* expect nothing-to-put */
}

static int flushed(journal *j)
{
    flush(j);
    return 0;
}

void order_of_arguments(journal *j)
{
    both(put(j, 1), flushed(j));
    flush(j);
}

void jumps_into_a_loop(journal *j, int n)
{
    put(j, 1);
    goto inside;
    for (;;) {
        flush(j);
    inside:
        if (n++ > 3)
            break;
    }
    flush(j);
}

static void act(journal *j, int action)
{
    switch (action) {
    default:
        flush(j);
        break;
    case 1:
        put(j, 1); /* expect use-after-destroy */
    case 2:;
    }
}

void constant_switch(void)
{
    journal *j = open_journal();
    finish(j);
    act(j, 2);
    act(j, 1);
}

void initialisers(journal *j)
{
    struct {
        int : 32, a, b;
    } padded = {1, 0};
    put(j, padded.a);
}

void signs(int n)
{
    span(n, (unsigned)n);
    span(n, (long)n); /* expect empty-span */
}

void atomics(journal *j, _Atomic int *turn)
{
    flush(j);
    while ((*turn)++ < 5)
        continue;
    flush(j);
}

void other_builds(journal *j)
{
    flush(j);
#ifdef VERBOSE
    put(j, 1);
#endif
    flush(j);
}

#define length 0

void macro_named_as_a_parameter(journal *j)
{
    put(j, length); /* expect nothing-to-put */
}
