#include "kernels.h"
#include "redistribute.h"

#include <stdlib.h>

/* ScaLAPACK has no C header. */
struct descriptor {
    int type, context, rows, columns, block_rows, block_columns, first_row, first_column, stride;
};
void Cblacs_get(int context, int what, int *value);
void Cblacs_pinfo(int *rank, int *ranks);
void Cblacs_gridmap(int *context, const int *ranks, int stride, int rows, int columns);
void Cpdgemr2d(int rows, int columns, const double *from, int from_row, int from_column,
               const struct descriptor *from_layout, double *to, int to_row, int to_column,
               const struct descriptor *to_layout, int context);

struct vector {
    struct descriptor layout;
    double *block;
    size_t bytes;
};

/* By the number of ranks in them. Each is made once, so most runs do not pay for it. */
static struct {
    int context, is_made;
} grids[MOST_RANKS + 1];

void peer_start(void)
{
    int rank, ranks;
    Cblacs_pinfo(&rank, &ranks);
}

void peer_stop(void)
{
}

struct vector *vector_create(const struct blocks *blocks)
{
    if (!grids[blocks->count].is_made) {
        Cblacs_get(-1, 0, &grids[blocks->count].context);
        Cblacs_gridmap(&grids[blocks->count].context, blocks->ranks, 1, 1, blocks->count);
        grids[blocks->count].is_made = 1;
    }
    const int rows = (int)(blocks->starts[blocks->count] / COLUMNS);
    const int context = blocks->size > 0 ? grids[blocks->count].context : -1;
    struct vector *vector = allocate(sizeof *vector);
    vector->layout = (struct descriptor){
        1, context, rows, COLUMNS, rows, (int)blocks->starts[1] / rows, 0, 0, rows};
    vector->bytes = blocks->size * sizeof(double);
    vector->block = huge_pages(vector->bytes);
    return vector;
}

void vector_copy(struct vector *to, const struct vector *from)
{
    Cpdgemr2d(to->layout.rows, COLUMNS, from->block, 1, 1, &from->layout, to->block, 1, 1,
              &to->layout, to->layout.context);
}

double *vector_block(struct vector *vector)
{
    return vector->block;
}

void vector_destroy(struct vector *vector)
{
    free_huge_pages(vector->block, vector->bytes);
    free(vector);
}
