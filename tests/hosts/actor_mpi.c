/* The actor as a program that starts MPI itself, for all threads if ACTOR_THREADS is set, and uses
 * it again after claim_main. Any line that actor.c does not know counts the claim's hosts by MPI.
 */
#include "actor.h"

#include <claims/mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int counted;

static int count_ranks(MPI_Comm ranks)
{
    int count = 1;
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, ranks);
    return count;
}

static void count_hosts(void *arg)
{
    (void)arg;
    MPI_Comm hosts = MPI_COMM_NULL;
    const claim_status status = claim_team_comm(&hosts);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
    if (hosts == MPI_COMM_NULL)
        return;
    counted = count_ranks(hosts);
    MPI_Comm_free(&hosts);
}

claim_status actor_perform_other(const char *words, char *answer, size_t size)
{
    (void)words;
    const claim_status status = claim_team(count_hosts, NULL, 0);
    (void)snprintf(answer, size, "%d", counted);
    return status;
}

int main(int argc, char **argv)
{
    int level = getenv("ACTOR_THREADS") != NULL ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    const int result = actor_main(argc, argv);
    printf("%d ranks afterwards\n", count_ranks(MPI_COMM_WORLD));
    MPI_Finalize();
    return result;
}
