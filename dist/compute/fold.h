/* Folding the elements of a part into one value. Every operation is exactly associative and
 * commutative, so partial results can be combined in whatever order they arrive. Pure. */
#pragma once

#include "dist/compute/near_sum.h"

/* Checked by fold_check(). */
struct array_fold {
    claim_type type;
    claim_op op;
    size_t operands; /* 2 for a dot product */
    bool is_near;    /* a sum of doubles goes to the partial's `near` */
};

/* All zeroes is the fold of no elements. */
struct fold_partial {
    struct near_sum near;
    uint64_t value; /* for all but floating-point sums: an element, if `any` */
    bool any;
    claim_total totals[2]; /* for an exact one: the real and the imaginary part */
};

/* How much of the start of a partial this fold uses. */
size_t fold_partial_size(const struct array_fold *fold);

/* `other` is the type of the last operand. */
claim_status fold_check(const struct array_fold *fold, claim_type other, size_t elements);

/* Add one part, which is not empty, for each operand. */
void fold_parts(const struct array_fold *fold, struct fold_partial *partial,
                const claim_part *parts);
/* The same for a row of doubles, with one operand. */
void fold_doubles(const struct array_fold *fold, struct fold_partial *partial, const double *values,
                  size_t count);
void fold_merge(const struct array_fold *fold, struct fold_partial *partial,
                const struct fold_partial *other);
/* Not for a near sum. */
void fold_result(const struct array_fold *fold, const struct fold_partial *partial, void *result);
