/* Checkpoints: what is restored, what is refused, and what a failed save leaves. */
#include "dist/io/checksum.h"
#include "tests/dist/fixture.h"
#include "tests/dist/specs.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

static char folder[] = "/tmp/claims-checkpoint-XXXXXX";
static char path[sizeof folder + 8];

/* Only now, since every rank runs a test up to its first invade. */
static claim_t start(unsigned places)
{
    const claim_t claim = claim_of(places, places);
    cr_assert_not_null(mkdtemp(folder));
    (void)snprintf(path, sizeof path, "%s/state", folder);
    return claim;
}

/* How many files in the checkpoint match, and the first of them. */
static size_t find(const char *pattern, char first[PATH_MAX])
{
    glob_t found = {0};
    (void)snprintf(first, PATH_MAX, "%s/%s", path, pattern);
    const size_t count = glob(first, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (count > 0)
        (void)snprintf(first, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

static void end(void)
{
    char name[PATH_MAX];
    while (find("*/*", name) > 0 || find("*", name) > 0)
        cr_assert_eq(remove(name), 0);
    cr_expect(rmdir(path) == 0 && rmdir(folder) == 0);
}

static void overwrite(const char *pattern, off_t offset, char byte)
{
    char name[PATH_MAX];
    cr_assert_eq(find(pattern, name), 1);
    const int file = open(name, O_WRONLY | O_CLOEXEC);
    cr_assert_eq(pwrite(file, &byte, 1, offset), 1);
    close(file);
}

struct in_claim {
    bool saves;
    claim_array array;
    long step;
};

static void save_or_restore(void *arg)
{
    struct in_claim *call = arg;
    const claim_named_array named = {"u", call->array};
    const claim_state state = {"test 1", &named, 1, &call->step, sizeof call->step};
    const claim_status status =
        call->saves ? claim_checkpoint(path, &state) : claim_restore(path, &state, NULL);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

static claim_status save(claim_array array, long step)
{
    struct in_claim call = {true, array, step};
    return claim_infect(info_of(array).claim, save_or_restore, &call, sizeof call);
}

static claim_status restore(claim_array array, long *step)
{
    struct in_claim call = {false, array, *step};
    const claim_status status =
        claim_infect(info_of(array).claim, save_or_restore, &call, sizeof call);
    *step = call.step;
    return status;
}

TestSuite(checkpoint, .init = eight_tiles, .timeout = 60);

Test(checkpoint, is_restored_on_other_places_and_distributions)
{
    const claim_t claim = start(2);
    claim_array_spec spec = {.type = CLAIM_I64, .dims = 2, .shape = {701, 403}, .halo = {1}};
    OK(save(make_numbered(claim, spec), 42));
    resize(claim, 3, 3);
    spec.halo[0] = 0;
    for (claim_split split = CLAIM_BLOCK; split <= CLAIM_REPLICATED; split++) {
        spec.split[0] = split;
        const claim_array array = make_array(claim, spec);
        long step = 0;
        OK(restore(array, &step));
        cr_expect(step == 42 && is_numbered(array));
    }
    char name[PATH_MAX];
    claim_array loaded;
    cr_assert_eq(find("*/u.npy", name), 1);
    OK(claim_array_load(claim, name, NULL, &loaded));
    cr_expect(is_numbered(loaded));
    end();
}

Test(checkpoint, keeps_ragged_rows_and_finds_them_damaged)
{
    enum { ROWS = 5000 };
    static const int32_t ITEMS[] = {1, 2, 3, 4, 5, 6, 7, 8};
    static claim_row rows[ROWS];
    const claim_t claim = start(2);
    claim_array_spec spec = {.type = CLAIM_I32, .dims = 1, .shape = {ROWS}};
    claim_array saved, restored, other;
    OK(claim_ragged_create(claim, &spec, &saved));
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = (claim_row){(void *)&ITEMS[i % 3], .count = (uint32_t)(i % 5)};
    OK(claim_array_put(saved, 0, ROWS, rows));
    OK(save(saved, 9));
    resize(claim, 3, 3);
    spec.split[0] = CLAIM_CYCLIC;
    OK(claim_ragged_create(claim, &spec, &restored));
    OK(claim_array_put(restored, 0, 1, &rows[4]));
    long step = 0;
    OK(restore(restored, &step));
    cr_expect_eq(step, 9);
    OK(claim_array_get(restored, 0, ROWS, rows));
    for (size_t i = 0; i < ROWS; i++) {
        cr_assert(rows[i].count == i % 5 &&
                  (i % 5 == 0 || memcmp(rows[i].items, &ITEMS[i % 3], i % 5 * sizeof *ITEMS) == 0));
        free(rows[i].items);
    }
    spec.type = CLAIM_F32;
    OK(claim_ragged_create(claim, &spec, &other));
    REFUSED(restore(other, &step), CLAIM_INVALID, "u.npy");
    spec.type = CLAIM_I64; /* as the rows' lengths are */
    REFUSED(restore(make_array(claim, spec), &step), CLAIM_INVALID, "u.npy");
    overwrite("*/u.npy", 50000, 77);
    REFUSED(restore(restored, &step), CLAIM_INVALID, "damaged");
    end();
}

/* With sizes at which chunks start inside elements, rows and parts. */
Test(checkpoint, keeps_every_byte_of_random_arrays)
{
    const claim_t claim = start(3);
    uint64_t seed = 18;
    for (int round = 0; round < affordable(24); round++) {
        claim_array_spec spec = random_spec(&seed, 1 << 19);
        const claim_array saved = make_array(claim, spec);
        const size_t count = info_of(saved).size, size = count * info_of(saved).element_size;
        unsigned char *before = malloc(size + 1), *after = malloc(size + 1);
        for (size_t i = 0; i < size; i++)
            before[i] = (unsigned char)(i % 251 + i / 65521 + (size_t)round);
        OK(claim_array_put(saved, 0, count, before));
        OK(save(saved, round));
        OK(claim_array_destroy(saved));

        if (round % 2 == 0) {
            memset(spec.split, 0, sizeof spec.split);
            memset(spec.cycle, 0, sizeof spec.cycle);
        }
        const claim_array restored = make_array(claim, spec);
        OK(restore(restored, &(long){0}));
        OK(claim_array_get(restored, 0, count, after));
        cr_assert_eq(memcmp(before, after, size), 0, "round %d", round);
        OK(claim_array_destroy(restored));
        free(before);
        free(after);
    }
    end();
}

static const claim_array_spec FRAMED = {.type = CLAIM_I64,
                                        .dims = 2,
                                        .shape = {12, 9},
                                        .split = {CLAIM_BLOCK, CLAIM_BLOCK},
                                        .halo = {2, 1}};

static void write_or_check(const claim_part *part, const struct cell *cell, void *writes)
{
    const int64_t value = 1000 + ((int64_t)part->first[0] + cell->local[0]) * 100 +
                          (int64_t)part->first[1] + cell->local[1];
    if (*(const bool *)writes)
        *(int64_t *)cell->bytes = value;
    REQUIRE(*(int64_t *)cell->bytes == value);
}

struct cell_walk {
    claim_array array;
    bool writes;
};

static void walk_cells(void *arg)
{
    struct cell_walk *walk = arg;
    claim_part part;
    REQUIRE(claim_array_open(walk->array, &part) == CLAIM_OK);
    for_each_cell(&part, FRAMED.halo, write_or_check, &walk->writes);
    REQUIRE(claim_array_close(walk->array) == CLAIM_OK);
}

Test(checkpoint, brings_back_boundary_values_and_halos)
{
    const claim_t claim = start(4);
    struct cell_walk walk = {make_array(claim, FRAMED), true};
    OK(in_team(claim, walk_cells, &walk, sizeof walk));
    OK(save(walk.array, 1));
    OK(claim_array_destroy(walk.array));
    resize(claim, 3, 3);
    walk = (struct cell_walk){make_array(claim, FRAMED), false};
    OK(restore(walk.array, &(long){0}));
    OK(in_team(claim, walk_cells, &walk, sizeof walk));

    overwrite("*/u.frame-2-1.npy", 200, 'x');
    REFUSED(restore(walk.array, &(long){0}), CLAIM_INVALID, "u.frame-2-1.npy: it is damaged");
    end();
}

Test(checkpoint, refuses_what_is_foreign_or_damaged)
{
    const claim_t claim = start(2);
    const claim_array array = make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {999}});
    const claim_array other = make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {998}});
    long step = 1;
    bool found = true;
    OK(claim_restore(path, &(claim_state){.kind = ""}, &found));
    cr_expect(!found);
    REFUSED(restore(array, &step), CLAIM_INVALID, "none has been saved");

    REFUSED(claim_restore("", &(claim_state){.kind = ""}, &found), CLAIM_INVALID, "needs a path");

    OK(save(array, 7));
    const claim_named_array absent = {"v", array};
    REFUSED(claim_restore(path, &(claim_state){.kind = "x"}, NULL), CLAIM_INVALID, "'test 1'");
    REFUSED(claim_restore(path, &(claim_state){.kind = "test 1"}, NULL), CLAIM_INVALID, "8 bytes");
    REFUSED(claim_restore(path, &(claim_state){"test 1", &absent, 1, &step, sizeof step}, NULL),
            CLAIM_INVALID, "no array v");
    REFUSED(restore(other, &step), CLAIM_INVALID, "extent 999, and the array's 998");
    overwrite("*/u.npy", 5001, 'x');
    REFUSED(restore(array, &step), CLAIM_INVALID, "u.npy: it is damaged");
    overwrite("*/u.npy", 9000, 'x');
    REFUSED(restore(array, &step), CLAIM_INVALID, "it has 9001 bytes");
    overwrite("claims-checkpoint", 27, 'x');
    REFUSED(restore(array, &step), CLAIM_INVALID, "manifest is damaged");
    overwrite("claims-checkpoint", (off_t)strlen("claims checkpoint "), '2');
    REFUSED(restore(array, &step), CLAIM_INVALID, "format 2");
    cr_expect_eq(step, 1);
    end();
}

Test(checkpoint, a_failed_save_leaves_the_last_set_and_nothing_else)
{
    const claim_t claim = start(2);
    const claim_array array = make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {99}});
    OK(save(array, 1));
    OK(save(array, 2));
    claim_named_array named[] = {{"u", array}, {"u", {0}}};
    const claim_state state = {"test 1", named, 2, NULL, 0};
    REFUSED(claim_checkpoint(path, &state), CLAIM_INVALID, "two arrays");
    named[1].name = "../v";
    REFUSED(claim_checkpoint(path, &state), CLAIM_INVALID, "needs a name");
    named[1].name = "v";
    REFUSED(claim_checkpoint(path, &state), CLAIM_INVALID, "v.npy");

    char name[PATH_MAX];
    find("*.lock", name);
    const int lock = open(name, O_WRONLY | O_CLOEXEC);
    cr_assert_eq(flock(lock, LOCK_EX), 0);
    REFUSED(save(array, 3), CLAIM_BUSY, "being saved");
    close(lock);

    long step = 0;
    OK(restore(array, &step));
    cr_expect(step == 2 && find("set-*", name) == 1);
    end();
}

Test(checkpoint, a_checksum_does_not_depend_on_the_cuts)
{
    unsigned char bytes[1500];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)(i * i >> 3);
    const uint64_t whole = checksum_of(bytes, sizeof bytes, 0);
    cr_expect_eq(whole, UINT64_C(0x61a1446ac35b19c2), "saved checkpoints depend on this value");
    for (size_t cut = 0; cut < sizeof bytes; cut++) {
        cr_assert_eq(checksum_of(bytes, cut, 0) + checksum_of(bytes + cut, sizeof bytes - cut, cut),
                     whole);
        bytes[cut] ^= 0x80;
        cr_assert_neq(checksum_of(bytes, sizeof bytes, 0), whole);
        bytes[cut] ^= 0x80;
    }
}
