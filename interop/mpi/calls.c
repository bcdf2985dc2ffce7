/* The calls of MPI's in which a rank may wait for others. */
#include "interop/mpi/forward.h"
#include "interop/mpi/progress.h"

static void leave(const char *scope)
{
    (void)scope;
    progress_leave();
}

#define BLOCKING(c_name, fortran_name) FORWARD_BINDINGS(c_name, fortran_name, progress_enter, leave)

BLOCKING(Send, send)
BLOCKING(Ssend, ssend)
BLOCKING(Rsend, rsend)
BLOCKING(Recv, recv)
BLOCKING(Mrecv, mrecv)
BLOCKING(Sendrecv, sendrecv)
BLOCKING(Sendrecv_replace, sendrecv_replace)
BLOCKING(Probe, probe)
BLOCKING(Mprobe, mprobe)

BLOCKING(Wait, wait)
BLOCKING(Waitall, waitall)
BLOCKING(Waitany, waitany)
BLOCKING(Waitsome, waitsome)

BLOCKING(Barrier, barrier)
BLOCKING(Bcast, bcast)
BLOCKING(Gather, gather)
BLOCKING(Gatherv, gatherv)
BLOCKING(Scatter, scatter)
BLOCKING(Scatterv, scatterv)
BLOCKING(Allgather, allgather)
BLOCKING(Allgatherv, allgatherv)
BLOCKING(Alltoall, alltoall)
BLOCKING(Alltoallv, alltoallv)
BLOCKING(Alltoallw, alltoallw)
BLOCKING(Reduce, reduce)
BLOCKING(Allreduce, allreduce)
BLOCKING(Reduce_scatter, reduce_scatter)
BLOCKING(Reduce_scatter_block, reduce_scatter_block)
BLOCKING(Scan, scan)
BLOCKING(Exscan, exscan)

BLOCKING(Neighbor_allgather, neighbor_allgather)
BLOCKING(Neighbor_allgatherv, neighbor_allgatherv)
BLOCKING(Neighbor_alltoall, neighbor_alltoall)
BLOCKING(Neighbor_alltoallv, neighbor_alltoallv)
BLOCKING(Neighbor_alltoallw, neighbor_alltoallw)

BLOCKING(Win_fence, win_fence)
BLOCKING(Win_wait, win_wait)
