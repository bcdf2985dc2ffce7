#include "layout.h"

#include <stdlib.h>
#include <string.h>

/* A regular split has one brick a subgrid, but a patchwork can have the cube of that. */
enum { SPARE_BRICKS = 1 << 20, BRICKS_PER_SUBGRID = 8, COATS = 4 };

static const uint32_t NOBODY = UINT32_MAX;

static size_t cuts_before(const size_t bricks[3], unsigned axis)
{
    size_t count = 0;
    while (axis-- > 0)
        count += bricks[axis] + 1;
    return count;
}

const uint32_t *layout_cuts(const struct file_layout *layout, unsigned axis)
{
    return (const uint32_t *)&layout->subgrids[layout->subgrid_count] +
           cuts_before(layout->bricks, axis);
}

static uint32_t *owner_of(const struct file_layout *layout, size_t x, size_t y, size_t z)
{
    return (uint32_t *)layout_cuts(layout, 3) + (z * layout->bricks[1] + y) * layout->bricks[0] + x;
}

const struct subgrid *layout_owner(const struct file_layout *layout, const size_t brick[3])
{
    return &layout->subgrids[*owner_of(layout, brick[0], brick[1], brick[2])];
}

size_t layout_brick(const struct file_layout *layout, unsigned axis, size_t index)
{
    const uint32_t *cuts = layout_cuts(layout, axis);
    size_t low = 0, high = layout->bricks[axis];
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        *(cuts[middle] <= index ? &low : &high) = middle;
    }
    return low;
}

static int compare_cuts(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

struct layout_input {
    const size_t *shape;
    const struct subgrid *subgrids;
    size_t count;
    bool cut_at_ends;
    uint32_t *cuts; /* room for 2 * count + 2 along each axis */
};

/* Returns the number of bricks. */
static size_t find_cuts(const struct layout_input *input, unsigned axis, uint32_t *cuts)
{
    /* Most cuts come up again and again, and need not all be sorted. */
    enum { REMEMBERED = 509 };
    uint32_t seen[REMEMBERED] = {0};
    size_t count = 0, last = 0;
    cuts[count++] = 0;
    cuts[count++] = (uint32_t)input->shape[axis];
    for (const struct subgrid *s = input->subgrids; s < input->subgrids + input->count; s++)
        for (uint32_t side = 0; side <= input->cut_at_ends; side++) {
            const uint32_t cut = s->first[axis] + side * s->count[axis];
            if (seen[cut % REMEMBERED] != cut)
                seen[cut % REMEMBERED] = cuts[count++] = cut;
        }
    qsort(cuts, count, sizeof *cuts, compare_cuts);
    for (size_t i = 1; i < count; i++)
        if (cuts[i] != cuts[last])
            cuts[++last] = cuts[i];
    return last;
}

/* Subgrids mostly come in order, and fill one brick each. */
static size_t brick_after(const struct file_layout *layout, unsigned axis, size_t index,
                          size_t guess)
{
    const uint32_t *cuts = layout_cuts(layout, axis);
    for (size_t brick = guess; brick < smaller(guess + 2, layout->bricks[axis]); brick++)
        if (cuts[brick] <= index && index < cuts[brick + 1])
            return brick;
    return layout_brick(layout, axis, index);
}

/* Gives a subgrid the bricks that it fills. Those that it only reaches into lose their owner.
 * `first` is the first brick of the subgrid before, and becomes its own. */
static size_t paint(struct file_layout *layout, uint32_t index, size_t first[3])
{
    const struct subgrid *subgrid = &layout->subgrids[index];
    size_t end[3], filled[3], painted = 1;
    for (unsigned axis = 0; axis < 3; axis++) {
        const size_t limit = (size_t)subgrid->first[axis] + subgrid->count[axis];
        first[axis] = brick_after(layout, axis, subgrid->first[axis], first[axis]);
        end[axis] = brick_after(layout, axis, limit - 1, first[axis]) + 1;
        filled[axis] = end[axis] - (layout_cuts(layout, axis)[end[axis]] != limit);
        painted *= end[axis] - first[axis];
    }
    for (size_t z = first[2]; z < end[2]; z++)
        for (size_t y = first[1]; y < end[1]; y++)
            for (size_t x = first[0]; x < end[0]; x++)
                *owner_of(layout, x, y, z) =
                    x < filled[0] && y < filled[1] && z < filled[2] ? index : NOBODY;
    return painted;
}

static struct file_layout *too_irregular(struct pfb_fault *fault)
{
    fail(fault, CLAIM_INVALID, "the subgrids overlap, or are too far from a regular split");
    return NULL;
}

static struct file_layout *build(const struct layout_input *input, struct pfb_fault *fault)
{
    const size_t most_bricks = SPARE_BRICKS + BRICKS_PER_SUBGRID * input->count;
    size_t bricks[3], brick_count = 1;
    for (unsigned axis = 0; axis < 3; axis++) {
        bricks[axis] = find_cuts(input, axis, input->cuts + cuts_before(bricks, axis));
        brick_count *= bricks[axis];
        if (brick_count > most_bricks)
            return too_irregular(fault);
    }
    const size_t cut_bytes = cuts_before(bricks, 3) * sizeof(uint32_t);
    const size_t size = sizeof(struct file_layout) + input->count * sizeof(struct subgrid) +
                        cut_bytes + brick_count * sizeof(uint32_t);
    struct file_layout *layout = malloc(size);
    if (layout == NULL) {
        fail_memory(fault);
        return NULL;
    }
    *layout = (struct file_layout){size, {bricks[0], bricks[1], bricks[2]}, input->count};
    memcpy(layout->subgrids, input->subgrids, input->count * sizeof(struct subgrid));
    memcpy(&layout->subgrids[input->count], input->cuts, cut_bytes);
    memset(owner_of(layout, 0, 0, 0), 0xff, brick_count * sizeof(uint32_t));

    size_t painted = 0, brick[3] = {0};
    for (uint32_t i = 0; i < input->count; i++) {
        painted += paint(layout, i, brick);
        if (painted > COATS * most_bricks) {
            free(layout);
            return too_irregular(fault);
        }
    }
    return layout;
}

static bool find_hole(const struct file_layout *layout, uint32_t cell[3])
{
    const size_t *bricks = layout->bricks;
    const uint32_t *owners = owner_of(layout, 0, 0, 0);
    for (size_t i = 0; i < bricks[0] * bricks[1] * bricks[2]; i++)
        if (owners[i] == NOBODY) {
            for (unsigned axis = 0; axis < 3; i /= bricks[axis++])
                cell[axis] = layout_cuts(layout, axis)[i % bricks[axis]];
            return true;
        }
    return false;
}

struct file_layout *layout_from_subgrids(const size_t shape[3], const struct subgrid *subgrids,
                                         size_t count, struct pfb_fault *fault)
{
    struct layout_input input = {shape, subgrids, count, false,
                                 calloc(6 * count + 6, sizeof(uint32_t))};
    if (input.cuts == NULL) {
        fail_memory(fault);
        return NULL;
    }
    /* Cutting only where subgrids start spares velocity files a thin brick at each shared face. */
    struct file_layout *layout = build(&input, fault);
    uint32_t cell[3];
    if (layout != NULL && find_hole(layout, cell)) {
        free(layout);
        input.cut_at_ends = true;
        layout = build(&input, fault);
    }
    if (layout != NULL && find_hole(layout, cell)) {
        fail(fault, CLAIM_INVALID, "the subgrids leave cell (%u, %u, %u) uncovered", cell[0],
             cell[1], cell[2]);
        free(layout);
        layout = NULL;
    }
    free(input.cuts);
    return layout;
}
