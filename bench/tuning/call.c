/* tuning-call SELECTED: a routine that does next to nothing, through a selector or a pointer.
 * The selector goes on sampling, and that is counted. */
#include "claimed.h"

static claim_status nothing(void *arg, size_t parameter)
{
    return arg == NULL && parameter < 2 ? CLAIM_OK : CLAIM_FAILED;
}

static void through_selector(long count)
{
    static const claim_variant variants[] = {{"a", nothing, 0, NULL}, {"b", nothing, 1, NULL}};
    static claim_selector selector = {.name = "bench", .variants = variants, .count = 2};
    for (long i = 0; i < count; i++)
        BENCH_OK(claim_select(&selector, NULL));
}

static void through_pointer(long count)
{
    static claim_status (*volatile pointer)(void *, size_t) = nothing;
    for (long i = 0; i < count; i++)
        BENCH_OK(pointer(NULL, 0));
}

static void measure(void *selected)
{
    bench_report("cost",
                 bench_nanoseconds_each(*(bool *)selected ? through_selector : through_pointer));
}

int main(int argc, char **argv)
{
    bench_in_claim("cores(1)", measure, &(bool){bench_argument(argc, argv, 1)});
    return 0;
}
