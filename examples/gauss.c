/* One Gaussian elimination with partial pivoting, in any distribution and on any places.
 * usage: gauss [rows|columns|tiles|cyclic [SIZE]]
 *
 * It takes a block of columns in each pass over the matrix, and measures which block size is best.
 * Every element sees the same subtractions in the same order, so the result is the same for all. */
#include "matrix.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGEST_BLOCK = 4, LARGEST_SIZE = 65536 };

struct pivots {
    size_t count;
    double values[LARGEST_BLOCK];
};

/* After the target come a column and a row for each pivot. */
static void subtract_multiples(const claim_part *parts, void *arg)
{
    const struct pivots *pivots = arg;
    for (size_t i = 0; i < parts->count[0]; i++)
        for (size_t k = 0; k < pivots->count; k++) {
            if (pivots->values[k] == 0)
                continue;
            const double factor = *element(&parts[1 + 2 * k], i, 0) / pivots->values[k];
            for (size_t j = 0; j < parts->count[1]; j++)
                *element(parts, i, j) -= factor * *element(&parts[2 + 2 * k], i, j);
        }
}

struct range {
    size_t begin, end;
};

/* Apply some steps of the elimination to some rows and columns of a box. */
static void update(claim_view box, struct range steps, struct range rows, struct range columns)
{
    const claim_view band = claim_view_slice(box, 0, rows.begin, rows.end);
    const claim_view stripe = claim_view_slice(box, 1, columns.begin, columns.end);
    claim_view views[1 + 2 * LARGEST_BLOCK] = {claim_view_slice(stripe, 0, rows.begin, rows.end)};
    if (claim_view_size(views[0]) == 0)
        return;
    struct pivots pivots = {0};
    size_t count = 1;
    for (size_t k = steps.begin; k < steps.end; k++) {
        const claim_view corner = claim_view_column(claim_view_row(box, k), k);
        claim_check(claim_view_get(corner, &pivots.values[pivots.count++]));
        claim_check(claim_view_broadcast(claim_view_column(band, k), views[0], &views[count++]));
        claim_check(claim_view_broadcast(claim_view_row(stripe, k), views[0], &views[count++]));
    }
    claim_check(claim_view_for(count, views, subtract_multiples, &pivots, sizeof pivots));
    while (--count > 0)
        claim_check(claim_array_destroy(views[count].array));
}

/* Swap the row with the largest element in a column to the top of a box. */
static void choose_pivot(claim_view box, size_t k)
{
    static double column[LARGEST_SIZE];
    claim_check(claim_view_get(claim_view_column(box, k), column));
    size_t best = 0;
    for (size_t i = 1; i < box.shape[0]; i++)
        if (fabs(column[i]) > fabs(column[best]))
            best = i;
    const claim_view top = claim_view_row(box, 0), chosen = claim_view_row(box, best);
    claim_view old_top;
    claim_check(claim_view_broadcast(top, chosen, &old_top));
    claim_check(claim_view_copy(top, chosen));
    claim_check(claim_view_copy(chosen, old_top));
    claim_check(claim_array_destroy(old_top.array));
}

static void clear_column(const claim_part *part, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < part->count[0]; i++)
        *element(part, i, 0) = 0;
}

/* Make the first `block` columns of a box zero below the diagonal. They hold the multipliers, so
 * they are cleared last. */
static void eliminate(claim_view box, size_t block)
{
    const size_t rows = box.shape[0];
    const struct range right = {block, box.shape[1]};
    for (size_t k = 0; k < block; k++) {
        const struct range step = {k, k + 1};
        choose_pivot(claim_view_slice(box, 0, k, rows), k);
        update(box, step, (struct range){k + 1, rows}, (struct range){k + 1, block});
    }
    for (size_t k = 0; k < block; k++)
        update(box, (struct range){k, k + 1}, (struct range){k + 1, block}, right);
    update(box, (struct range){0, block}, (struct range){block, rows}, right);
    for (size_t k = 0; k < block; k++) {
        const claim_view below = claim_view_slice(claim_view_column(box, k), 0, k + 1, rows);
        claim_check(claim_view_for(1, &below, clear_column, NULL, 0));
    }
}

static claim_view box_from(claim_view matrix, size_t k)
{
    return claim_view_box(matrix, (size_t[]){k, k},
                          (size_t[]){matrix.shape[0] - k, matrix.shape[1] - k});
}

/* Each variant does the same columns, so that their times compare. */
static claim_status eliminate_in_blocks(void *arg, size_t block)
{
    const claim_view *box = arg;
    const size_t end = box->shape[1] < LARGEST_BLOCK ? box->shape[1] : LARGEST_BLOCK;
    for (size_t k = 0; k < end; k += block)
        eliminate(box_from(*box, k), block < end - k ? block : end - k);
    return CLAIM_OK;
}

static double elements_of(const void *box)
{
    return (double)claim_view_size(*(const claim_view *)box);
}

static void eliminate_next_columns(claim_view box)
{
    static const claim_variant blocks[] = {
        {"1", eliminate_in_blocks, 1, NULL},
        {"2", eliminate_in_blocks, 2, NULL},
        {"4", eliminate_in_blocks, 4, NULL},
    };
    static claim_selector selector = {
        .name = "gauss.block", .variants = blocks, .count = 3, .work = elements_of};
    claim_check(claim_select_on(&selector, (uint64_t)ilogb((double)box.shape[0]), &box));
}

static void fill(const claim_part *part, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < part->count[0]; i++)
        for (size_t j = 0; j < part->count[1]; j++)
            *element(part, i, j) = sin(
                (double)((claim_part_index(part, 0, i) + 1) * (claim_part_index(part, 1, j) + 1)));
}

static int eliminate_large(char **argv)
{
    char *end;
    const size_t size = strtoul(argv[2], &end, 10);
    if (*end != '\0' || size < 1 || size > LARGEST_SIZE) {
        (void)fprintf(stderr, "%s: the size must be from 1 to %d\n", argv[0], LARGEST_SIZE);
        return EXIT_FAILURE;
    }
    resize(CLAIM_ALL);
    const claim_view matrix = create_matrix(2, argv, size, size);
    claim_check(claim_view_for(1, &matrix, fill, NULL, 0));
    for (size_t k = 0; k < size; k += LARGEST_BLOCK)
        eliminate_next_columns(box_from(matrix, k));
    double sum;
    claim_check(claim_view_reduce(matrix, CLAIM_SUM, &sum));
    printf("%.17g\n", sum);
    return 0;
}

static int app(int argc, char **argv)
{
    if (argc == 3)
        return eliminate_large(argv);
    resize(4);
    const claim_view first_step = make_matrix(argc, argv), matrix = make_matrix(argc, argv);
    update(first_step, (struct range){0, 1}, (struct range){1, ROWS}, (struct range){0, COLUMNS});
    puts("# the first column eliminated, with no pivoting");
    print_rows(first_step);

    for (size_t k = 0; k < COLUMNS; k += LARGEST_BLOCK) {
        const claim_view box = box_from(matrix, k);
        resize(k == 0 ? 6 : 2);
        eliminate_next_columns(box);
    }
    puts("# all columns, with pivoting");
    print_rows(matrix);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
