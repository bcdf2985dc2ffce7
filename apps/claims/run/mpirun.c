#include "apps/claims/run/mpirun.h"

#include <glob.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* mpirun acts on words such as ":" and "--mca" even among the program's own. So each word travels
 * behind a "+", which this script takes off. */
static const char UNWRAP[] = "for word do shift; set -- \"$@\" \"${word#+}\"; done; exec \"$@\"";

/* The signal that UCX catches to turn on its logging: SIGHUP, unless this says otherwise. */
static const char UCX_SIGNAL[] = "UCX_DEBUG_SIGNO";

/* Hydra is the launcher of MPICH and of the MPIs that descend from it. */
static bool mpirun_is_hydra(void)
{
    static enum { UNASKED, HYDRA, OTHER } answer;
    if (answer == UNASKED) {
        // NOLINTNEXTLINE(cert-env33-c): the command is fixed
        FILE *output = popen("exec mpirun --version 2>/dev/null </dev/null", "re");
        answer = OTHER;
        for (char line[256]; output != NULL && fgets(line, sizeof line, output) != NULL;)
            if (strstr(line, "HYDRA") != NULL || strstr(line, "Intel(R) MPI") != NULL)
                answer = HYDRA;
        if (output != NULL)
            pclose(output);
    }
    return answer == HYDRA;
}

static void add_variables(struct words *list)
{
    for (char **entry = environ; *entry != NULL; entry++) {
        const size_t length = strspn(*entry, LETTERS_AND_DIGITS);
        if (strncmp(*entry, "CLAIMS_", strlen("CLAIMS_")) == 0 && (*entry)[length] == '=') {
            words_add(list, "-x", "", 0);
            words_add(list, "", *entry, length);
        }
    }
}

static bool has_fabric(void)
{
    glob_t found;
    const int result =
        glob("{/sys/class/infiniband/*,/sys/class/cxi/*,/dev/kgni*}", GLOB_BRACE, NULL, &found);
    globfree(&found);
    return result != GLOB_NOMATCH;
}

/* Defaults, so the user's own settings win. mpirun passes OMPI_* on by itself. */
static void tune_open_mpi(void)
{
    /* For programs that call plain MPI_Init. */
    setenv("OMPI_MPI_THREAD_LEVEL", "3", false);
    /* Or it would shorten a.example.org to a, which ssh may not know. */
    setenv("OMPI_MCA_orte_keep_fqdn_hostnames", "1", false);
    setenv("PRTE_MCA_prte_keep_fqdn_hostnames", "1", false);
    /* Without a fabric Open MPI settles on this too, after probing for a quarter of a second. */
    if (!has_fabric() && getenv("OMPI_MCA_mtl") == NULL)
        setenv("OMPI_MCA_pml", "ob1", false);
}

static void add_open_mpi_options(struct words *list, const struct words *hosts)
{
    words_add_all(list, "",
                  (const char *[]){"--bind-to", "none", "--map-by", "ppr:1:node", "--host", NULL});
    words_add_joined(list, hosts);
    add_variables(list);
    words_add_all(list, "", (const char *[]){"-x", UCX_SIGNAL, NULL});
    tune_open_mpi();
}

/* Hydra passes on the whole environment. */
static void add_hydra_options(struct words *list, const struct words *hosts)
{
    char count[24];
    (void)snprintf(count, sizeof count, "%zu", hosts->count);
    words_add_all(list, "",
                  (const char *[]){"-bind-to", "none", "-ppn", "1", "-n", count, "-hosts", NULL});
    words_add_joined(list, hosts);
    setenv("MPIR_CVAR_DEFAULT_THREAD_LEVEL", "MPI_THREAD_MULTIPLE", false);
}

struct words mpirun_command(const struct words *hosts, const struct job_command *command)
{
    struct words list = {0};
    words_add(&list, "mpirun", "", 0);
    setenv(UCX_SIGNAL, "0", false);
    if (mpirun_is_hydra())
        add_hydra_options(&list, hosts);
    else
        add_open_mpi_options(&list, hosts);
    words_add_all(&list, "", (const char *[]){"/bin/sh", "-c", UNWRAP, "claims", NULL});
    words_add(&list, "+", command->program, strlen(command->program));
    words_add_all(&list, "+", (const char *const *)command->arguments);
    return list;
}

/* Hydra only passes SIGTERM on, but its proxies kill the ranks when they lose it. */
int mpirun_fatal_signal(void)
{
    return mpirun_is_hydra() ? SIGKILL : SIGTERM;
}
