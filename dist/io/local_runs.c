#include "dist/io/local_runs.h"

#include "dist/storage/locator.h"

#include <claims/place.h>

/* Members of a span that follow each other from `index`, which is one. */
static ptrdiff_t consecutive_from(const struct index_span *span, ptrdiff_t index)
{
    const ptrdiff_t to_end = span->end - index;
    return span->period == 0 ? to_end
                             : smaller(to_end, span->length - (index + span->phase) % span->period);
}

/* Elements from `position` on that are neighbours both in the array and in its part's memory. */
static size_t run_length(const struct array *array, const struct index_block *block,
                         size_t position)
{
    ptrdiff_t length = 1;
    ptrdiff_t inner = 1;
    for (unsigned dim = array->facts.dims; dim-- > 0 && block->stride[dim] == inner;) {
        const struct index_span *span = &block->spans[dim];
        const ptrdiff_t extent = array->now.layout->pattern.axes[dim].extent;
        length += (consecutive_from(span, (ptrdiff_t)(position % (size_t)extent)) - 1) * inner;
        if (span_count(span) != extent)
            break;
        position /= (size_t)extent;
        inner *= extent;
    }
    return (size_t)length;
}

int local_runs(const struct array *array, size_t begin, size_t end, struct iovec runs[MOST_RUNS])
{
    const struct locator locator = locator_for(array, claim_here());
    const size_t size = array->facts.element_size;
    int count = 0;
    for (size_t at = begin; at < end; at += runs[count++].iov_len) {
        const struct element_address address = locator_find(&locator, at / size);
        const struct array_part *part = &array->now.parts[address.part_index];
        if (count == MOST_RUNS || part->storage.origin == NULL)
            return 0;
        const size_t bytes = run_length(array, &part->block, at / size) * size - at % size;
        runs[count].iov_base = part->storage.origin + (size_t)address.offset * size + at % size;
        runs[count].iov_len = bytes < end - at ? bytes : end - at;
    }
    return count;
}
