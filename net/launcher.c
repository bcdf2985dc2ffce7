#include "net/launcher.h"

#include "base/error.h"
#include "os-shim/job_mask.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* 0 if it is not set. */
static unsigned long number_in(const char *variable)
{
    const char *value = getenv(variable);
    return value != NULL ? strtoul(value, NULL, 10) : 0;
}

static const char *pmix_job(void)
{
    const char *rank = getenv("PMIX_RANK");
    const char *name = getenv("PMIX_NAMESPACE");
    if (rank == NULL || rank[0] == '\0')
        return NULL;
    return name != NULL ? name : "";
}

static bool is_slurms(const char *job)
{
    return strncmp(job, "slurm.", strlen("slurm.")) == 0;
}

/* The variable that has the number of ranks, or NULL if the launcher has none. mpirun may run
 * inside a step of Slurm, whose variables its ranks then inherit, so Slurm's comes last. */
static const char *size_variable(void)
{
    if (number_in("OMPI_COMM_WORLD_SIZE") > 0)
        return "OMPI_COMM_WORLD_SIZE";
    if (number_in("PMI_SIZE") > 0)
        return "PMI_SIZE";
    if (pmix_job() != NULL && !is_slurms(pmix_job()))
        return NULL;
    return number_in("SLURM_STEP_NUM_TASKS") > 0 ? "SLURM_STEP_NUM_TASKS" : NULL;
}

bool launcher_is_present(void)
{
    const char *variable = size_variable();
    if (variable == NULL)
        return pmix_job() != NULL;
    /* srun sets its own and PMI's variables for a lone task too, as in an interactive shell. */
    const bool lone_task = number_in("SLURM_STEP_NUM_TASKS") == 1 && number_in(variable) == 1 &&
                           number_in("OMPI_COMM_WORLD_SIZE") == 0;
    return !lone_task;
}

claim_status launcher_check(unsigned rank, unsigned size)
{
    const char *variable = size_variable();
    if (variable == NULL && rank != number_in("PMIX_RANK"))
        variable = "PMIX_RANK";
    else if (variable == NULL || number_in(variable) <= 1)
        return CLAIM_OK;
    if (size > 1)
        return CLAIM_OK;
    return FAIL(CLAIM_SYSTEM,
                "the launcher has set %s=%lu, but MPI finds no other rank; use the launcher of the "
                "MPI that Claims was built with, or set CLAIMS_HOSTS=one to run each process on "
                "its own",
                variable, number_in(variable));
}

/* Open MPI 4 says so. For the others, the parent is the launcher or its daemon. */
bool launcher_has_bound(void)
{
    if (getenv("OMPI_MCA_orte_bound_at_launch") != NULL)
        return true;
    const bool by_mpirun =
        getenv("OMPI_COMM_WORLD_SIZE") != NULL || getenv("MPI_LOCALNRANKS") != NULL;
    union cpu_mask own, parents;
    return by_mpirun && cpu_mask_of_thread(0, &own) && cpu_mask_of_thread(getppid(), &parents) &&
           CPU_COUNT_S(sizeof own, &own.set) < CPU_COUNT_S(sizeof parents, &parents.set);
}
