#include "readers.h"

#include "library/files/format.h"
#include "tests/support/support.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void require(bool holds)
{
    if (!holds)
        abort();
}

/* The box leaves out a margin of up to `margin` cells. */
static void compare(const struct open_file *file, const struct file_layout *layout,
                    const struct grid *grid, size_t margin)
{
    struct cell_box box = {.count[PFB_T] = 1};
    for (unsigned axis = 0; axis < 3; axis++) {
        box.first[axis] = smaller(margin, (grid->shape[axis] - 1) / 2);
        box.count[axis] = grid->shape[axis] - 2 * box.first[axis];
    }
    const struct grid found = grid_create(box.count[0], box.count[1], box.count[2], 1);
    require(transfer_box(file, layout, &box, found.values, &(struct pfb_fault){0}));
    for (size_t z = 0; z < box.count[2]; z++)
        for (size_t y = 0; y < box.count[1]; y++)
            for (size_t x = 0; x < box.count[0]; x++) {
                uint64_t stored, expected;
                memcpy(&stored, grid_at(&found, x, y, z, 0), 8);
                memcpy(&expected,
                       grid_at(grid, box.first[0] + x, box.first[1] + y, box.first[2] + z, 0), 8);
                require(be64toh(stored) == expected);
            }
    free(found.values);
}

bool compare_readers(const uint8_t *data, size_t size)
{
    const struct open_file file = {memfd_create("input", 0), .name = "input"};
    require(file.fd >= 0 && write(file.fd, data, size) == (ssize_t)size);
    struct pfb_fault fault = {0};
    pfb_grid header;
    struct file_layout *layout = format_scan(&file, size, &header, &fault);
    struct grid grid;
    const bool sound = grid_parse((struct bytes){(unsigned char *)data, size}, size / 8, &grid);
    if (layout == NULL) {
        require(strstr(fault.why, "input: byte ") == fault.why);
        require(!sound || strstr(fault.why, "regular split") != NULL);
    } else {
        require(sound && memcmp(grid.shape, header.shape, sizeof grid.shape) == 0);
        compare(&file, layout, &grid, 0);
        compare(&file, layout, &grid, 1);
    }
    const bool accepted = layout != NULL;
    if (sound)
        free(grid.values);
    free(layout);
    (void)close(file.fd);
    return accepted;
}

struct bytes doubtful_pfb(const struct grid *grid, const size_t split[3], uint64_t *seed)
{
    struct piece pieces[MOST_PIECES + 2];
    size_t count = split_regularly(grid->shape, split, (int)random_below(seed, 4) - 1, pieces);
    for (uint64_t patches = random_below(seed, 3); patches > 0; patches--) {
        struct piece *patch = &pieces[random_below(seed, 4) == 0 ? 0 : count++];
        for (size_t axis = 0; axis < 3; axis++) {
            const size_t first = random_below(seed, grid->shape[axis]);
            patch->first[axis] = (int32_t)first;
            patch->count[axis] = (int32_t)random_below(seed, grid->shape[axis] - first + 1);
        }
    }
    struct bytes bytes = pfb_bytes(grid, 0, pieces, count);
    const int32_t values[] = {-1, 0, 1, 2, 3, 7, INT32_MAX, INT32_MIN};
    if (random_below(seed, 2) == 0)
        put_int(bytes.data + 4 * random_below(seed, 25), values[random_below(seed, 8)]);
    if (random_below(seed, 8) == 0)
        bytes.size = random_below(seed, bytes.size);
    return bytes;
}
