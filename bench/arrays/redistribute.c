/* usage: mpirun redistribute-PEER MIB. Times allocation and copy; freeing the old array is free. */
#include "redistribute.h"

#include <bench.h>
#include <mpi.h>
#include <stdlib.h>

enum { RUNS = 4 };

void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    bench_require(memory != NULL, "there is no memory");
    return memory;
}

static struct blocks cut(size_t elements, int own_rank, int ranks, int absent)
{
    struct blocks blocks = {0};
    for (int rank = 0; rank < ranks; rank++)
        if (rank != absent)
            blocks.ranks[blocks.count++] = rank;
    for (int i = 0; i < blocks.count; i++) {
        const size_t each = (COLUMNS - 1) / (size_t)blocks.count + 1;
        const size_t end = blocks.starts[i] + each * (elements / COLUMNS);
        blocks.starts[i + 1] = end < elements ? end : elements;
        if (blocks.ranks[i] == own_rank) {
            blocks.first = blocks.starts[i];
            blocks.size = blocks.starts[i + 1] - blocks.first;
        }
    }
    return blocks;
}

static double time_one_move(const struct blocks *before, const struct blocks *after)
{
    struct vector *from = vector_create(before);
    double *values = before->size > 0 ? vector_block(from) : NULL;
    for (size_t i = 0; i < before->size; i++)
        values[i] = (double)(before->first + i);

    MPI_Barrier(MPI_COMM_WORLD);
    const double start = bench_now();
    struct vector *to = vector_create(after);
    vector_copy(to, from);
    MPI_Barrier(MPI_COMM_WORLD);
    const double seconds = bench_now() - start;

    values = vector_block(to);
    size_t wrong = 0;
    for (size_t i = 0; i < after->size; i++)
        wrong += values[i] != (double)(after->first + i);
    bench_require(wrong == 0, "an element was lost");
    vector_destroy(to);
    vector_destroy(from);
    return seconds;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    bench_require(ranks >= 2 && ranks <= MOST_RANKS, "it takes 2 to 64 ranks");
    peer_start();
    const size_t elements = ((size_t)bench_argument(argc, argv, 1) << 20) / sizeof(double);
    const struct blocks before = cut(elements, rank, ranks, ranks / 2);
    const struct blocks after = cut(elements, rank, ranks, -1);
    for (int run = 0; run < RUNS; run++) {
        const double seconds = time_one_move(&before, &after);
        if (rank == 0)
            bench_report("cost", seconds * 1e3);
    }
    peer_stop();
    MPI_Finalize();
    return 0;
}
