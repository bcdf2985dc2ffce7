#include "redistribute.h"

#include <ga.h>
#include <macdecls.h>
#include <stdlib.h>

struct vector {
    int handle;
    const struct blocks *blocks;
};

void peer_start(void)
{
    GA_Initialize();
}

void peer_stop(void)
{
    GA_Terminate();
}

struct vector *vector_create(const struct blocks *blocks)
{
    struct vector *vector = allocate(sizeof *vector);
    *vector = (struct vector){GA_Create_handle(), blocks};
    struct blocks own = *blocks;
    int length = (int)own.starts[own.count], starts[MOST_RANKS];
    for (int i = 0; i < own.count; i++)
        starts[i] = (int)own.starts[i];
    GA_Set_data(vector->handle, 1, &length, C_DBL);
    if (own.count < GA_Nnodes())
        GA_Set_restricted(vector->handle, own.ranks, own.count);
    GA_Set_irreg_distr(vector->handle, starts, &own.count);
    if (!GA_Allocate(vector->handle))
        GA_Error((char[]){"there is no memory"}, 1);
    return vector;
}

void vector_copy(struct vector *to, const struct vector *from)
{
    GA_Copy(from->handle, to->handle);
}

double *vector_block(struct vector *vector)
{
    int first = (int)vector->blocks->first, last = first + (int)vector->blocks->size - 1, stride;
    double *block;
    NGA_Access(vector->handle, &first, &last, &block, &stride);
    return block;
}

void vector_destroy(struct vector *vector)
{
    GA_Destroy(vector->handle);
    free(vector);
}
