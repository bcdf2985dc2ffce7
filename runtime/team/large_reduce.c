/* The values are cut into slices, each with a member that reduces it. So a value travels twice:
 * to that member, and back as part of the result. */
#include "runtime/team/large_reduce.h"

#include <stdlib.h>

enum { LEAST_SLICE_BYTES = LARGE_REDUCE_BYTES / 2 };
enum { TAG_VALUES, TAG_RESULT };

struct slicing {
    unsigned members, slices;
    size_t count, size;
};

static unsigned reducer_of(const struct slicing *slicing, unsigned slice)
{
    return (unsigned)((uint64_t)slice * slicing->members / slicing->slices);
}

static size_t offset_of(const struct slicing *slicing, unsigned slice)
{
    const size_t each = slicing->count / slicing->slices, rest = slicing->count % slicing->slices;
    return (each * slice + (slice < rest ? slice : rest)) * slicing->size;
}

/* Lower ranks add up in the first one's bytes. It has lent them, and does not read them again.
 * The operations commute, so the caller's own values can take in that sum. */
static claim_status reduce_slice(const struct team_call *call, const struct slicing *slicing,
                                 element_combiner *combine, char *own, size_t bytes)
{
    const unsigned self = call->member->public_rank;
    const size_t count = bytes / slicing->size;
    struct letter *first = NULL;
    claim_status status = CLAIM_OK;
    for (unsigned rank = 0; rank < slicing->members && status == CLAIM_OK; rank++) {
        struct letter *letter = NULL;
        if (rank != self)
            status = mail_receive(call, rank, TAG_VALUES, &letter);
        else if (first != NULL)
            combine(own, first->bytes, count);
        if (letter != NULL && rank == 0) {
            first = letter;
        } else if (letter != NULL) {
            combine(rank < self && first != NULL ? first->bytes : own, letter->bytes, count);
            free(letter);
        }
    }
    free(first);
    return status;
}

claim_status reduce_large(const struct team_call *call, element_combiner *combine, size_t size)
{
    const struct team_member *self = call->member;
    const size_t most = self->count * size / LEAST_SLICE_BYTES;
    const unsigned members = self->team->public_count;
    const struct slicing slicing = {members, most < members ? (unsigned)most : members, self->count,
                                    size};
    char *values = self->values;
    size_t own_offset = 0, own_bytes = 0;
    claim_status status = CLAIM_OK;
    for (unsigned slice = 0; slice < slicing.slices && status == CLAIM_OK; slice++) {
        const size_t offset = offset_of(&slicing, slice);
        const size_t bytes = offset_of(&slicing, slice + 1) - offset;
        if (reducer_of(&slicing, slice) != self->public_rank) {
            status =
                mail_lend(call, reducer_of(&slicing, slice), TAG_VALUES, values + offset, bytes);
        } else {
            own_offset = offset;
            own_bytes = bytes;
        }
    }
    if (own_bytes > 0 && status == CLAIM_OK)
        status = reduce_slice(call, &slicing, combine, values + own_offset, own_bytes);
    for (unsigned step = 1; own_bytes > 0 && step < members && status == CLAIM_OK; step++)
        status = mail_put(call, (self->public_rank + step) % members, TAG_RESULT,
                          values + own_offset, own_bytes, own_offset);
    for (unsigned slice = 0; slice < slicing.slices && status == CLAIM_OK; slice++)
        if (reducer_of(&slicing, slice) != self->public_rank)
            status = mail_receive_into(call, reducer_of(&slicing, slice), TAG_RESULT, NULL, 0);
    return status;
}
