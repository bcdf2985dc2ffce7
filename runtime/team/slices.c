#include "runtime/team/slices.h"

/* Fewer bytes are not worth the meetings that sharing them takes. */
enum { LEAST_SLICE_BYTES = 4 * CACHE_LINE };

struct slice {
    const struct team *team;
    element_combiner *combine;
    size_t offset, count;
};

bool is_one_slice(const struct reduction *reduction)
{
    return reduction->count * reduction->size <= LEAST_SLICE_BYTES;
}

static struct slice slice_of(const struct team_member *member, const struct reduction *reduction)
{
    struct slice slice = {member->team, reduction->combine, 0, 0};
    if (reduction->count == 0)
        return slice;
    const size_t least = (LEAST_SLICE_BYTES - 1) / reduction->size + 1;
    const size_t each = ((reduction->count - 1) / member->team->count / least + 1) * least;
    const size_t first = each * member->rank;
    if (first < reduction->count) {
        slice.offset = first * reduction->size;
        slice.count = reduction->count - first < each ? reduction->count - first : each;
    }
    return slice;
}

static char *values_of(const struct slice *slice, const struct team_member *member)
{
    return (char *)member->values + slice->offset;
}

/* Returns the member after the block. */
static const struct team_member *fold(const struct slice *slice, const struct team_member *first,
                                      struct tree_block block)
{
    if (block_leaves(slice->team->public_shape, block) == 1)
        return first + 1;
    const uint32_t half = block.length / 2;
    const struct team_member *middle = fold(slice, first, (struct tree_block){block.begin, half});
    const struct team_member *end =
        fold(slice, middle, (struct tree_block){block.begin + half, half});
    slice->combine(values_of(slice, first), values_of(slice, middle), slice->count);
    return end;
}

claim_status slice_fold(const struct team_call *call, const struct reduction *reduction)
{
    const struct slice slice = slice_of(call->member, reduction);
    const struct team_member *next = slice.team->members;
    for (unsigned i = 0; i < slice.team->block_count && slice.count > 0; i++)
        next = fold(&slice, next, slice.team->blocks[i]);
    return CLAIM_OK;
}

claim_status slice_spread(const struct team_call *call, const struct reduction *reduction)
{
    const struct slice slice = slice_of(call->member, reduction);
    const struct team_member *members = slice.team->members;
    for (unsigned rank = 1; rank < slice.team->count && slice.count > 0; rank++)
        memmove(values_of(&slice, &members[rank]), values_of(&slice, members),
                slice.count * reduction->size);
    return CLAIM_OK;
}
