/* Usage: pfb-through-array IN.pfb ARRAY.npy OUT.pfb
 * Reads a file into an array on three places, saves the array, and writes a PFB from it. */
#include <claims-pfb.h>
#include <claims.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reaches_memory_too(pfb_pipeline *pipeline, pfb_field field, claim_array array,
                               size_t count)
{
    double *cells = calloc(2 * count, sizeof *cells);
    pfb_to_memory(pipeline, field, cells, count);
    const bool same = pfb_run(pipeline) == CLAIM_OK &&
                      claim_array_get(array, 0, count, cells + count) == CLAIM_OK &&
                      memcmp((char *)cells, (char *)(cells + count), count * sizeof *cells) == 0;
    free(cells);
    return same;
}

static bool copy(pfb_pipeline *pipeline, char **paths)
{
    const pfb_field field = pfb_read(pipeline, paths[0]);
    const pfb_grid grid = pfb_grid_of(pipeline, field);
    const claim_array_spec spec = {.type = CLAIM_F64,
                                   .dims = 3,
                                   .shape = {grid.shape[2], grid.shape[1], grid.shape[0]},
                                   .split = {CLAIM_BLOCK},
                                   .halo = {1}};
    claim_array array;
    if (claim_array_create(claim_current(), &spec, &array) != CLAIM_OK)
        return false;
    pfb_to_array(pipeline, field, array);
    if (pfb_run(pipeline) != CLAIM_OK || claim_array_save(array, paths[1]) != CLAIM_OK ||
        !reaches_memory_too(pipeline, field, array, grid.shape[0] * grid.shape[1] * grid.shape[2]))
        return false;
    pfb_set_missing(pipeline, &(double){NAN}, 1);
    pfb_write(pipeline, pfb_from_array(pipeline, array, &grid), paths[2],
              &(pfb_write_options){.split = {grid.shape[0] > 1 ? 2 : 1}});
    return pfb_run(pipeline) == CLAIM_OK;
}

static int app(int argc, char **argv)
{
    pfb_pipeline *pipeline = pfb_create();
    if (argc != 4 || pipeline == NULL)
        abort();
    claim_place_info last;
    const bool done = copy(pipeline, argv + 1) &&
                      claim_place_inspect(claim_nth_place(claim_current(), 2), &last) == CLAIM_OK;
    if (done)
        printf("the last place is on host %u\n", last.host);
    else
        puts(pfb_error(pipeline) != NULL ? pfb_error(pipeline) : claim_error());
    pfb_destroy(pipeline);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    claim_constraint *want = claim_constraint_parse("cores(3) && places(3)");
    const int status = claim_main_with(want, argc, argv, app);
    claim_constraint_free(want);
    return status;
}
