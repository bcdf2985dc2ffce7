/* Activities on all cores recurse through one selector, while its pins change and are listed. */
#include "tests/support/support.h"

#include <stdio.h>

struct sum {
    uint64_t first, count, total;
};

static claim_status add_in_turn(void *arg, size_t unused);
static claim_status add_in_halves(void *arg, size_t unused);

static bool has_halves(const void *sum)
{
    return ((const struct sum *)sum)->count > 1;
}

static const claim_variant WAYS[] = {{"halves", add_in_halves, 0, has_halves},
                                     {"in-turn", add_in_turn, 0, NULL}};
static claim_selector adding = {"add", WAYS, 2, .every = 3};

/* So many keys that choices are taken over while they are being timed. */
static void add(void *arg)
{
    struct sum *sum = arg;
    if (claim_select_on(&adding, sum->first + sum->count, sum) != CLAIM_OK)
        claim_fail(CLAIM_FAILED, claim_error());
}

static claim_status add_in_turn(void *arg, size_t unused)
{
    (void)unused;
    struct sum *sum = arg;
    for (uint64_t i = 0; i < sum->count; i++)
        sum->total += sum->first + i;
    return CLAIM_OK;
}

static claim_status add_in_halves(void *arg, size_t unused)
{
    (void)unused;
    struct sum *sum = arg;
    struct sum left = {sum->first, sum->count / 2, 0};
    struct sum right = {left.first + left.count, sum->count - left.count, 0};
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_async(add, &left, 0);
    add(&right);
    const claim_status status = claim_finish_end(&scope);
    sum->total = left.total + right.total;
    return status;
}

static void add_many(size_t begin, size_t end, void *arg)
{
    (void)arg;
    for (uint64_t count = begin; count < end; count++) {
        struct sum sum = {0, count, 0};
        add(&sum);
        if (2 * sum.total != count * (count - 1))
            claim_fail(CLAIM_FAILED, "a sum is wrong");
        if (count % 64 == 0 && claim_choices_pin(count % 128 ? "add:7=in-turn" : "") != CLAIM_OK)
            claim_fail(CLAIM_FAILED, claim_error());
    }
}

static int app(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    if (claim_for(1, 400, add_many, NULL) == CLAIM_OK && claim_choices_print(NULL, 0) > 0)
        return 0;
    (void)fprintf(stderr, "%s\n", claim_error());
    return 1;
}

int main(int argc, char **argv)
{
    simulate_tiles(1, 4);
    claim_constraint *want = claim_pe_quantity(4, 4);
    const int result = claim_main_with(want, argc, argv, app);
    claim_constraint_free(want);
    return result;
}
