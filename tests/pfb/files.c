#include "fixture.h"
#include "readers.h"
#include "reference.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(files, .init = set_up, .fini = tear_down, .timeout = 120);

static const size_t UNSPLIT[3] = {1, 1, 1};

Test(files, that_share_faces_count_the_later_one_once)
{
    const struct grid grid = grid_random((size_t[]){101, 12, 7, 1}, 0, &(uint64_t){1});
    for (int axis = 0; axis < 3; axis++) {
        struct piece pieces[12];
        const size_t count = split_regularly(grid.shape, (size_t[]){3, 2, 2}, axis, pieces);
        save_bytes("velocity.pfb", pfb_bytes(&grid, 0, pieces, count));
        const pfb_field field = pfb_read(pipeline, "velocity.pfb");
        pfb_summary summary;
        pfb_summarize(pipeline, field, &summary);
        pfb_write(pipeline, field, "copy.pfb", NULL);
        run_on("cores(4) && places(2)");
        expect_file("copy.pfb", &grid);
        cr_expect_eq(summary.sum, reference_summary(&grid).sum);
        renew_pipeline();
    }
    free(grid.values);
}

Test(files, give_boxes_that_end_on_and_around_the_edges_of_remainder_subgrids)
{
    /* The subgrids along x end at 35, 70 and 104. */
    const struct grid grid = grid_random((size_t[]){104, 5, 3, 1}, 0, &(uint64_t){2});
    const pfb_field field = save_series("a", &grid, (size_t[]){3, 2, 2}, NULL);
    const size_t edges[] = {0, 34, 35, 36, 69, 70, 71, 104};
    for (size_t last = 1; last < 8; last++)
        for (size_t first = 0; first < last; first++) {
            const pfb_field box = pfb_slice(pipeline, field, PFB_X, edges[first], edges[last]);
            const struct grid expected = reference_slice(&grid, PFB_X, edges[first], edges[last]);
            pfb_summary summary;
            pfb_summarize(pipeline, box, &summary);
            run_on("cores(1)");
            cr_expect_eq(summary.sum, reference_summary(&expected).sum);
            cr_expect_eq(pfb_grid_of(pipeline, box).origin[PFB_X],
                         100 + 2.0 * (double)edges[first]);
            free(expected.values);
        }
    free(grid.values);
}

Test(files, of_a_long_series_come_in_numeric_order_with_few_open)
{
    uint64_t seed = 3;
    const struct grid grid = grid_random((size_t[]){7, 5, 4, 400}, 2, &seed);
    const struct grid mean = reference_reduce(&grid, PFB_MEAN, 1 << PFB_T);
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100}), 0);
    const pfb_field series = save_series("a", &grid, NULL, &seed);
    pfb_write(pipeline, series, "all.npy", NULL);
    pfb_write(pipeline, pfb_reduce(pipeline, series, PFB_MEAN, 1 << PFB_T), "mean.pfb", NULL);
    run_on("cores(4) && places(2)");
    expect_file("all.npy", &grid);
    expect_file("mean.pfb", &mean);

    cr_assert(link("a.0.pfb", "a.010.pfb") == 0 && link("a.0.pfb", "a.09.pfb") == 0);
    const char *const names[] = {"a.010.pfb", "a.100.pfb", "a.09.pfb", "a.2.pfb", "a.100.pfb"};
    const pfb_field mixed = pfb_read_series(pipeline, names, 5);
    cr_assert_eq(pfb_grid_of(pipeline, mixed).shape[PFB_T], 4);
    for (size_t i = 0; i < 4; i++)
        cr_expect_eq(pfb_step_number(pipeline, mixed, i), ((uint64_t[]){2, 9, 10, 100})[i]);
    free(grid.values);
    free(mean.values);
}

Test(files, that_are_malformed_are_named_with_the_byte_and_give_no_output)
{
    /* Two subgrids of 228 bytes, at 64 and at 292. */
    const struct {
        size_t size, at;
        int32_t value;
        const char *cause;
    } cases[] = {
        {0, 0, 0, "byte 0: the file is truncated"},
        {63, 0, 0, "byte 63: the file is truncated"},
        {300, 0, 0, "byte 300: the file ends after 1 of 2 subgrids"},
        {519, 0, 0, "byte 519: the file is truncated inside subgrid 2"},
        {520, 60, 3, "byte 520: the file ends after 2 of 3 subgrids"},
        {520, 60, 1, "byte 292: 228 bytes follow the last of 1"},
        {520, 60, -1, "byte 60: the subgrid count is -1"},
        {520, 28, 0, "byte 28: NY is 0"},
        {520, 292, 5, "byte 292: subgrid 2 lies outside the grid: it spans 5:9 along x"},
        {520, 76, INT32_MAX, "byte 64: subgrid 1 lies outside"},
        {520, 292, 3, "byte 520: at the end of the file, the subgrids leave cell (7, 0, 0) uncov"},
        {520, 32, INT32_MAX, "byte 520: at the end of the file, the subgrids leave cell (0, 0, 2)"},
    };
    const struct grid grid = grid_create(8, 3, 2, 1);
    struct piece pieces[2];
    split_regularly(grid.shape, (size_t[]){2, 1, 1}, -1, pieces);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const struct bytes bytes = pfb_bytes(&grid, 0, pieces, 2);
        put_int(bytes.data + cases[i].at, cases[i].value);
        save_bytes("bad.pfb", (struct bytes){bytes.data, cases[i].size});
        pfb_write(pipeline, pfb_read(pipeline, "bad.pfb"), "out.pfb", NULL);
        char cause[128];
        (void)snprintf(cause, sizeof cause, "bad.pfb: %s", cases[i].cause);
        expect_failure(cause);
        cr_expect_eq(count_files(), 1);
    }
    cr_assert_eq(mkfifo("pipe.pfb", 0600), 0);
    pfb_read(pipeline, "pipe.pfb");
    expect_failure("pipe.pfb is not a regular file");
    free(grid.values);
}

Test(files, that_shrink_before_the_run_leave_every_old_output_as_it_was)
{
    const struct grid grid = grid_random((size_t[]){60, 50, 4, 2}, 0, &(uint64_t){4});
    const struct grid old = grid_create(2, 2, 2, 1);
    save_split("old.pfb", &old, 0, UNSPLIT);
    const pfb_field series = save_series("a", &grid, UNSPLIT, NULL);
    pfb_write(pipeline, pfb_constant(pipeline, 1), "old.pfb", NULL);
    pfb_write(pipeline, series, "new.csv", NULL);
    cr_assert_eq(truncate("a.1.pfb", 5000), 0);
    expect_failure("a.1.pfb: byte 5000");
    expect_file("old.pfb", &old);
    cr_expect_eq(count_files(), 3);
    free(grid.values);
    free(old.values);
}

Test(files, are_replaced_through_links_with_their_mode_and_a_new_dist)
{
    const struct grid grid = grid_random((size_t[]){5, 2, 1, 1}, 0, &(uint64_t){5});
    const pfb_field field = save_series("a", &grid, UNSPLIT, NULL);
    cr_assert(chmod("a.0.pfb", 0640) == 0 && symlink("a.0.pfb", "link.pfb") == 0);
    pfb_write(pipeline, field, "link.pfb", &(pfb_write_options){.split = {2, 2}});
    run_on("cores(1)");
    expect_file("a.0.pfb", &grid);
    struct stat status;
    cr_expect(stat("a.0.pfb", &status) == 0 && (status.st_mode & 0777) == 0640);
    cr_expect_eq(status.st_size, 64 + 4 * 36 + 80);
    const struct bytes dist = load_bytes("link.pfb.dist");
    cr_expect_str_eq((char *)dist.data, "0\n124\n176\n236\n");

    /* The input is now split otherwise, and a pipeline must see that when it is named again. */
    pfb_write(pipeline, pfb_read(pipeline, "a.0.pfb"), "again.pfb", NULL);
    run_on("cores(1)");
    expect_file("again.pfb", &grid);
    pfb_summarize(pipeline, field, &(pfb_summary){0});
    expect_failure("a.0.pfb: byte");
    free(dist.data);
    free(grid.values);
}

Test(files, may_be_sparse_and_hold_more_than_two_to_the_31_cells)
{
    save_sparse("huge.pfb", (int32_t[]){2048, 1024, 1025});
    const pfb_field huge = pfb_read(pipeline, "huge.pfb");
    const pfb_field corner =
        pfb_slice(pipeline, pfb_slice(pipeline, huge, PFB_X, 2046, 2048), PFB_Y, 1023, 1024);
    pfb_summary top;
    pfb_summarize(pipeline, pfb_slice(pipeline, huge, PFB_Z, 1024, 1025), &top);
    pfb_write(pipeline, pfb_reduce(pipeline, corner, PFB_MEAN, 1 << PFB_Z), "mean.pfb", NULL);
    run_on("cores(2)");
    cr_expect(top.sum == 2 && top.count == 2048 * UINT64_C(1024));
    expect_file("mean.pfb", &(struct grid){{2, 1, 1, 1}, (double[]){0, 2.0 / 1025}});
}

Test(files, are_read_as_a_plain_reader_does_whatever_their_headers_say)
{
    uint64_t seed = 6;
    const struct grid grid = grid_random((size_t[]){5, 4, 3, 1}, 0, &seed);
    size_t sound = 0;
    for (int round = 0; round < 4000; round++) {
        const struct bytes bytes = doubtful_pfb(&grid, (size_t[]){2, 2, 2}, &seed);
        sound += compare_readers(bytes.data, bytes.size);
        free(bytes.data);
    }
    cr_expect(sound > 1000 && sound < 3000, "%zu of the files were sound", sound);
    free(grid.values);
}
