/* A checkpoint in which one file has been replaced is refused with a cause, or gives the state that
 * was saved. The first byte picks the file, and the others replace it. */
#include "fuzz.h"

#include "dist/io/checksum.h"
#include "dist/io/manifest.h"

#include <claims.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define SET "0000000000000001"

/* Few mutations would keep a manifest's last line right, so UNSUMMED gets that line added. */
enum { UNSUMMED, MANIFEST, DENSE, FRAME, RAGGED, FILES };
enum { CELLS = 6, ROWS = 2, OWN_BYTES = 4 };

static struct saved_file {
    const char *name;
    char bytes[512];
    size_t size;
} files[FILES] = {
    [UNSUMMED] = {.name = "claims-checkpoint"},  [MANIFEST] = {.name = "claims-checkpoint"},
    [DENSE] = {.name = "set-" SET "/u.npy"},     [FRAME] = {.name = "set-" SET "/u.frame-1.npy"},
    [RAGGED] = {.name = "set-" SET "/rows.npy"},
};

static const int32_t cells[CELLS] = {1, 2, 3, 4, 5, 6};
static int32_t items[] = {7, 8, 9};
static const claim_row rows[ROWS] = {{items, .count = 2}, {items + 2, .count = 1}};
static claim_named_array arrays[] = {{.name = "u"}, {.name = "rows"}};
static char own[OWN_BYTES];
static const claim_state state = {"fuzz 1", arrays, 2, own, OWN_BYTES};

/* Some file systems flush a file that is emptied and written again, so it is cut afterwards. */
static void replace(const struct saved_file *saved, const char *bytes, size_t size)
{
    const int file = open(fuzz_path(saved->name), O_WRONLY | O_CLOEXEC);
    REQUIRE(file >= 0 && write(file, bytes, size) == (ssize_t)size);
    REQUIRE(ftruncate(file, (off_t)size) == 0 && close(file) == 0);
}

static size_t add_sum(char *text, size_t size)
{
    return size +
           (size_t)sprintf(text + size, "\nsum %016" PRIx64 "\n", checksum_of(text, size, 0));
}

/* A set's name is random, and the seeds need one that they can give. */
static void rename_set(void)
{
    struct manifest manifest;
    REQUIRE(manifest_read(fuzz_path(files[MANIFEST].name), &manifest) == CLAIM_OK);
    char name[32];
    (void)snprintf(name, sizeof name, "set-%016" PRIx64, manifest.set);
    REQUIRE(rename(fuzz_path(name), fuzz_path("set-" SET)) == 0);
    memcpy(strstr(manifest.text, name + strlen("set-")), SET, sizeof SET - 1);
    const size_t size = (size_t)(manifest.bytes + OWN_BYTES - manifest.text);
    replace(&files[MANIFEST], manifest.text, add_sum(manifest.text, size));
    free(manifest.text);
}

static void save(void)
{
    claim_array_spec spec = {.type = CLAIM_I32, .dims = 1, .shape = {CELLS}, .halo = {1}};
    REQUIRE(claim_array_create(fuzz_claim(), &spec, &arrays[0].array) == CLAIM_OK);
    spec = (claim_array_spec){.type = CLAIM_I32, .dims = 1, .shape = {ROWS}};
    REQUIRE(claim_ragged_create(fuzz_claim(), &spec, &arrays[1].array) == CLAIM_OK);
    REQUIRE(claim_array_put(arrays[0].array, 0, CELLS, cells) == CLAIM_OK);
    REQUIRE(claim_array_put(arrays[1].array, 0, ROWS, rows) == CLAIM_OK);
    memcpy(own, "step", OWN_BYTES);
    REQUIRE(claim_checkpoint(fuzz_path("."), &state) == CLAIM_OK);
    rename_set();
    for (struct saved_file *file = files; file < files + FILES; file++) {
        FILE *in = fopen(fuzz_path(file->name), "rb");
        REQUIRE(in != NULL);
        file->size = fread(file->bytes, 1, sizeof file->bytes, in);
        REQUIRE(feof(in) && fclose(in) == 0);
    }
}

static void clear_state(void)
{
    REQUIRE(claim_array_put(arrays[0].array, 0, CELLS, (int32_t[CELLS]){0}) == CLAIM_OK);
    REQUIRE(claim_array_put(arrays[1].array, 0, ROWS, (claim_row[ROWS]){0}) == CLAIM_OK);
    memset(own, 0, OWN_BYTES);
}

static void check_arrays(void)
{
    int32_t found[CELLS];
    claim_row got[ROWS];
    REQUIRE(claim_array_get(arrays[0].array, 0, CELLS, found) == CLAIM_OK);
    REQUIRE(memcmp(found, cells, sizeof cells) == 0);
    REQUIRE(claim_array_get(arrays[1].array, 0, ROWS, got) == CLAIM_OK);
    for (size_t i = 0; i < ROWS; i++) {
        REQUIRE(got[i].count == rows[i].count &&
                memcmp(got[i].items, rows[i].items, rows[i].count * sizeof *items) == 0);
        free(got[i].items);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (files[MANIFEST].size == 0)
        save();
    if (size-- == 0)
        return 0;
    const unsigned choice = (unsigned)(*data++ - '0') % FILES;
    const struct saved_file *file = &files[choice];
    char *bytes = malloc(size + 32);
    REQUIRE(bytes != NULL);
    memcpy(bytes, data, size);
    const size_t length = choice == UNSUMMED ? add_sum(bytes, size) : size;
    replace(file, bytes, length);
    const bool is_whole = length >= file->size && memcmp(bytes, file->bytes, file->size) == 0;
    free(bytes);

    clear_state();
    const claim_status status = claim_restore(fuzz_path("."), &state, NULL);
    if (status == CLAIM_OK) {
        REQUIRE(is_whole || choice == UNSUMMED);
        check_arrays();
        const void *expected = choice == UNSUMMED ? (const char *)data + size - OWN_BYTES : "step";
        REQUIRE(memcmp(own, expected, OWN_BYTES) == 0);
    } else {
        REQUIRE(!is_whole || length > file->size);
        REQUIRE(status == CLAIM_INVALID && is_sentence(claim_error()));
        REQUIRE(memcmp(own, (char[OWN_BYTES]){0}, OWN_BYTES) == 0);
    }
    replace(file, file->bytes, file->size);
    return 0;
}
