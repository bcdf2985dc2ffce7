/* claims run */
#include "apps/claims/command.h"
#include "apps/claims/run/hosts.h"
#include "apps/claims/run/path_search.h"
#include "base/error.h"
#include "constraints/normal_form.h"
#include "os-shim/affinity.h"
#include "os-shim/manager/enclosure.h"
#include "os-shim/manager/lease.h"
#include "os-shim/manager/lineage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct job {
    claim_constraint *want;
    bool elastic;
    const char *hosts;
    char **command;
};

/* "2-4" means cores(2,4), and "2-" has no maximum. The parser of constraints checks the numbers. */
static claim_constraint *parse_cores(const char *range)
{
    static const char *const dashes[] = {"-", "\u2013", "\u2212", ".."};
    size_t length = strlen(range);
    const char *max = NULL;
    for (size_t i = 0; max == NULL && i < sizeof dashes / sizeof *dashes; i++) {
        const char *dash = strstr(range, dashes[i]);
        if (dash != NULL) {
            length = (size_t)(dash - range);
            max = dash + strlen(dashes[i]);
        }
    }
    char text[128];
    const int needed =
        snprintf(text, sizeof text, "cores(%.*s%s%s)", (int)length, range, max != NULL ? "," : "",
                 max == NULL ? ""
                 : *max      ? max
                             : "all");
    claim_constraint *cores = needed < (int)sizeof text && strchr(range, ')') == NULL
                                  ? claim_constraint_parse(text)
                                  : NULL;
    if (cores == NULL)
        exit(command_misuse(&run_command,
                            "--cores takes N, MIN-MAX or MIN-all, rising from 1, and not '%s'",
                            range));
    return cores;
}

static void check_want(const struct job *job)
{
    if (job->want == NULL)
        exit(command_misuse(&run_command, "%s", claim_error()));
    for (unsigned i = 0; i < constraint_alternatives(job->want); i++)
        if (constraint_demand(job->want, i).elasticity != PLAIN)
            exit(command_misuse(&run_command, "only a Claims program can be `elastic` or "
                                              "`background`; for OpenMP there is --elastic"));
    if (job->elastic && constraint_alternatives(job->want) > 1)
        exit(command_misuse(&run_command, "--elastic takes a constraint without alternatives"));
}

static struct job read_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"cores", required_argument, NULL, 'c'},
        {"want", required_argument, NULL, 'w'},
        {"elastic", no_argument, NULL, 'e'},
        {"hosts", required_argument, NULL, 'H'},
        HELP_OPTION,
        {0},
    };
    struct job job = {.want = claim_pe_quantity(1, CLAIM_ALL)};
    bool wants_claim = false;
    for (int option;
         (option = command_option(&run_command, argc, argv, "c:w:eH:", options)) != -1;) {
        wants_claim |= option != 'H';
        if (option == 'H')
            job.hosts = optarg;
        else if (option == 'e')
            job.elastic = true;
        else
            job.want = claim_and(job.want, option == 'c' ? parse_cores(optarg)
                                                         : claim_constraint_parse(optarg));
        check_want(&job);
    }
    if (job.hosts != NULL && wants_claim)
        exit(command_misuse(&run_command, "a program that runs on --hosts makes its own claims, "
                                          "so it takes no other option"));
    if (optind == argc)
        exit(command_misuse(&run_command, "run needs a command"));
    job.command = argv + optind;
    return job;
}

static void set_thread_counts(unsigned cores)
{
    static const char *const variables[] = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                                            "MKL_NUM_THREADS"};
    char count[16];
    (void)snprintf(count, sizeof count, "%u", cores);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        setenv(variables[i], count, true);
}

/* A private manager ends with the exec, and each descendant has one of its own. */
static claim_status enclose(const struct machine *machine, const struct grant *grant)
{
    enum manager_choice choice;
    struct address address;
    claim_status status = address_choose(machine, &choice, &address);
    if (status != CLAIM_OK || choice == MANAGER_PRIVATE)
        return status;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    if (cpus == NULL)
        return FAIL_NO_MEMORY("a set of CPUs");
    for (unsigned i = 0; i < grant->core_count; i++)
        hwloc_bitmap_or(cpus, cpus, machine->cores[grant->cores[i]].cpus);
    status = enclosure_declare(machine, cpus);
    hwloc_bitmap_free(cpus);
    return status;
}

static claim_status move_into_claim(const claim_constraint *want)
{
    const struct machine *machine;
    struct lease *lease;
    claim_status status = machine_of_process(&machine);
    if (status == CLAIM_OK)
        status = lease_open(1, &want, &lease);
    if (status != CLAIM_OK)
        return status;
    const struct grant *grant = lease_grant(lease);
    lineage_end();
    /* Open MPI 4 and 5 would bind ranks with no regard to the mask. */
    setenv("OMPI_MCA_hwloc_base_binding_policy", "none", false);
    setenv("PRTE_MCA_hwloc_default_binding_policy", "none", false);
    set_thread_counts(grant->core_count);
    status = enclose(machine, grant);
    return status == CLAIM_OK ? affinity_pin(pthread_self(), grant->cores, grant->core_count)
                              : status;
}

static int run_on_hosts(const struct job *job, const char *program)
{
    struct words mpirun = hosts_command(job->hosts, program, job->command + 1);
    execvp(mpirun.words[0], mpirun.words);
    const int status = command_cannot_run(mpirun.words[0], errno);
    words_free(&mpirun);
    return status;
}

static int run_job(const struct job *job)
{
    char program[PATH_MAX];
    char *name = job->command[0];
    const int error = path_search(name, program); /* before waiting in line */
    if (error != 0)
        return command_cannot_run(name, error);
    if (job->hosts != NULL)
        return run_on_hosts(job, program);

    const int first_own = dup(STDERR_FILENO); /* left open, so that the link comes after it */
    fcntl(first_own, F_SETFD, FD_CLOEXEC);
    program_invocation_short_name = basename(name); /* the claim's name */
    if (move_into_claim(job->want) != CLAIM_OK)
        return command_failure("%s", claim_error());
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execvp(program, job->command);
        _exit(command_cannot_run(name, errno));
    }
    for (int file = 0; child > 0 && file < first_own; file++)
        close(file);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return command_cannot_run(name, errno);
    if (WIFSIGNALED(status))
        (void)raise(WTERMSIG(status));
    return WEXITSTATUS(status);
}

static int run(int argc, char **argv)
{
    const struct job job = read_arguments(argc, argv);
    const int status = run_job(&job);
    claim_constraint_free(job.want);
    return status;
}

const struct command run_command = {
    .name = "run",
    .arguments = "[--cores MIN-MAX] [--want CONSTRAINT] [--elastic] [--hosts A,B] [--] COMMAND...",
    .summary = "Wait for a claim, and run any program in it",
    .details =
        "  -c, --cores MIN-MAX    how many cores: 4, 2-8 or 2-all (default: 1-all)\n"
        "  -w, --want CONSTRAINT  further terms, such as 'places(1) && wait(10s)'\n"
        "  -e, --elastic          let an OpenMP program give cores back while it is serial,\n"
        "                         and take turns with others\n"
        "  -H, --hosts A,B,C      instead, let a Claims program span these hosts, through mpirun\n"
        "\n"
        "The command takes the place of this process, and holds the claim until it ends.\n"
        "OMP_NUM_THREADS, OPENBLAS_NUM_THREADS and MKL_NUM_THREADS match a fixed claim.\n"
        "The exit status is the command's; or 127 if it is not found, 126 if it cannot be\n"
        "run, 2 for a mistake in the options, and 1 if there is no claim to be had.\n",
    .run = run,
};
