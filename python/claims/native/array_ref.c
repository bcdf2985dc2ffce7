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

/* The size of every item divides it. */
enum { PATTERN_BYTES = 16, LONG_RUN_BYTES = 2048 };

/* The item, as many times as fit. */
struct fill_pattern {
    char bytes[PATTERN_BYTES];
};

/* `count` runs of `bytes`, `step` apart. */
struct fill_runs {
    size_t bytes, count;
    ptrdiff_t step;
};

/* With a constant `word`, of at most a run's bytes, this makes no call. */
static inline __attribute__((always_inline)) void fill_words(char *to, struct fill_runs runs,
                                                             struct fill_pattern with, size_t word)
{
    for (size_t i = 0; i < runs.count; i++) {
        char *run = to + (ptrdiff_t)i * runs.step;
        for (size_t done = 0; done + word < runs.bytes; done += word)
            memcpy(run + done, with.bytes, word);
        memcpy(run + runs.bytes - word, with.bytes, word);
    }
}

static void fill_long_run(char *run, size_t bytes, struct fill_pattern with)
{
    if (memcmp(with.bytes, with.bytes + 1, PATTERN_BYTES - 1) == 0) {
        memset(run, with.bytes[0], bytes);
        return;
    }
    memcpy(run, with.bytes, PATTERN_BYTES);
    for (size_t done = PATTERN_BYTES; done < bytes; done *= 2)
        memcpy(run + done, run, done < bytes - done ? done : bytes - done);
}

static void fill_plane(char *to, struct fill_runs runs, struct fill_pattern with)
{
    if (runs.bytes >= LONG_RUN_BYTES)
        for (size_t i = 0; i < runs.count; i++)
            fill_long_run(to + (ptrdiff_t)i * runs.step, runs.bytes, with);
    else if (runs.bytes >= 16)
        fill_words(to, runs, with, 16);
    else if (runs.bytes >= 8)
        fill_words(to, runs, with, 8);
    else if (runs.bytes >= 4)
        fill_words(to, runs, with, 4);
    else if (runs.bytes >= 2)
        fill_words(to, runs, with, 2);
    else
        fill_words(to, runs, with, 1);
}

static void fill_piece(const claim_part *part, void *pattern)
{
    /* The dimensions from `outer` on make up a run. */
    unsigned outer = CLAIM_MAX_DIMS;
    size_t length = 1;
    while (outer > 0 &&
           (part->count[outer - 1] == 1 || part->stride[outer - 1] == (ptrdiff_t)length))
        length *= part->count[--outer];
    const ptrdiff_t size = (ptrdiff_t)part->element_size;
    const unsigned across = outer > 0 ? outer - 1 : 0;
    const struct fill_runs runs = {length * part->element_size, outer > 0 ? part->count[across] : 1,
                                   part->stride[across] * size};
    for (size_t plane = 0; plane * runs.count * length < part->size; plane++) {
        ptrdiff_t offset = 0;
        size_t rest = plane;
        for (unsigned dim = across; dim-- > 0; rest /= part->count[dim])
            offset += (ptrdiff_t)(rest % part->count[dim]) * part->stride[dim];
        fill_plane((char *)part->data + offset * size, runs, *(const struct fill_pattern *)pattern);
    }
}

claim_status array_fill(const struct array_ref *ref, const void *item)
{
    struct fill_pattern pattern;
    for (size_t done = 0; done < PATTERN_BYTES; done += ref->item_size)
        memcpy(pattern.bytes + done, item, ref->item_size);
    return claim_view_for(1, &ref->view, fill_piece, &pattern, sizeof pattern);
}
