/* One Gaussian elimination with partial pivoting, in any distribution and on any places.
 * usage: gauss [rows|columns|tiles|cyclic] */
#include "matrix.h"

#include <math.h>

static void subtract_multiples(const claim_part *parts, void *pivot)
{
    const claim_part *rest = &parts[0], *column = &parts[1], *row = &parts[2];
    for (size_t i = 0; i < rest->count[0]; i++) {
        const double factor = *element(column, i, 0) / *(double *)pivot;
        for (size_t j = 0; j < rest->count[1]; j++)
            *element(rest, i, j) -= factor * *element(row, i, j);
    }
}

/* Make the first column of a box zero below its corner. */
static void eliminate(claim_view box)
{
    const claim_view top = claim_view_row(box, 0), rest = claim_view_slice(box, 0, 1, box.shape[0]);
    double pivot;
    check(claim_view_get(claim_view_column(top, 0), &pivot));
    if (pivot == 0)
        return;
    claim_view column, row;
    check(claim_view_broadcast(claim_view_column(rest, 0), rest, &column));
    check(claim_view_broadcast(top, rest, &row));
    check(claim_view_for(3, (claim_view[]){rest, column, row}, subtract_multiples, &pivot,
                         sizeof pivot));
    check(claim_array_destroy(column.array));
    check(claim_array_destroy(row.array));
}

/* Swap the row with the largest first element to the top of a box. */
static void choose_pivot(claim_view box)
{
    double column[ROWS];
    check(claim_view_get(claim_view_column(box, 0), column));
    size_t best = 0;
    for (size_t i = 1; i < box.shape[0]; i++)
        if (fabs(column[i]) > fabs(column[best]))
            best = i;
    const claim_view top = claim_view_row(box, 0), chosen = claim_view_row(box, best);
    claim_view old_top;
    check(claim_view_broadcast(top, chosen, &old_top));
    check(claim_view_copy(top, chosen));
    check(claim_view_copy(chosen, old_top));
    check(claim_array_destroy(old_top.array));
}

static int app(int argc, char **argv)
{
    resize(4);
    const claim_view first_step = make_matrix(argc, argv), matrix = make_matrix(argc, argv);
    eliminate(first_step);
    puts("# the first column eliminated, with no pivoting");
    print_rows(first_step);

    for (size_t k = 0; k < COLUMNS; k++) {
        const claim_view box =
            claim_view_box(matrix, (size_t[]){k, k}, (size_t[]){ROWS - k, COLUMNS - k});
        choose_pivot(box);
        if (k == 2 || k == 4)
            resize(k == 2 ? 6 : 2);
        eliminate(box);
    }
    puts("# all columns, with pivoting");
    print_rows(matrix);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
