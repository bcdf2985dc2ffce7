#include "format.h"

#include <endian.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Offsets in the file's header, and in a subgrid's. */
enum { ORIGIN = 0, SHAPE = 24, SPACING = 36, SUBGRID_COUNT = 60, FILE_HEADER = 64 };
enum { FIRST = 0, COUNT = 12 };

/* Reading through a subgrid this small costs less than a call for the next header. */
enum { SMALL_SUBGRID = 4096, WINDOW_BYTES = 32 << 10 };

static int32_t get_int(const char *bytes, size_t index)
{
    uint32_t bits;
    memcpy(&bits, bytes + index * sizeof bits, sizeof bits);
    return (int32_t)be32toh(bits);
}

static void put_int(char *bytes, size_t index, size_t value)
{
    const uint32_t bits = htobe32((uint32_t)value);
    memcpy(bytes + index * sizeof bits, &bits, sizeof bits);
}

/* To or from the file's byte order. */
static void convert_triple(void *to, const void *from)
{
    uint64_t bits[3];
    memcpy(bits, from, sizeof bits);
    for (size_t i = 0; i < 3; i++)
        bits[i] = be64toh(bits[i]);
    memcpy(to, bits, sizeof bits);
}

struct header_scan {
    const struct open_file *file;
    struct pfb_fault *fault;
    uint64_t size, position;
    const size_t *shape;
    size_t announced;
    struct subgrid *subgrids; /* without the empty ones */
    size_t count;

    /* The bytes [window_start, window_end) of the file. */
    uint64_t window_start, window_end;
    uint64_t last_bytes; /* of the subgrid before `position` */
    char *window;
};

__attribute__((format(printf, 3, 4))) static bool refuse(const struct header_scan *scan,
                                                         uint64_t byte, const char *format, ...)
{
    char why[sizeof scan->fault->why];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    return fail(scan->fault, CLAIM_INVALID, "%s: byte %" PRIu64 ": %s", scan->file->name, byte,
                why);
}

static bool scan_file_header(struct header_scan *scan, pfb_grid *grid)
{
    char header[FILE_HEADER];
    if (scan->size < FILE_HEADER)
        return refuse(scan, scan->size, "the file is truncated inside its header");
    if (!transfer_bytes(scan->file, 0, header, sizeof header, scan->fault))
        return false;
    convert_triple(grid->origin, header + ORIGIN);
    convert_triple(grid->spacing, header + SPACING);
    grid->shape[PFB_T] = 1;
    for (unsigned axis = 0; axis < 3; axis++) {
        const int32_t extent = get_int(header + SHAPE, axis);
        if (extent < 1)
            return refuse(scan, SHAPE + 4 * axis, "N%c is %d, so this is not a PFB file",
                          "XYZ"[axis], extent);
        grid->shape[axis] = (size_t)extent;
    }
    const int32_t count = get_int(header + SUBGRID_COUNT, 0);
    if (count < 1 || count > MAX_SUBGRIDS)
        return refuse(scan, SUBGRID_COUNT,
                      "the subgrid count is %d, not from 1 to %d; is this a PFB file?", count,
                      MAX_SUBGRIDS);
    scan->announced = (size_t)count;
    scan->position = FILE_HEADER;
    return true;
}

/* The whole header at `position` is in the file. NULL after a failure. */
static const char *read_subgrid_header(struct header_scan *scan)
{
    if (scan->position + SUBGRID_HEADER > scan->window_end) {
        const size_t wanted = scan->last_bytes < SMALL_SUBGRID ? WINDOW_BYTES : SUBGRID_HEADER;
        const size_t size = smaller(wanted, scan->size - scan->position);
        if (!transfer_bytes(scan->file, scan->position, scan->window, size, scan->fault))
            return NULL;
        scan->window_start = scan->position;
        scan->window_end = scan->position + size;
    }
    return scan->window + (scan->position - scan->window_start);
}

static bool scan_subgrid(struct header_scan *scan, size_t number)
{
    if (scan->size - scan->position < SUBGRID_HEADER)
        return refuse(scan, scan->size,
                      "the file ends after %zu of %zu subgrids: it is truncated, or the subgrid "
                      "count at byte %d is wrong",
                      number - 1, scan->announced, SUBGRID_COUNT);
    const char *header = read_subgrid_header(scan);
    if (header == NULL)
        return false;
    struct subgrid subgrid = {.offset = scan->position + SUBGRID_HEADER};
    uint64_t bytes = sizeof(double);
    for (unsigned axis = 0; axis < 3; axis++) {
        const int64_t first = get_int(header + FIRST, axis), count = get_int(header + COUNT, axis);
        if (first < 0 || count < 0 || first + count > (int64_t)scan->shape[axis])
            return refuse(scan, scan->position,
                          "subgrid %zu lies outside the grid: it spans %" PRId64 ":%" PRId64
                          " along %c, where the grid has %zu cells",
                          number, first, first + count, axis_name(axis), scan->shape[axis]);
        subgrid.first[axis] = (uint32_t)first;
        subgrid.count[axis] = (uint32_t)count;
        if (__builtin_mul_overflow(bytes, (uint64_t)count, &bytes))
            bytes = UINT64_MAX;
    }
    if (bytes > scan->size - subgrid.offset)
        return refuse(scan, scan->size, "the file is truncated inside subgrid %zu of %zu", number,
                      scan->announced);
    if (bytes > 0)
        scan->subgrids[scan->count++] = subgrid;
    scan->position = subgrid.offset + bytes;
    scan->last_bytes = bytes;
    return true;
}

static struct file_layout *scan_subgrids(struct header_scan *scan)
{
    for (size_t number = 1; number <= scan->announced; number++)
        if (!scan_subgrid(scan, number))
            return NULL;
    if (scan->position < scan->size) {
        refuse(scan, scan->position,
               "%" PRIu64 " bytes follow the last of %zu subgrids; is the subgrid count at byte %d "
               "wrong?",
               scan->size - scan->position, scan->announced, SUBGRID_COUNT);
        return NULL;
    }
    struct pfb_fault cause = {0};
    struct file_layout *layout =
        layout_from_subgrids(scan->shape, scan->subgrids, scan->count, &cause);
    if (cause.status == CLAIM_NO_MEMORY)
        fail_memory(scan->fault);
    else if (layout == NULL)
        refuse(scan, scan->size, "at the end of the file, %s", cause.why);
    return layout;
}

struct file_layout *format_scan(const struct open_file *file, uint64_t size, pfb_grid *grid,
                                struct pfb_fault *fault)
{
    char window[WINDOW_BYTES];
    struct header_scan scan = {.file = file,
                               .fault = fault,
                               .size = size,
                               .shape = grid->shape,
                               .last_bytes = size,
                               .window = window};
    if (!scan_file_header(&scan, grid))
        return NULL;
    scan.subgrids =
        calloc(smaller(scan.announced, size / SUBGRID_HEADER) + 1, sizeof *scan.subgrids);
    if (scan.subgrids == NULL) {
        fail_memory(fault);
        return NULL;
    }
    struct file_layout *layout = scan_subgrids(&scan);
    free(scan.subgrids);
    return layout;
}

/* As ParFlow splits: x changes fastest, and the first blocks along an axis take the remainder. */
static struct subgrid nth_subgrid(const size_t shape[3], const size_t split[3], size_t index)
{
    struct subgrid subgrid = {0};
    for (unsigned axis = 0; axis < 3; index /= split[axis++]) {
        const size_t block = index % split[axis];
        const size_t length = shape[axis] / split[axis], remainder = shape[axis] % split[axis];
        subgrid.first[axis] = (uint32_t)(block * length + smaller(block, remainder));
        subgrid.count[axis] = (uint32_t)(length + (block < remainder));
    }
    return subgrid;
}

static bool write_file_header(const struct open_file *file, const pfb_grid *grid, size_t subgrids,
                              struct pfb_fault *fault)
{
    char header[FILE_HEADER];
    convert_triple(header + ORIGIN, grid->origin);
    convert_triple(header + SPACING, grid->spacing);
    for (unsigned axis = 0; axis < 3; axis++)
        put_int(header + SHAPE, axis, grid->shape[axis]);
    put_int(header + SUBGRID_COUNT, 0, subgrids);
    return transfer_bytes(file, 0, header, sizeof header, fault);
}

void format_subgrid_header(const struct subgrid *subgrid, char header[SUBGRID_HEADER])
{
    memset(header, 0, SUBGRID_HEADER);
    for (unsigned axis = 0; axis < 3; axis++) {
        put_int(header + FIRST, axis, subgrid->first[axis]);
        put_int(header + COUNT, axis, subgrid->count[axis]);
    }
}

struct file_layout *format_start_pfb(const struct open_file *file, const pfb_grid *grid,
                                     const size_t split[3], struct pfb_fault *fault)
{
    const size_t count = split[0] * split[1] * split[2];
    struct subgrid *subgrids = calloc(count, sizeof *subgrids);
    if (subgrids == NULL) {
        fail_memory(fault);
        return NULL;
    }
    const bool written = write_file_header(file, grid, count, fault);
    uint64_t position = FILE_HEADER;
    for (size_t i = 0; i < count; i++) {
        struct subgrid *subgrid = &subgrids[i];
        *subgrid = nth_subgrid(grid->shape, split, i);
        subgrid->offset = position + SUBGRID_HEADER;
        position = subgrid->offset +
                   sizeof(double) * subgrid->count[0] * subgrid->count[1] * subgrid->count[2];
    }
    struct file_layout *layout =
        written ? layout_from_subgrids(grid->shape, subgrids, count, fault) : NULL;
    free(subgrids);
    return layout;
}

struct file_layout *format_start_npy(const struct open_file *file, const pfb_grid *grid,
                                     struct pfb_fault *fault)
{
    enum { PREAMBLE = 10, SIZE = 192 };
    char header[SIZE + 1] = "\x93NUMPY\x01", steps[32] = "", text[SIZE - PREAMBLE];
    header[PREAMBLE - 2] = (char)(SIZE - PREAMBLE);
    const size_t *shape = grid->shape;
    if (shape[PFB_T] > 1)
        (void)snprintf(steps, sizeof steps, "%zu, ", shape[PFB_T]);
    (void)snprintf(text, sizeof text,
                   "{'descr': '%cf8', 'fortran_order': False, 'shape': (%s%zu, %zu, %zu), }",
                   BYTE_ORDER == LITTLE_ENDIAN ? '<' : '>', steps, shape[2], shape[1], shape[0]);
    (void)snprintf(header + PREAMBLE, sizeof header - PREAMBLE, "%-*s\n", SIZE - PREAMBLE - 1,
                   text);

    struct subgrid all = nth_subgrid(shape, (size_t[]){1, 1, 1}, 0);
    all.offset = SIZE;
    return transfer_bytes(file, 0, header, SIZE, fault)
               ? layout_from_subgrids(shape, &all, 1, fault)
               : NULL;
}

void format_print_dist(FILE *text, const struct file_layout *layout)
{
    for (size_t i = 0; i < layout->subgrid_count; i++)
        (void)fprintf(text, "%" PRIu64 "\n",
                      i == 0 ? 0 : layout->subgrids[i].offset - SUBGRID_HEADER);
}
