/* Step 3 with MPI. Rank 0 has far the most to do, and borrows the cores of those that wait for it.
 *
 *     mpicc -fopenmp pi_ranks.c $(pkg-config --cflags --libs claims-mpi claims-omp) -lm
 *     mpirun --bind-to none -np 2 ./a.out
 */
#include "quarter_circle.h"

#include <claims/omp.h>
#include <mpi.h>
#include <stdio.h>

static void solve(void *arg)
{
    (void)arg;
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    double pi = 0;
    for (int slice = 0; slice < SLICES; slice++)
        if (rank == (slice < ranks ? slice : 0))
            pi += 4 * area_of_slice(slice);
    MPI_Allreduce(MPI_IN_PLACE, &pi, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("pi = %.6f\n", pi);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    claim_constraint *want = claim_constraint_parse("places(1) && elastic");
    claim_t claim;
    claim_check(claim_invade(want, &claim));
    claim_check(claim_infect(claim, solve, NULL, 0));
    claim_check(claim_retreat(claim));
    claim_constraint_free(want);
    MPI_Finalize();
    return 0;
}
