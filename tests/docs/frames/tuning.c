/* Runs the fragments of docs/tuning.md. */
#include <assert.h>
#include <claims.h>
#include <math.h>

static size_t smoothed;

static claim_status smooth_in_tiles(void *view, size_t tile)
{
    assert(tile == 32 || tile == 128);
    smoothed += claim_view_size(*(claim_view *)view);
    return CLAIM_OK;
}

static claim_status smooth_in_place(void *view, size_t unused)
{
    (void)unused;
    smoothed += claim_view_size(*(claim_view *)view);
    return CLAIM_OK;
}

static void advance(int *state)
{
    ++*state;
}

#include "smooth.c"

static int app(int argc, char **argv)
{
    (void)argc, (void)argv;
    const claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {100}};
    claim_array array;
    claim_check(claim_array_create(claim_current(), &spec, &array));
    for (int call = 0; call < 20; call++)
        claim_check(smooth(claim_view_of(array)));
    assert(smoothed == 2000);

    int state = 0, steps = 10;
#include "learn.c"
    assert(state == steps && claim_cores(claim_current()) == 8);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
