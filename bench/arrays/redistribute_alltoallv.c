#include "kernels.h"
#include "redistribute.h"

#include <mpi.h>
#include <stdlib.h>

struct vector {
    const struct blocks *blocks;
    double *block;
};

void peer_start(void)
{
}

void peer_stop(void)
{
}

struct vector *vector_create(const struct blocks *blocks)
{
    struct vector *vector = allocate(sizeof *vector);
    *vector = (struct vector){blocks, huge_pages(blocks->size * sizeof(double))};
    return vector;
}

struct pieces {
    int counts[MOST_RANKS], offsets[MOST_RANKS];
};

/* What our block of `own` has in common with each rank's block of `other`. */
static struct pieces overlaps(const struct blocks *own, const struct blocks *other)
{
    struct pieces pieces = {0};
    const size_t own_end = own->first + own->size;
    for (int i = 0; i < other->count; i++) {
        const size_t begin = other->starts[i] > own->first ? other->starts[i] : own->first;
        const size_t end = other->starts[i + 1] < own_end ? other->starts[i + 1] : own_end;
        if (begin < end) {
            pieces.counts[other->ranks[i]] = (int)(end - begin);
            pieces.offsets[other->ranks[i]] = (int)(begin - own->first);
        }
    }
    return pieces;
}

void vector_copy(struct vector *to, const struct vector *from)
{
    const struct pieces out = overlaps(from->blocks, to->blocks);
    const struct pieces in = overlaps(to->blocks, from->blocks);
    MPI_Alltoallv(from->block, out.counts, out.offsets, MPI_DOUBLE, to->block, in.counts,
                  in.offsets, MPI_DOUBLE, MPI_COMM_WORLD);
}

double *vector_block(struct vector *vector)
{
    return vector->block;
}

void vector_destroy(struct vector *vector)
{
    free_huge_pages(vector->block, vector->blocks->size * sizeof(double));
    free(vector);
}
