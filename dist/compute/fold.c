#include "dist/compute/fold.h"

#include "base/element.h"
#include "base/error.h"
#include "dist/layout/strided.h"

#include <math.h>
#include <stdalign.h>
#include <string.h>

/* Shorter runs are gathered first, so that the arithmetic always gets long ones. */
enum { BATCH_BYTES = 4096, LONG_RUN_BYTES = 2048, MOST_NUMBERS = BATCH_BYTES / sizeof(float) };

/* A loop of a fixed length becomes vector code. */
enum { GROUP = 16 };

static bool is_complex(claim_type type)
{
    return type == CLAIM_C64 || type == CLAIM_C128;
}

static bool is_single(claim_type type)
{
    return type == CLAIM_F32 || type == CLAIM_C64;
}

static bool is_real(claim_type type)
{
    return type == CLAIM_F64 || type == CLAIM_F32;
}

static bool uses_totals(const struct array_fold *fold)
{
    return fold->op == CLAIM_SUM && !fold->is_near &&
           (is_real(fold->type) || is_complex(fold->type));
}

size_t fold_partial_size(const struct array_fold *fold)
{
    return uses_totals(fold) ? sizeof(struct fold_partial) : offsetof(struct fold_partial, totals);
}

claim_status fold_check(const struct array_fold *fold, claim_type other, size_t elements)
{
    if (fold->operands == 2 && (!is_real(fold->type) || other != fold->type))
        return FAIL(CLAIM_INVALID, "a dot product needs two arrays of CLAIM_F64, or of CLAIM_F32");
    if (element_combiner_for(fold->type, fold->op) == NULL)
        return CLAIM_INVALID;
    if (fold->op != CLAIM_SUM && elements == 0)
        return FAIL(CLAIM_INVALID, "there is no minimum or maximum of no elements");
    return CLAIM_OK;
}

/* The elements of a part, in row-major order. */
struct element_stream {
    struct strided packing;
    const char *data;
    alignas(64) char room[BATCH_BYTES];
};

static void stream_init(struct element_stream *stream, const claim_part *part)
{
    struct plan_box all = {0};
    ptrdiff_t packed[DIMS], stride = 1;
    for (unsigned dim = DIMS; dim-- > 0; stride *= all.along[dim].length) {
        all.along[dim] = (struct span_segment){.length = (ptrdiff_t)part->count[dim], .repeat = 1};
        packed[dim] = stride;
    }
    stream->packing = strided_of_box(&all, packed, part->stride, part->element_size);
    stream->data = part->data;
}

/* Where a batch from `begin` should end, if that is before `end`. */
static size_t stream_limit(const struct element_stream *stream, size_t begin, size_t end)
{
    const size_t run = stream->packing.run, run_end = begin - begin % run + run;
    return run >= LONG_RUN_BYTES && run_end < end ? run_end : end;
}

static const void *stream_read(struct element_stream *stream, size_t begin, size_t end)
{
    if (stream->packing.run >= LONG_RUN_BYTES || stream->packing.depth == 0)
        return stream->data + strided_source_of(&stream->packing, begin);
    const struct strided packing = strided_packing(stream->packing, begin);
    strided_copy(&packing, stream->room, stream->data, begin, end);
    return stream->room;
}

static inline double number_at(const void *numbers, bool single, size_t index)
{
    return single ? ((const float *)numbers)[index] : ((const double *)numbers)[index];
}

/* Every `step`-th number, times its factor if there are any. */
static inline __attribute__((always_inline)) void add_terms(claim_total *total, const void *numbers,
                                                            const void *factors, bool single,
                                                            size_t step, size_t count)
{
    double terms[MOST_NUMBERS];
    size_t done = 0;
    for (; count - done >= GROUP; done += GROUP)
#pragma GCC unroll 16
        for (size_t i = 0; i < GROUP; i++)
            terms[done + i] = number_at(numbers, single, (done + i) * step) *
                              (factors != NULL ? number_at(factors, single, done + i) : 1);
    for (; done < count; done++)
        terms[done] = number_at(numbers, single, done * step) *
                      (factors != NULL ? number_at(factors, single, done) : 1);
    claim_total_add(total, terms, count);
}

__attribute__((nonnull)) static void add_products(claim_total *total, bool single, const void *a,
                                                  const void *b, size_t count)
{
    if (single)
        add_terms(total, a, b, true, 1, count);
    else
        add_terms(total, a, b, false, 1, count);
}

static void add_elements(claim_total totals[2], claim_type type, const void *elements, size_t count)
{
    if (type == CLAIM_F64)
        claim_total_add(totals, elements, count);
    else if (type == CLAIM_F32)
        add_terms(totals, elements, NULL, true, 1, count);
    for (unsigned i = 0; i < 2 && type == CLAIM_C64; i++)
        add_terms(&totals[i], (const float *)elements + i, NULL, true, 2, count);
    for (unsigned i = 0; i < 2 && type == CLAIM_C128; i++)
        add_terms(&totals[i], (const double *)elements + i, NULL, false, 2, count);
}

static void fold_value(const struct array_fold *fold, struct fold_partial *partial,
                       const void *value)
{
    if (partial->any)
        element_combiner_for(fold->type, fold->op)(&partial->value, value, 1);
    else
        memcpy(&partial->value, value, element_size(fold->type));
    partial->any = true;
}

/* One running result for each position in a batch. */
struct fold_lanes {
    element_combiner *combine;
    size_t size, count;
    alignas(64) char values[BATCH_BYTES];
};

static void lanes_init(struct fold_lanes *lanes, const struct array_fold *fold)
{
    lanes->combine = element_combiner_for(fold->type, fold->op);
    lanes->size = element_size(fold->type);
    lanes->count = 0;
}

static void lanes_add(struct fold_lanes *lanes, const char *elements, size_t count)
{
    const size_t known = count < lanes->count ? count : lanes->count;
    lanes->combine(lanes->values, elements, known);
    if (count > known) {
        memcpy(lanes->values + known * lanes->size, elements + known * lanes->size,
               (count - known) * lanes->size);
        lanes->count = count;
    }
}

/* Fold the upper half into the lower until one value is left. */
static const void *lanes_result(struct fold_lanes *lanes)
{
    for (size_t count = lanes->count; count > 1; count -= count / 2)
        lanes->combine(lanes->values, lanes->values + (count - count / 2) * lanes->size, count / 2);
    return lanes->values;
}

void fold_parts(const struct array_fold *fold, struct fold_partial *partial,
                const claim_part *parts)
{
    struct element_stream streams[2], *last = &streams[fold->operands - 1];
    stream_init(streams, parts);
    if (last != streams)
        stream_init(last, &parts[1]);
    struct fold_lanes lanes;
    lanes_init(&lanes, fold);
    const size_t bytes = streams->packing.bytes;
    const bool needs_no_room = fold->is_near && streams->packing.run >= LONG_RUN_BYTES &&
                               last->packing.run >= LONG_RUN_BYTES;
    for (size_t begin = 0, end; begin < bytes; begin = end) {
        end = needs_no_room || bytes - begin < BATCH_BYTES ? bytes : begin + BATCH_BYTES;
        end = stream_limit(streams, begin, stream_limit(last, begin, end));
        const void *elements = stream_read(streams, begin, end);
        const size_t count = (end - begin) / lanes.size;
        if (fold->is_near)
            near_sum_add(&partial->near, elements,
                         last != streams ? stream_read(last, begin, end) : NULL, count);
        else if (last != streams)
            add_products(partial->totals, is_single(fold->type), elements,
                         stream_read(last, begin, end), count);
        else if (uses_totals(fold))
            add_elements(partial->totals, fold->type, elements, count);
        else
            lanes_add(&lanes, elements, count);
    }
    if (lanes.count > 0)
        fold_value(fold, partial, lanes_result(&lanes));
}

void fold_doubles(const struct array_fold *fold, struct fold_partial *partial, const double *values,
                  size_t count)
{
    if (uses_totals(fold)) {
        claim_total_add(partial->totals, values, count);
        return;
    }
    enum { LEAST_FOR_LANES = 8, LANES = 128 };
    if (count < LEAST_FOR_LANES) {
        for (size_t i = 0; i < count; i++)
            fold_value(fold, partial, &values[i]);
        return;
    }
    struct fold_lanes lanes;
    lanes_init(&lanes, fold);
    for (size_t done = 0; done < count; done += LANES)
        lanes_add(&lanes, (const char *)(values + done),
                  count - done < LANES ? count - done : LANES);
    fold_value(fold, partial, lanes_result(&lanes));
}

void fold_merge(const struct array_fold *fold, struct fold_partial *partial,
                const struct fold_partial *other)
{
    if (fold->is_near)
        near_sum_merge(&partial->near, &other->near);
    else if (uses_totals(fold))
        for (unsigned i = 0; i <= is_complex(fold->type); i++)
            claim_total_merge(&partial->totals[i], &other->totals[i]);
    else if (other->any)
        fold_value(fold, partial, &other->value);
}

static void store_number(void *result, bool single, unsigned index, double number)
{
    if (single)
        ((float *)result)[index] = (float)number;
    else
        ((double *)result)[index] = number;
}

void fold_result(const struct array_fold *fold, const struct fold_partial *partial, void *result)
{
    const bool single = is_single(fold->type) && fold->operands == 1;
    if (uses_totals(fold)) {
        for (unsigned i = 0; i <= is_complex(fold->type); i++)
            store_number(result, single, i, claim_total_value(&partial->totals[i]));
        return;
    }
    memcpy(result, &partial->value, element_size(fold->type));
    if (is_real(fold->type)) {
        /* The sign of a zero and the bits of a NaN depend on the order of folding, so normalise
         * them. */
        const double number = number_at(result, single, 0);
        store_number(result, single, 0, isnan(number) ? NAN : number + 0.0);
    }
}
