#include "os-shim/machine_cache.h"

#include "os-shim/machine.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

enum { KEY = 77 };

static char folder[] = "/tmp/claims-cache-XXXXXX", path[PATH_MAX];
static struct machine *original;

static void find_the_file(void)
{
    glob_t files;
    (void)snprintf(path, sizeof path, "%s/*", folder);
    cr_assert(glob(path, 0, NULL, &files) == 0 && files.gl_pathc == 1);
    (void)snprintf(path, sizeof path, "%s", files.gl_pathv[0]);
    globfree(&files);
}

static void write_cache(void)
{
    cr_assert_not_null(mkdtemp(folder));
    cr_assert_eq(machine_load("package:2 numa:2 l3:2 core:9 pu:2", "l3", &original), CLAIM_OK);
    original->cores[5].kind = CLAIM_EFFICIENCY;
    machine_cache_write(folder, KEY, original);
    find_the_file();
}

static void remove_cache(void)
{
    machine_free(original);
    unlink(path);
    rmdir(folder);
}

TestSuite(machine_cache, .init = write_cache, .fini = remove_cache, .timeout = 20);

static bool is_readable(uint64_t key)
{
    struct machine *machine = calloc(1, sizeof *machine);
    const bool is_read = machine_cache_read(folder, key, machine);
    machine_free(machine);
    return is_read;
}

Test(machine_cache, gives_back_what_hwloc_found)
{
    struct machine *copy = calloc(1, sizeof *copy);
    cr_assert(machine_cache_read(folder, KEY, copy));
    copy->simulated = true; /* so that nodes and kinds are in the fingerprint */
    cr_expect_eq(machine_fingerprint(copy), machine_fingerprint(original));
    cr_expect(hwloc_bitmap_isequal(copy->cpus, original->cpus));
    cr_assert(copy->node_count == 4 && copy->tile_count == 8);
    cr_expect_eq(copy->nodes[3].os_index, 3);
    cr_expect_arr_eq(copy->distances, original->distances, 16 * sizeof *copy->distances);
    for (unsigned tile = 0; tile < copy->tile_count; tile++) {
        cr_assert(copy->tiles[tile].core_count == 9 && copy->tiles[tile].node == tile / 2);
        cr_expect_arr_eq(copy->tiles[tile].cores, original->tiles[tile].cores, sizeof(unsigned[9]));
    }
    machine_free(copy);
}

Test(machine_cache, ignores_a_file_that_is_stale_shared_or_damaged)
{
    cr_expect_not(is_readable(KEY + 1));
    cr_assert_eq(chmod(path, 0620), 0);
    cr_expect_not(is_readable(KEY));
    cr_assert_eq(chmod(path, 0600), 0);
    cr_expect(is_readable(KEY));
    cr_assert_eq(utime(path, &(struct utimbuf){.modtime = time(NULL) - 3600}), 0);
    cr_expect_not(is_readable(KEY));
    FILE *file = fopen(path, "r+");
    cr_assert(fputc(0xff, file) != EOF && fclose(file) == 0);
    cr_expect_not(is_readable(KEY));
    cr_assert_eq(truncate(path, 0), 0);
    cr_expect_not(is_readable(KEY));
}

Test(machine_cache, a_new_file_clears_away_expired_ones)
{
    cr_assert_eq(utime(path, &(struct utimbuf){.modtime = time(NULL) - 3600}), 0);
    machine_cache_write(folder, KEY + 1, original);
    cr_expect_neq(access(path, F_OK), 0);
    find_the_file();
}

Test(machine_cache, each_machine_and_tiling_has_a_key)
{
    cr_expect_eq(machine_cache_key(NULL, "l3"), machine_cache_key(NULL, "l3"));
    cr_expect_neq(machine_cache_key(NULL, "l3"), machine_cache_key(NULL, NULL));
    cr_expect_neq(machine_cache_key("core:1", "24"), machine_cache_key("4core:1", "2"));
    cr_expect_neq(machine_cache_key("core:300", NULL), machine_cache_key("core:301", NULL));
}
