#include "fixture.h"

#include <endian.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

pfb_pipeline *pipeline;

static char folder[PATH_MAX];

void renew_pipeline(void)
{
    pfb_destroy(pipeline);
    pipeline = pfb_create();
    cr_assert_not_null(pipeline);
}

void set_up(void)
{
    simulate_tiles(4, 8);
    const char *parent = getenv("TMPDIR");
    (void)snprintf(folder, sizeof folder, "%s/test-pfb-XXXXXX", parent != NULL ? parent : "/tmp");
    cr_assert(mkdtemp(folder) != NULL && chdir(folder) == 0);
    renew_pipeline();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void tear_down(void)
{
    pfb_destroy(pipeline);
    (void)nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void run_pipeline(void *arg)
{
    pfb_run(arg);
}

static void try_on(const char *constraint)
{
    claim_constraint *want = claim_constraint_parse(constraint);
    claim_t claim;
    cr_assert_eq(claim_invade(want, &claim), CLAIM_OK, "%s", claim_error());
    cr_assert_eq(claim_infect(claim, run_pipeline, pipeline, 0), CLAIM_OK, "%s", claim_error());
    cr_assert_eq(claim_retreat(claim), CLAIM_OK);
    claim_constraint_free(want);
}

void run_on(const char *constraint)
{
    try_on(constraint);
    cr_assert_null(pfb_error(pipeline), "%s", pfb_error(pipeline));
}

void expect_failure(const char *part)
{
    try_on("cores(3) && places(3)");
    cr_assert_not_null(pfb_error(pipeline), "no failure with \"%s\"", part);
    cr_assert_not_null(strstr(pfb_error(pipeline), part), "\"%s\" lacks \"%s\"",
                       pfb_error(pipeline), part);
    renew_pipeline();
}

void save_bytes(const char *path, struct bytes bytes)
{
    (void)unlink(path); /* ext4 would flush a file that is overwritten */
    FILE *file = fopen(path, "wb");
    if (file == NULL || fwrite(bytes.data, 1, bytes.size, file) != bytes.size || fclose(file) != 0)
        cr_assert_fail("%s cannot be written", path);
    free(bytes.data);
}

struct bytes load_bytes(const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    cr_assert(file != NULL && fstat(fileno(file), &status) == 0, "%s is not there", path);
    const struct bytes bytes = {calloc((size_t)status.st_size + 1, 1), (size_t)status.st_size};
    cr_assert(fread(bytes.data, 1, bytes.size, file) == bytes.size && fclose(file) == 0);
    return bytes;
}

void save_split(const char *path, const struct grid *grid, size_t step, const size_t split[3])
{
    struct piece *pieces = calloc(split[0] * split[1] * split[2], sizeof *pieces);
    save_bytes(path,
               pfb_bytes(grid, step, pieces, split_regularly(grid->shape, split, -1, pieces)));
    free(pieces);
}

void save_sparse(const char *path, const int32_t shape[3])
{
    const off_t size = 100 + 8 * (off_t)shape[0] * shape[1] * shape[2];
    unsigned char header[100] = {0};
    for (size_t axis = 0; axis < 3; axis++) {
        put_int(header + 24 + 4 * axis, shape[axis]);
        put_int(header + 76 + 4 * axis, shape[axis]);
    }
    put_int(header + 60, 1);
    const uint64_t two = htobe64(UINT64_C(0x4000000000000000));
    const int fd = open(path, O_WRONLY | O_CREAT, 0600);
    cr_assert(write(fd, header, 100) == 100 && pwrite(fd, &two, 8, size - 8) == 8 &&
              close(fd) == 0);
}

pfb_field save_series(const char *name, const struct grid *grid, const size_t *split,
                      uint64_t *seed)
{
    const size_t steps = grid->shape[PFB_T];
    char(*names)[32] = calloc(steps, sizeof *names);
    const char **paths = calloc(steps, sizeof *paths);
    for (size_t step = 0; step < steps; step++) {
        size_t own[3];
        for (size_t axis = 0; axis < 3; axis++)
            own[axis] = split != NULL ? split[axis] : 1 + random_below(seed, 4);
        (void)snprintf(names[step], sizeof *names, "%s.%zu.pfb", name, step);
        save_split(names[step], grid, step, own);
        paths[steps - 1 - step] = names[step];
    }
    const pfb_field field = pfb_read_series(pipeline, paths, steps);
    free(paths);
    free(names);
    return field;
}

static bool same_bits(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && signbit(a) == signbit(b);
}

void expect_file(const char *path, const struct grid *expected)
{
    const struct bytes bytes = load_bytes(path);
    const size_t cells = grid_cells(expected), *shape = expected->shape;
    const bool npy = strstr(path, ".npy") != NULL;
    struct grid found;
    if (npy) {
        const size_t start = 10 + (size_t)bytes.data[8];
        cr_assert_eq(bytes.size, start + 8 * cells, "the size of %s", path);
        found = grid_create(shape[0], shape[1], shape[2], shape[3]);
        memcpy(found.values, bytes.data + start, 8 * cells);
    } else {
        cr_assert(grid_parse(bytes, cells, &found), "%s is malformed", path);
        cr_assert_arr_eq(found.shape, shape, sizeof found.shape);
    }
    for (size_t i = 0; i < cells; i++) {
        const double value = npy && expected->values[i] == PFB_NO_DATA ? NAN : expected->values[i];
        if (!same_bits(found.values[i], value))
            cr_assert_fail("%s: cell %zu is %.17g, not %.17g", path, i, found.values[i], value);
    }
    free(found.values);
    free(bytes.data);
}

size_t count_files(void)
{
    glob_t found;
    cr_assert_eq(glob("*", GLOB_PERIOD, NULL, &found), 0);
    const size_t count = found.gl_pathc - 2; /* . and .. */
    globfree(&found);
    return count;
}
