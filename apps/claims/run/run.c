/* claims run */
#include "apps/claims/command.h"
#include "apps/claims/run/confine.h"
#include "apps/claims/run/hosts.h"
#include "apps/claims/run/path_search.h"
#include "apps/claims/run/supervise.h"
#include "base/error.h"
#include "constraints/normal_form.h"
#include "manager/client/lease.h"
#include "manager/protocol/connect.h"
#include "manager/protocol/nested_pool.h"
#include "os-shim/affinity.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_TIME_UP = 124 }; /* as with timeout(1) */

struct job {
    claim_constraint *want;
    bool is_bounded, elastic, no_pause;
    int64_t time_ns;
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

/* A duration is written as in wait(). */
static int64_t parse_time(const char *duration)
{
    char text[128];
    const int needed = snprintf(text, sizeof text, "wait(%s)", duration);
    claim_constraint *wait = needed < (int)sizeof text && strchr(duration, ')') == NULL
                                 ? claim_constraint_parse(text)
                                 : NULL;
    const int64_t time_ns = wait != NULL ? constraint_demand(wait, 0).wait_ns : 0;
    claim_constraint_free(wait);
    if (time_ns <= 0)
        exit(command_misuse(&run_command, "--time takes a duration such as 90s or 2h, and not '%s'",
                            duration));
    return time_ns;
}

static void check_want(const struct job *job)
{
    if (job->want == NULL)
        exit(command_misuse(&run_command, "%s", claim_error()));
    for (unsigned i = 0; i < constraint_alternatives(job->want); i++)
        if (constraint_demand(job->want, i).elasticity != PLAIN)
            exit(command_misuse(&run_command, "only a Claims program can be `elastic` or "
                                              "`background`; for others there is --elastic"));
    if (job->elastic && constraint_alternatives(job->want) > 1)
        exit(command_misuse(&run_command, "--elastic takes a constraint without alternatives"));
}

static struct job read_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"cores", required_argument, NULL, 'c'},
        {"want", required_argument, NULL, 'w'},
        {"elastic", no_argument, NULL, 'e'},
        {"no-pause", no_argument, NULL, 'n'},
        {"time", required_argument, NULL, 't'},
        {"hosts", required_argument, NULL, 'H'},
        HELP_OPTION,
        {0},
    };
    struct job job = {.want = claim_pe_quantity(1, CLAIM_ALL), .time_ns = INT64_MAX};
    bool wants_claim = false;
    for (int option;
         (option = command_option(&run_command, argc, argv, "c:w:ent:H:", options)) != -1;) {
        wants_claim |= option != 'H';
        job.is_bounded |= option == 'c' || option == 'w';
        if (option == 'H')
            job.hosts = optarg;
        else if (option == 'e')
            job.elastic = true;
        else if (option == 't')
            job.time_ns = parse_time(optarg);
        else if (option == 'n')
            job.no_pause = true;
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

/* With a private manager, each descendant has one of its own. */
static claim_status declare_nested_pool(const struct machine *machine, const struct grant *grant,
                                        hwloc_cpuset_t cpus)
{
    for (unsigned i = 0; i < grant->core_count; i++)
        hwloc_bitmap_or(cpus, cpus, machine->cores[grant->cores[i]].cpus);
    enum manager_choice choice;
    struct address address;
    const claim_status status = address_choose(machine, &choice, &address);
    return status != CLAIM_OK || choice == MANAGER_PRIVATE ? status
                                                           : nested_pool_declare(machine, cpus);
}

/* May wait in line. Leaves this thread with the command's mask, and this process with its
 * environment. */
static claim_status take_claim(const struct job *job, struct terms *terms, hwloc_cpuset_t cpus,
                               hwloc_cpuset_t own_cpus)
{
    claim_status status = machine_of_process(&terms->machine);
    if (status != CLAIM_OK)
        return status;
    const claim_constraint *bound = job->is_bounded ? job->want : NULL;
    program_invocation_short_name = basename(job->command[0]); /* the claim's name */
    if (bound != NULL && !job->elastic) {
        struct lease *lease;
        supervise_prepare();
        if ((status = lease_open(1, &bound, &lease)) == CLAIM_OK)
            status = declare_nested_pool(terms->machine, lease_grant(lease), cpus);
    } else {
        status = command_link_open(program_invocation_short_name, bound, cpus, &terms->link);
    }
    if (status == CLAIM_OK && bound != NULL)
        confine_announce(terms->machine, cpus);
    else if (status != CLAIM_OK || (status = affinity_allowed(own_cpus)) != CLAIM_OK ||
             hwloc_bitmap_isincluded(own_cpus, cpus))
        return status;
    return confine(terms->machine, cpus, job->command[0]);
}

static int run_in_claim(const struct job *job, const char *program)
{
    struct child child;
    child_init(&child);
    struct terms terms = {.no_pause = job->no_pause, .time_ns = job->time_ns};
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc(), own_cpus = hwloc_bitmap_alloc();
    claim_status status = cpus != NULL && own_cpus != NULL ? take_claim(job, &terms, cpus, own_cpus)
                                                           : FAIL_NO_MEMORY("a set of CPUs");
    hwloc_bitmap_free(cpus);
    hwloc_bitmap_free(own_cpus);
    if (status == CLAIM_SYSTEM && !job->is_bounded && terms.machine != NULL) {
        command_failure("'%s' runs without a claim, as %s", job->command[0], claim_error());
        status = CLAIM_OK;
    }
    const int error = status == CLAIM_OK ? child_start(&child, program, job->command) : 0;
    const bool in_time = status == CLAIM_OK && error == 0 && supervise(&child, &terms);
    command_link_close(terms.link);
    child_finish(&child);
    return status != CLAIM_OK ? command_failure("%s", claim_error())
           : error != 0       ? command_cannot_run(job->command[0], error)
           : in_time          ? child_follow_end(&child)
                              : EXIT_TIME_UP;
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
    return job->hosts != NULL ? run_on_hosts(job, program) : run_in_claim(job, program);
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
    .arguments = "[--cores MIN-MAX] [--want CONSTRAINT] [--elastic] [OPTIONS] [--] COMMAND...",
    .summary = "Run any program in a shared claim, or on cores that are reserved for it",
    .details =
        "  -c, --cores MIN-MAX    reserve that many cores: 4, 2-8 or 2-all\n"
        "  -w, --want CONSTRAINT  reserve by a constraint, such as 'places(1) && wait(10s)'\n"
        "  -e, --elastic          share those cores instead of reserving them\n"
        "  -n, --no-pause         count the command's threads, but let it take no turns\n"
        "  -t, --time DURATION    end the command after that long, such as 90s or 2h\n"
        "  -H, --hosts A,B,C      instead, let a Claims program span these hosts, through mpirun\n"
        "\n"
        "Without options the command runs as it would anyway, but takes turns with others\n"
        "while its OpenMP, MPI or BLAS threads need the same CPUs as theirs.\n"
        "A reservation waits in line. CLAIMS_CORES tells the command how many cores it got.\n"
        "The exit status is the command's; or 127 if it is not found, 126 if it cannot be\n"
        "run, 124 if its time was up, 2 for a mistake in the options, and 1 if there is no\n"
        "claim to be had.\n",
    .run = run,
};
