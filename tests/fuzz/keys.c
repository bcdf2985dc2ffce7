/* A ParFlow run's keys, in either format, are refused with one complaint, or nothing in the file is
 * passed over and they come back the same from a database that is written of them. */
#include "fuzz.h"

#include "apps/pfb/command/keys.h"
#include "apps/pfb/command/request.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

static unsigned complaints;

bool complain(const char *format, ...)
{
    (void)format;
    complaints++;
    return false;
}

static size_t count_letters(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += isalpha((unsigned char)text[i]) != 0;
    return count;
}

static size_t count_pairs(const struct run_keys *keys)
{
    size_t words = 0;
    for (size_t i = 0; i < keys->size; i++)
        words += keys->text[i] == '\0';
    REQUIRE(words % 2 == 0);
    return words / 2;
}

static void check_written(const struct run_keys *keys)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    (void)fprintf(out, "%zu\n", count_pairs(keys));
    for (size_t at = 0, length; at < keys->size; at += length + 1) {
        length = strlen(keys->text + at);
        (void)fprintf(out, "%zu\n%s\n", length, keys->text + at);
    }
    REQUIRE(fclose(out) == 0);
    fuzz_file(text, size);
    struct run_keys again = {0};
    REQUIRE(keys_load(&again, fuzz_path("database")) && again.size == keys->size);
    REQUIRE(memcmp(again.text, keys->text, keys->size) == 0);
    free(again.text);
    free(text);
}

/* `command` comes before each key in that format. */
static void check_format(const char *run, const char *command, const uint8_t *data, size_t size)
{
    fuzz_file(data, size);
    struct run_keys keys = {0};
    complaints = 0;
    const bool accepted = keys_load(&keys, fuzz_path(run));
    REQUIRE(complaints == !accepted);
    if (accepted) {
        const size_t pairs = count_pairs(&keys);
        const size_t letters = count_letters(keys.text, keys.size) + pairs * strlen(command);
        REQUIRE(pairs > 0);
        REQUIRE(letters == count_letters((const char *)data, size) ||
                (*command != '\0' && memchr(data, '#', size) != NULL));
        REQUIRE(strlen(keys.text) > 500 || keys_find(&keys, "%s", keys.text) != NULL);
        check_written(&keys);
    }
    free(keys.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_runs;
    if (!has_runs) {
        const char *path = fuzz_file("", 0);
        REQUIRE(symlink(path, fuzz_path("database.pfidb")) == 0);
        REQUIRE(symlink(path, fuzz_path("script.out.pftcl")) == 0);
        has_runs = true;
    }
    check_format("database", "", data, size);
    check_format("script", "pfset", data, size);
    return 0;
}
