#include "grids.h"

#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

static void *zeroes(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (memory == NULL)
        abort();
    return memory;
}

size_t grid_cells(const struct grid *grid)
{
    return grid->shape[0] * grid->shape[1] * grid->shape[2] * grid->shape[3];
}

struct grid grid_create(size_t nx, size_t ny, size_t nz, size_t nt)
{
    return (struct grid){{nx, ny, nz, nt}, zeroes(nx * ny * nz * nt, sizeof(double))};
}

struct grid grid_random(const size_t shape[PFB_AXES], unsigned percent_missing, uint64_t *seed)
{
    const struct grid grid = grid_create(shape[0], shape[1], shape[2], shape[3]);
    for (size_t i = 0; i < grid_cells(&grid); i++) {
        const uint64_t bits = random_next(seed);
        grid.values[i] = bits % 100 < percent_missing
                             ? PFB_NO_DATA
                             : ((double)(bits >> 11) * 0x1p-53 - 0.3) * (double)(1 << bits % 13);
    }
    return grid;
}

double *grid_at(const struct grid *grid, size_t x, size_t y, size_t z, size_t t)
{
    const size_t index[] = {x, y, z, t};
    size_t position = 0;
    for (int axis = PFB_T; axis >= 0; axis--)
        position = position * grid->shape[axis] + (grid->shape[axis] > 1 ? index[axis] : 0);
    return &grid->values[position];
}

size_t split_regularly(const size_t *shape, const size_t split[3], int face_axis,
                       struct piece *pieces)
{
    const size_t count = split[0] * split[1] * split[2];
    for (size_t i = 0; i < count; i++)
        for (size_t axis = 0, rest = i; axis < 3; rest /= split[axis++]) {
            const bool faces = (int)axis == face_axis;
            const size_t cells = shape[axis] - faces, block = rest % split[axis];
            const size_t length = cells / split[axis], extra = cells % split[axis];
            pieces[i].first[axis] = (int32_t)(block * length + (block < extra ? block : extra));
            pieces[i].count[axis] = (int32_t)(length + (block < extra) + faces);
        }
    return count;
}

static void put_bits(unsigned char *at, uint64_t bits, int size)
{
    for (int i = 0; i < size; i++)
        at[i] = (unsigned char)(bits >> 8 * (size - 1 - i));
}

static uint64_t get_bits(const unsigned char *at, int size)
{
    uint64_t bits = 0;
    for (int i = 0; i < size; i++)
        bits = bits << 8 | at[i];
    return bits;
}

void put_int(unsigned char *at, int32_t value)
{
    put_bits(at, (uint32_t)value, 4);
}

static void put_double(unsigned char *at, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_bits(at, bits, 8);
}

static size_t piece_cells(const struct piece *piece)
{
    return (size_t)piece->count[0] * (size_t)piece->count[1] * (size_t)piece->count[2];
}

static size_t position_of(const struct grid *grid, const struct piece *piece, size_t cell)
{
    const size_t nx = (size_t)piece->count[0], ny = (size_t)piece->count[1];
    return (size_t)(grid_at(grid, piece->first[0] + cell % nx, piece->first[1] + cell / nx % ny,
                            piece->first[2] + cell / nx / ny, 0) -
                    grid->values);
}

struct bytes pfb_bytes(const struct grid *grid, size_t step, const struct piece *pieces,
                       size_t count)
{
    size_t size = 64;
    for (size_t i = 0; i < count; i++)
        size += 36 + 8 * piece_cells(&pieces[i]);
    unsigned char *data = zeroes(size, 1), *at = data + size;
    for (size_t axis = 0; axis < 3; axis++) {
        put_double(data + 8 * axis, 100 * (double)(axis + 1));
        put_int(data + 24 + 4 * axis, (int32_t)grid->shape[axis]);
        put_double(data + 36 + 8 * axis, (double)(axis + 2));
    }
    put_int(data + 60, (int32_t)count);
    bool *written = zeroes(grid_cells(grid), sizeof *written);
    const double *values = grid_at(grid, 0, 0, 0, step);
    for (size_t i = count; i-- > 0;) {
        at -= 36 + 8 * piece_cells(&pieces[i]);
        for (size_t axis = 0; axis < 3; axis++) {
            put_int(at + 4 * axis, pieces[i].first[axis]);
            put_int(at + 12 + 4 * axis, pieces[i].count[axis]);
        }
        for (size_t cell = 0; cell < piece_cells(&pieces[i]); cell++) {
            const size_t position = position_of(grid, &pieces[i], cell);
            put_double(at + 36 + 8 * cell, written[position] ? 1e9 : values[position]);
            written[position] = true;
        }
    }
    free(written);
    return (struct bytes){data, size};
}

static bool parse_piece(struct bytes *rest, const struct grid *grid, bool *covered)
{
    struct piece piece;
    for (size_t axis = 0; axis < 3; axis++) {
        if (rest->size < 36)
            return false;
        piece.first[axis] = (int32_t)get_bits(rest->data + 4 * axis, 4);
        piece.count[axis] = (int32_t)get_bits(rest->data + 12 + 4 * axis, 4);
        if (piece.first[axis] < 0 || piece.count[axis] < 0 ||
            (size_t)piece.first[axis] + (size_t)piece.count[axis] > grid->shape[axis])
            return false;
    }
    const size_t size = 36 + 8 * piece_cells(&piece);
    if (rest->size < size)
        return false;
    for (size_t cell = 0; cell < piece_cells(&piece); cell++) {
        const size_t position = position_of(grid, &piece, cell);
        memcpy(&grid->values[position], &(uint64_t){get_bits(rest->data + 36 + 8 * cell, 8)}, 8);
        covered[position] = true;
    }
    *rest = (struct bytes){rest->data + size, rest->size - size};
    return true;
}

bool grid_parse(struct bytes bytes, size_t most_cells, struct grid *grid)
{
    if (bytes.size < 64)
        return false;
    size_t shape[3], cells = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        shape[axis] = get_bits(bytes.data + 24 + 4 * axis, 4);
        cells *= shape[axis];
        if (cells == 0 || cells > most_cells)
            return false;
    }
    *grid = grid_create(shape[0], shape[1], shape[2], 1);
    bool *covered = zeroes(cells, sizeof *covered), sound = true;
    struct bytes rest = {bytes.data + 64, bytes.size - 64};
    for (uint64_t left = get_bits(bytes.data + 60, 4); sound && left > 0; left--)
        sound = parse_piece(&rest, grid, covered);
    sound = sound && rest.size == 0 && memchr(covered, false, cells) == NULL;
    free(covered);
    if (!sound)
        free(grid->values);
    return sound;
}
