/* A file is refused with its faulty byte, or reads as a plain reader has it: box by box, and
 * through a whole pipeline. */
#include "fuzz.h"

#include "tests/pfb/readers.h"
#include "tests/support/support.h"

#include <math.h>
#include <string.h>

struct job {
    pfb_pipeline *pipeline;
    claim_status status;
};

static void run(void *argument)
{
    struct job *job = argument;
    job->status = pfb_run(job->pipeline);
}

static void check_summary(const pfb_summary *summary, const struct grid *grid)
{
    size_t missing = 0;
    double min = INFINITY, max = -INFINITY;
    bool any_nan = false;
    for (size_t i = 0; i < grid_cells(grid); i++) {
        const double value = grid->values[i];
        any_nan |= isnan(value);
        missing += value == PFB_NO_DATA;
        min = value == PFB_NO_DATA ? min : fmin(min, value);
        max = value == PFB_NO_DATA ? max : fmax(max, value);
    }
    REQUIRE(summary->missing == missing && summary->count == grid_cells(grid) - missing);
    if (any_nan || summary->count == 0)
        REQUIRE(isnan(summary->min) && isnan(summary->max));
    else
        REQUIRE(summary->min == min && summary->max == max);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const bool accepted = compare_readers(data, size);
    struct job job = {pfb_create(), CLAIM_FAILED};
    pfb_summary summary;
    pfb_summarize(job.pipeline, pfb_read(job.pipeline, fuzz_file(data, size)), &summary);
    if (pfb_error(job.pipeline) == NULL)
        REQUIRE(claim_infect(fuzz_claim(), run, &job, 0) == CLAIM_OK);
    REQUIRE(accepted == (job.status == CLAIM_OK));
    if (accepted) {
        struct grid grid;
        REQUIRE(grid_parse((struct bytes){(unsigned char *)data, size}, size / 8, &grid));
        check_summary(&summary, &grid);
        free(grid.values);
    } else {
        REQUIRE(is_sentence(pfb_error(job.pipeline)));
    }
    pfb_destroy(job.pipeline);
    return 0;
}

/* Weak, as replay.c has none. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* Changing bytes seldom keeps the counts and the length in step, so some inputs are made anew. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned random)
{
    uint64_t seed = random;
    if (random_below(&seed, 16) != 0)
        return LLVMFuzzerMutate(data, size, room);
    size_t shape[PFB_AXES] = {[PFB_T] = 1}, split[3];
    for (unsigned axis = 0; axis < 3; axis++) {
        shape[axis] = 1 + random_below(&seed, axis == PFB_X ? 20 : 5);
        split[axis] = 1 + random_below(&seed, 3);
    }
    const struct grid grid = grid_random(shape, 10, &seed);
    const struct bytes bytes = doubtful_pfb(&grid, split, &seed);
    size = bytes.size < room ? bytes.size : room;
    memcpy(data, bytes.data, size);
    free(bytes.data);
    free(grid.values);
    return size;
}
