/* Calling MPI libraries from a claim that spans hosts. The program links MPI itself. */
#pragma once

#include <claims/team.h>
#include <mpi.h>

/**
 * Make a communicator of the claim's hosts, ranked in the order of their first places.
 *
 * Every member of a team calls it. One member on each host gets the communicator, and frees it with
 * MPI_Comm_free(); the others get MPI_COMM_NULL. It is stale once the claim's hosts change.
 * @retval CLAIM_INVALID  The caller is in no team, or no MPI launcher started the program.
 */
static inline claim_status claim_team_comm(MPI_Comm *out)
{
    int handle = -1;
    const claim_status status = claim_team_communicator(&handle);
    *out = status == CLAIM_OK && handle != -1 ? MPI_Comm_f2c(handle) : MPI_COMM_NULL;
    return status;
}
