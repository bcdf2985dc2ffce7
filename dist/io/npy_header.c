#include "dist/io/npy_header.h"

#include "base/element.h"
#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof MAGIC - 1, ALIGNMENT = 64 };

static const char OUR_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

static const char kinds[] = {
    [CLAIM_F64] = 'f',    [CLAIM_F32] = 'f', [CLAIM_I8] = 'i',  [CLAIM_I16] = 'i',
    [CLAIM_I32] = 'i',    [CLAIM_I64] = 'i', [CLAIM_U8] = 'u',  [CLAIM_U16] = 'u',
    [CLAIM_U32] = 'u',    [CLAIM_U64] = 'u', [CLAIM_C64] = 'c', [CLAIM_C128] = 'c',
    [CLAIM_RECORD] = 'V',
};

claim_status npy_find_text(const unsigned char *start, size_t size, size_t *begin, size_t *end)
{
    if (size >= 2 && memcmp(start, "PK", 2) == 0)
        return FAIL(CLAIM_INVALID, "it is a zip archive, such as .npz, and not a .npy file");
    if (size == 0)
        return FAIL(CLAIM_INVALID, "it is empty");
    if (memcmp(start, MAGIC, size < MAGIC_SIZE ? size : MAGIC_SIZE) != 0)
        return FAIL(CLAIM_INVALID, "it is not a .npy file");
    if (size < NPY_PREAMBLE)
        return FAIL(CLAIM_INVALID, "it is cut short, inside its header");
    const unsigned version = start[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return FAIL(CLAIM_INVALID, "it has .npy format %u, and only 1 to 3 are known", version);
    *begin = version == 1 ? NPY_PREAMBLE - 2 : NPY_PREAMBLE;
    size_t length = 0;
    for (size_t i = *begin; i-- > MAGIC_SIZE + 2;)
        length = length << 8 | start[i];
    if (length > NPY_HEADER_LIMIT)
        return FAIL(CLAIM_INVALID, "its header is longer than 1 MiB");
    *end = *begin + length;
    return CLAIM_OK;
}

static claim_status malformed(void)
{
    return FAIL(CLAIM_INVALID, "its header is not a dictionary of descr, fortran_order and shape");
}

/* Skip white space, and then `word` if it is there. */
static bool take(const char **at, const char *word)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

/* A short string of printable characters, in either kind of quotes. */
enum { STRING_CAPACITY = 32 };
static bool take_string(const char **at, char out[STRING_CAPACITY])
{
    if (!take(at, "'") && !take(at, "\""))
        return false;
    const char quote = (*at)[-1];
    size_t length = 0;
    for (; **at != quote; ++*at) {
        if (**at < ' ' || **at > '~' || length + 1 == STRING_CAPACITY)
            return false;
        out[length++] = **at;
    }
    out[length] = '\0';
    ++*at;
    return true;
}

/* Too large a number becomes SIZE_MAX, which no array takes. */
static bool take_number(const char **at, size_t *out)
{
    if (!take(at, "") || **at < '0' || **at > '9')
        return false;
    char *end;
    *out = strtoul(*at, &end, 10);
    *at = end + (*end == 'L'); /* as Python 2 wrote it */
    return true;
}

/* Booleans load as bytes, and byte strings as records. */
static claim_type type_of(char kind, size_t size)
{
    if ((kind == 'V' || kind == 'S') && size > 0)
        return CLAIM_RECORD;
    for (claim_type type = CLAIM_F64; type < CLAIM_RECORD; type++)
        if (kinds[type] == (kind == 'b' ? 'u' : kind) && element_size(type) == size)
            return type;
    return 0;
}

static claim_status take_descr(const char **at, struct npy_header *header)
{
    char descr[STRING_CAPACITY] = "";
    if (take(at, "["))
        return FAIL(CLAIM_INVALID, "its elements have named fields; save a.view(f'V{a.itemsize}') "
                                   "to load them as records");
    if (!take_string(at, descr))
        return malformed();
    const char *kind = descr + (descr[0] != '\0' && strchr("<>|=", descr[0]) != NULL);
    const char *size = kind + (*kind != '\0');
    if (take_number(&size, &header->element_size) && *size == '\0')
        header->type = type_of(*kind, header->element_size);
    if (header->type == 0)
        return FAIL(CLAIM_INVALID, "its elements are '%s', which is no claim_type", descr);
    const bool foreign = (descr[0] == '<' || descr[0] == '>') && descr[0] != OUR_ORDER;
    if (foreign && header->type != CLAIM_RECORD)
        header->swap = *kind == 'c' ? header->element_size / 2 : header->element_size;
    return CLAIM_OK;
}

static claim_status take_shape(const char **at, struct npy_header *header)
{
    if (!take(at, "("))
        return malformed();
    header->dims = 0;
    for (bool more = true; !take(at, ")"); more = take(at, ",")) {
        size_t extent;
        if (!more || !take_number(at, &extent))
            return malformed();
        if (header->dims == CLAIM_MAX_DIMS)
            return FAIL(CLAIM_INVALID, "it has more than %d dimensions", CLAIM_MAX_DIMS);
        header->shape[header->dims++] = extent;
    }
    if (header->dims == 0) /* a scalar */
        header->shape[header->dims++] = 1;
    return CLAIM_OK;
}

static claim_status take_order(const char **at, struct npy_header *header)
{
    header->column_major = take(at, "True");
    return header->column_major || take(at, "False") ? CLAIM_OK : malformed();
}

claim_status npy_parse(const char *text, struct npy_header *out)
{
    static const struct {
        const char *key;
        claim_status (*take)(const char **at, struct npy_header *header);
    } fields[] = {{"descr", take_descr}, {"fortran_order", take_order}, {"shape", take_shape}};
    enum { FIELDS = sizeof fields / sizeof *fields };

    *out = (struct npy_header){0};
    unsigned seen = 0;
    if (!take(&text, "{"))
        return malformed();
    for (bool more = true; !take(&text, "}"); more = take(&text, ",")) {
        char key[STRING_CAPACITY];
        if (!more || !take_string(&text, key) || !take(&text, ":"))
            return malformed();
        unsigned field = 0;
        while (field < FIELDS && strcmp(key, fields[field].key) != 0)
            field++;
        if (field == FIELDS || (seen & 1U << field) != 0)
            return malformed();
        seen |= 1U << field;
        const claim_status status = fields[field].take(&text, out);
        if (status != CLAIM_OK)
            return status;
    }
    return seen == (1U << FIELDS) - 1 && take(&text, "") && *text == '\0' ? CLAIM_OK : malformed();
}

size_t npy_format(const claim_array_info *info, char out[NPY_HEADER_WRITTEN])
{
    enum { TEXT = NPY_PREAMBLE - 2 };
    const claim_array_spec *spec = &info->spec;
    const bool has_order = spec->type != CLAIM_RECORD && info->element_size > 1;
    size_t end = TEXT;
    end += (size_t)snprintf(out + end, NPY_HEADER_WRITTEN - end,
                            "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%zu",
                            has_order ? OUR_ORDER : '|', kinds[spec->type], info->element_size,
                            spec->shape[0]);
    for (unsigned dim = 1; dim < spec->dims; dim++)
        end += (size_t)snprintf(out + end, NPY_HEADER_WRITTEN - end, ", %zu", spec->shape[dim]);
    end +=
        (size_t)snprintf(out + end, NPY_HEADER_WRITTEN - end, "%s), }", spec->dims == 1 ? "," : "");
    while ((end + 1) % ALIGNMENT != 0)
        out[end++] = ' ';
    out[end++] = '\n';

    memcpy(out, MAGIC, MAGIC_SIZE);
    memcpy(out + MAGIC_SIZE, (unsigned char[]){1, 0, (unsigned char)(end - TEXT), 0}, 4);
    return end;
}

#define SWAP_EACH(bits, bytes, size)                                                               \
    for (size_t i = 0; i < (size) / sizeof(uint##bits##_t); i++)                                   \
    ((uint##bits##_t *)(bytes))[i] = __builtin_bswap##bits(((uint##bits##_t *)(bytes))[i])

void npy_swap(void *bytes, size_t size, size_t width)
{
    if (width == 2)
        SWAP_EACH(16, bytes, size);
    if (width == 4)
        SWAP_EACH(32, bytes, size);
    if (width == 8)
        SWAP_EACH(64, bytes, size);
}
