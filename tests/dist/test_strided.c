/* Strided copies, against a loop over single bytes. */
#include "dist/layout/strided.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <string.h>

enum { ROOM = 1 << 18, MOST_ELEMENTS = 1500 };

/* Strides that nest in a random order, some with gaps. Returns the elements that they span. */
static size_t random_strides(uint64_t *seed, const struct plan_box *box, ptrdiff_t stride[DIMS])
{
    const unsigned first = (unsigned)random_below(seed, DIMS), step = random_below(seed, 2) ? 1 : 3;
    ptrdiff_t next = 1;
    for (unsigned n = 0; n < DIMS; n++) {
        const unsigned dim = (first + n * step) % DIMS;
        stride[dim] = next;
        next *= box->along[dim].length + (random_below(seed, 4) == 0);
    }
    return (size_t)next;
}

static struct plan_box random_box(uint64_t *seed)
{
    struct plan_box box = {0};
    const unsigned first = (unsigned)random_below(seed, DIMS);
    for (size_t n = 0, left = MOST_ELEMENTS; n < DIMS; n++) {
        const size_t most = random_below(seed, 2) && left > 5 ? 5 : left < 200 ? left : 200;
        const size_t length = 1 + random_below(seed, most);
        box.along[(first + n) % DIMS] =
            (struct span_segment){.length = (ptrdiff_t)length, .repeat = 1};
        left /= length;
    }
    return box;
}

static void copy_bytes(const struct strided *copy, char *to, const char *from, size_t begin,
                       size_t end)
{
    for (size_t byte = begin; byte < end; byte++) {
        size_t to_at = byte % copy->run, from_at = to_at, rest = byte / copy->run;
        for (unsigned i = 0; i < copy->depth; rest /= copy->loops[i++].count) {
            to_at += rest % copy->loops[i].count * (size_t)copy->loops[i].to;
            from_at += rest % copy->loops[i].count * (size_t)copy->loops[i].from;
        }
        to[to_at] = from[from_at];
    }
}

Test(strided, any_range_of_any_copy_writes_just_its_own_bytes, .timeout = 20)
{
    static char source[ROOM], got[ROOM], wanted[ROOM];
    uint64_t seed = 1;
    for (size_t i = 0; i < ROOM; i++)
        source[i] = (char)(1 + random_below(&seed, 255));
    for (int round = 0; round < 1000; round++) {
        const struct plan_box box = random_box(&seed);
        const size_t size = 1 + random_below(&seed, round % 2 ? 8 : 70);
        ptrdiff_t to_stride[DIMS], from_stride[DIMS];
        const size_t to_bytes = random_strides(&seed, &box, to_stride) * size;
        if (to_bytes > ROOM || random_strides(&seed, &box, from_stride) * size > ROOM)
            continue;
        const struct strided copy =
            round % 3 ? strided_of_box(&box, to_stride, from_stride, size)
                      : strided_reversed(strided_of_box(&box, from_stride, to_stride, size));
        const size_t begin = round % 5 ? random_below(&seed, copy.bytes) : 0;
        const size_t end = copy.bytes - (round % 5 ? random_below(&seed, copy.bytes - begin) : 0);
        strided_copy(&copy, memset(got, 0, to_bytes), source, begin, end);
        copy_bytes(&copy, memset(wanted, 0, to_bytes), source, begin, end);
        cr_assert(memcmp(got, wanted, to_bytes) == 0, "round %d", round);
    }
}

Test(strided, a_transposition_has_whole_tiles_and_edges, .timeout = 20)
{
    enum { MOST_SIDE = 150, MOST_BYTES = 16 * MOST_SIDE * MOST_SIDE };
    static char source[MOST_BYTES], got[MOST_BYTES], wanted[MOST_BYTES];
    uint64_t seed = 2;
    for (size_t i = 0; i < MOST_BYTES; i++)
        source[i] = (char)(1 + random_below(&seed, 255));
    for (unsigned round = 0; round < 60; round++) {
        struct plan_box box = {0};
        for (unsigned dim = 0; dim < DIMS; dim++)
            box.along[dim] = (struct span_segment){
                .length = dim < 2 ? 1 + (ptrdiff_t)random_below(&seed, MOST_SIDE) : 1, .repeat = 1};
        const struct strided copy =
            strided_of_box(&box, (ptrdiff_t[DIMS]){MOST_SIDE, 1}, (ptrdiff_t[DIMS]){1, MOST_SIDE},
                           4U << round % 3);
        const size_t begin = round % 2 ? random_below(&seed, copy.bytes) : 0;
        strided_copy(&copy, memset(got, 0, MOST_BYTES), source, begin, copy.bytes);
        copy_bytes(&copy, memset(wanted, 0, MOST_BYTES), source, begin, copy.bytes);
        cr_assert(memcmp(got, wanted, MOST_BYTES) == 0, "round %u", round);
    }
}
