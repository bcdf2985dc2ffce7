/* Has the rank itself report an abort. Open MPI 4 sends its report through mpirun, which now and
 * then garbles it. */
#include <mpi.h>
#include <stdio.h>

int MPI_Abort(MPI_Comm comm, int errorcode)
{
    (void)fprintf(stderr, "The rank aborts with %d.\n", errorcode);
    return PMPI_Abort(comm, errorcode);
}
