/* A file is refused with a reason, or each element lands where the format says that it belongs.
 * The same goes for the file as a ragged array.
 *
 * An input that starts with '{' gets a preamble, which takes its first line for the header: few
 * mutations would keep a stored length right. The last byte also picks the distribution. */
#include "fuzz.h"

#include "dist/io/npy_header.h"

#include <claims/npy.h>
#include <claims/ragged.h>
#include <string.h>

struct file {
    unsigned char *bytes;
    size_t size;
};

static struct file with_preamble(const uint8_t *data, size_t size)
{
    const uint8_t *newline = size > 0 && data[0] == '{' ? memchr(data, '\n', size) : NULL;
    const size_t added = newline != NULL ? 10 : 0;
    const struct file file = {calloc(added + size + 1, 1), added + size};
    REQUIRE(file.bytes != NULL);
    if (newline != NULL) {
        const size_t length = (size_t)(newline + 1 - data);
        memcpy(file.bytes, (uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, length, length >> 8},
               added);
    }
    memcpy(file.bytes + added, data, size);
    return file;
}

/* All that is needed of a header that was accepted, found without the parser. */
struct storage {
    const unsigned char *elements;
    bool column_major;
    size_t reversed; /* the size of the numbers to reverse, or 1 */
};

static struct storage find_storage(struct file file, const claim_array_info *info)
{
    const size_t begin = file.bytes[6] == 1 ? 10 : 12;
    size_t length = 0;
    for (size_t i = 8; i < begin; i++)
        length += (size_t)file.bytes[i] << 8 * (i - 8);
    char *text = fuzz_text(file.bytes + begin, length);
    const claim_type type = info->spec.type;
    const bool foreign = strchr(text, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '<' : '>') != NULL;
    const size_t number = info->element_size / (type == CLAIM_C64 || type == CLAIM_C128 ? 2 : 1);
    const struct storage storage = {file.bytes + begin + length, strstr(text, "True") != NULL,
                                    foreign && type != CLAIM_RECORD ? number : 1};
    free(text);
    return storage;
}

static size_t column_major_position(const claim_array_spec *spec, size_t row_major)
{
    size_t position = 0;
    for (unsigned dim = spec->dims; dim-- > 0; row_major /= spec->shape[dim])
        position = position * spec->shape[dim] + row_major % spec->shape[dim];
    return position;
}

static void check_elements(struct file file, claim_array array, const claim_array_info *info)
{
    const struct storage storage = find_storage(file, info);
    const size_t size = info->element_size;
    size_t count = 1;
    for (unsigned dim = 0; dim < info->spec.dims; dim++)
        count *= info->spec.shape[dim];
    REQUIRE(count * size <= (size_t)(file.bytes + file.size - storage.elements));
    unsigned char *found = malloc(count * size + 1);
    REQUIRE(found != NULL && claim_array_get(array, 0, count, found) == CLAIM_OK);
    for (size_t i = 0; i < count; i++) {
        const size_t stored = storage.column_major ? column_major_position(&info->spec, i) : i;
        for (size_t byte = 0; byte < size; byte++)
            REQUIRE(found[i * size + byte] ==
                    storage.elements[stored * size + (byte ^ (storage.reversed - 1))]);
    }
    free(found);
}

static void check_written_header(const claim_array_info *info)
{
    char written[NPY_HEADER_WRITTEN + 1] = "";
    const size_t length = npy_format(info, written);
    size_t begin, end;
    struct npy_header header;
    REQUIRE(npy_find_text((unsigned char *)written, length, &begin, &end) == CLAIM_OK);
    REQUIRE(end == length && npy_parse(written + begin, &header) == CLAIM_OK);
    REQUIRE(header.type == info->spec.type && header.element_size == info->element_size);
    REQUIRE(header.dims == info->spec.dims &&
            memcmp(header.shape, info->spec.shape, header.dims * sizeof *header.shape) == 0);
}

static int64_t length_of_row(claim_array lengths, size_t size, size_t row)
{
    union {
        int32_t narrow;
        int64_t wide;
    } length;
    REQUIRE(claim_array_get(lengths, row, 1, &length) == CLAIM_OK);
    return size == sizeof length.narrow ? length.narrow : length.wide;
}

/* The rows must be those that the file's two arrays give, when each is loaded by itself. */
static void check_rows(struct file file, claim_array lengths, const claim_array_info *info,
                       claim_array ragged)
{
    const unsigned char *rest = find_storage(file, info).elements + info->size * info->element_size;
    const char *path = fuzz_file(rest, (size_t)(file.bytes + file.size - rest));
    claim_array items;
    claim_array_info about;
    REQUIRE(claim_array_load(fuzz_claim(), path, NULL, &items) == CLAIM_OK);
    REQUIRE(claim_array_inspect(items, &about) == CLAIM_OK);
    char *all = malloc(about.size * about.element_size + 1);
    REQUIRE(all != NULL && claim_array_get(items, 0, about.size, all) == CLAIM_OK);
    size_t done = 0;
    for (size_t i = 0; i < info->size; i++) {
        claim_row row;
        REQUIRE(claim_array_get(ragged, i, 1, &row) == CLAIM_OK);
        REQUIRE(row.count == length_of_row(lengths, info->element_size, i));
        REQUIRE(row.count == 0 || memcmp(row.items, all + done * about.element_size,
                                         row.count * about.element_size) == 0);
        done += row.count;
        free(row.items);
    }
    REQUIRE(done == about.size && claim_array_destroy(items) == CLAIM_OK);
    free(all);
}

static void check_as_ragged(struct file file, const claim_array_spec *spec, claim_array lengths,
                            const claim_array_info *info)
{
    claim_array ragged;
    const claim_status status =
        claim_ragged_load(fuzz_claim(), fuzz_file(file.bytes, file.size), spec, &ragged);
    if (status != CLAIM_OK) {
        REQUIRE(status == CLAIM_INVALID && is_sentence(claim_error()));
        return;
    }
    check_rows(file, lengths, info, ragged);
    REQUIRE(claim_array_destroy(ragged) == CLAIM_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct file file = with_preamble(data, size);
    const char *path = fuzz_file(file.bytes, file.size);
    const unsigned choice = size > 0 ? data[size - 1] : 0;
    const claim_array_spec spec = {.split = {choice & 3, choice >> 2 & 3}};
    claim_array array;
    const claim_status status = claim_array_load(fuzz_claim(), path, &spec, &array);
    if (status == CLAIM_OK) {
        claim_array_info info;
        REQUIRE(claim_array_inspect(array, &info) == CLAIM_OK);
        check_elements(file, array, &info);
        check_written_header(&info);
        REQUIRE(claim_array_restore(array, path) == CLAIM_OK);
        check_as_ragged(file, &spec, array, &info);
        REQUIRE(claim_array_destroy(array) == CLAIM_OK);
    } else {
        /* An empty array can have extents of any size. */
        REQUIRE(status == CLAIM_INVALID || strstr(claim_error(), "an array can have") != NULL);
        REQUIRE(is_sentence(claim_error()));
    }
    free(file.bytes);
    return 0;
}
