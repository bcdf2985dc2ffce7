#include "array_ref.h"

#include <string.h>

claim_status array_ref_of(claim_array array, struct array_ref *out)
{
    claim_array_info info;
    const claim_status status = claim_array_inspect(array, &info);
    if (status != CLAIM_OK)
        return status;
    *out = (struct array_ref){
        claim_view_of(array), info.claim, info.spec.type, info.element_size, {0}};
    memcpy(out->halo, info.spec.halo, sizeof out->halo);
    return CLAIM_OK;
}

struct filling {
    unsigned dims;
    char item[2 * sizeof(double)]; /* the largest is a complex number */
};

static void fill_run(char *run, size_t count, const void *item, size_t item_size)
{
    const size_t bytes = count * item_size;
    memcpy(run, item, item_size);
    for (size_t done = item_size; done < bytes; done *= 2)
        memcpy(run + done, run, done < bytes - done ? done : bytes - done);
}

static void fill_piece(const claim_part *part, void *arg)
{
    const struct filling *filling = arg;
    const unsigned last = filling->dims - 1;
    for (size_t done = 0; done < part->size; done += part->count[last]) {
        ptrdiff_t offset = 0;
        size_t rest = done / part->count[last];
        for (unsigned dim = last; dim-- > 0; rest /= part->count[dim])
            offset += (ptrdiff_t)(rest % part->count[dim]) * part->stride[dim];
        fill_run((char *)part->data + offset * (ptrdiff_t)part->element_size, part->count[last],
                 filling->item, part->element_size);
    }
}

claim_status array_fill(const struct array_ref *ref, const void *item)
{
    struct filling filling = {ref->view.dims, {0}};
    memcpy(filling.item, item, ref->item_size);
    return claim_view_for(1, &ref->view, fill_piece, &filling, sizeof filling);
}
