/* One saxpy for rows, columns or boxes, in any distribution and on any places.
 * usage: saxpy [rows|columns|tiles|cyclic] */
#include "matrix.h"

static void add_multiple(const claim_part *parts, void *alpha)
{
    for (size_t i = 0; i < parts[0].count[0]; i++)
        for (size_t j = 0; j < parts[0].count[1]; j++)
            *element(&parts[0], i, j) += *(double *)alpha * *element(&parts[1], i, j);
}

/* y += alpha * x. If x already lies with y, the broadcast sends nothing. */
static void saxpy(double alpha, claim_view y, claim_view x)
{
    claim_view x_with_y;
    claim_check(claim_view_broadcast(x, y, &x_with_y));
    claim_check(claim_view_for(2, (claim_view[]){y, x_with_y}, add_multiple, &alpha, sizeof alpha));
    claim_check(claim_array_destroy(x_with_y.array));
}

static int app(int argc, char **argv)
{
    resize(4);
    const claim_view matrix = make_matrix(argc, argv);
    const claim_view y = claim_view_row(matrix, 2), x = claim_view_row(matrix, 5);

    /* Row 2 += 0.56 * row 5, in two steps on different places. */
    saxpy(0.5, y, x);
    resize(3);
    saxpy(0.06, y, x);
    print_rows(y);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
