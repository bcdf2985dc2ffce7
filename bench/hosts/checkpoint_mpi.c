/* Usage: checkpoint-mpi save|restore MIB FILE: the same with collective MPI-IO. */
#include "bench.h"

#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MPI_OK(call) bench_require((call) == MPI_SUCCESS, #call " failed")

static uint64_t *allocate(size_t count)
{
    uint64_t *values = malloc(count * sizeof *values);
    bench_require(values != NULL, "no memory");
    return values;
}

static void transfer(const char *path, bool writes, uint64_t *values, size_t first, size_t count)
{
    MPI_File file;
    const MPI_Offset offset = (MPI_Offset)first * (MPI_Offset)sizeof *values;
    MPI_OK(MPI_File_open(MPI_COMM_WORLD, path,
                         writes ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY,
                         MPI_INFO_NULL, &file));
    if (writes) {
        MPI_OK(MPI_File_write_at_all(file, offset, values, (int)count, MPI_UINT64_T,
                                     MPI_STATUS_IGNORE));
        MPI_OK(MPI_File_sync(file));
    } else {
        MPI_OK(MPI_File_read_at_all(file, offset, values, (int)count, MPI_UINT64_T,
                                    MPI_STATUS_IGNORE));
    }
    MPI_OK(MPI_File_close(&file));
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank = 0;
    int ranks = 1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const size_t size = ((size_t)bench_argument(argc, argv, 2) << 20) / sizeof(uint64_t);
    bench_require(argc == 4, "there is no file");
    const size_t first = size * (size_t)rank / (size_t)ranks;
    const size_t count = size * (size_t)(rank + 1) / (size_t)ranks - first;
    uint64_t *values = allocate(count);
    for (size_t i = 0; i < count; i++)
        values[i] = first + i;

    MPI_Barrier(MPI_COMM_WORLD);
    double began = bench_now();
    transfer(argv[3], true, values, first, count);
    if (strcmp(argv[1], "restore") == 0) {
        free(values);
        MPI_Barrier(MPI_COMM_WORLD);
        began = bench_now();
        values = allocate(count);
        transfer(argv[3], false, values, first, count);
    }
    if (rank == 0)
        bench_report("cost", 1e3 * (bench_now() - began));
    for (size_t i = 0; i < count; i++)
        bench_require(values[i] == first + i, "the array is wrong");
    free(values);
    MPI_Finalize();
    return 0;
}
