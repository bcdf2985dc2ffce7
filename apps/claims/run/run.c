/* claims run */
#include "apps/claims/command.h"
#include "apps/claims/run/confine.h"
#include "apps/claims/run/host_list.h"
#include "apps/claims/run/lending.h"
#include "apps/claims/run/restart.h"
#include "apps/claims/run/supervise.h"
#include "base/error.h"
#include "constraints/normal_form.h"
#include "constraints/scanner.h"
#include "manager/client/lease.h"
#include "manager/protocol/connect.h"
#include "manager/protocol/nested_pool.h"
#include "manager/protocol/profile.h"
#include "os-shim/affinity.h"
#include "os-shim/path_search.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_TIME_UP = 124 }; /* as with timeout(1) */

/* Long enough for a login on a busy host, and for TCP to get over a few lost packets. */
static const int64_t DEFAULT_SILENCE_NS = 30000000000;

struct job {
    claim_constraint *want;
    bool is_bounded, elastic, no_pause, lends, reports;
    int64_t time_ns;
    const char *hosts;
    struct restart_terms restart;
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
static int64_t parse_time(const char *option, const char *duration)
{
    char text[128];
    const int needed = snprintf(text, sizeof text, "wait(%s)", duration);
    claim_constraint *wait = needed < (int)sizeof text && strchr(duration, ')') == NULL
                                 ? claim_constraint_parse(text)
                                 : NULL;
    const int64_t time_ns = wait != NULL ? constraint_demand(wait, 0).wait_ns : 0;
    claim_constraint_free(wait);
    if (time_ns <= 0)
        exit(command_misuse(&run_command, "%s takes a duration such as 90s or 2h, and not '%s'",
                            option, duration));
    return time_ns;
}

static unsigned parse_restarts(const char *text)
{
    struct scanner scanner = scanner_start(text);
    unsigned count = 0;
    if (scan_count(&scanner, "a number", &count) != CLAIM_OK || *scanner.at != '\0')
        exit(command_misuse(&run_command, "--restart takes a whole number, and not '%s'", text));
    return count;
}

enum { OPTION_HOSTFILE = UCHAR_MAX + 1, OPTION_RESTART, OPTION_SILENCE };

/* False for any other option. */
static bool read_host_option(struct job *job, int option)
{
    if (option == 'H')
        job->hosts = optarg;
    else if (option == OPTION_HOSTFILE)
        job->restart.hostfile = optarg;
    else if (option == OPTION_RESTART)
        job->restart.restarts = parse_restarts(optarg);
    else if (option == OPTION_SILENCE)
        job->restart.silence_ns = parse_time("--silence", optarg);
    else
        return false;
    job->restart.judges_hosts |= option != 'H';
    return true;
}

static bool is_on_hosts(const struct job *job)
{
    return job->hosts != NULL || job->restart.hostfile != NULL;
}

static void check_host_options(const struct job *job, bool wants_claim)
{
    if (job->hosts != NULL && job->restart.hostfile != NULL)
        exit(command_misuse(&run_command, "give either --hosts or --hostfile"));
    if (job->restart.judges_hosts && !is_on_hosts(job))
        exit(command_misuse(&run_command, "--restart and --silence need --hosts or --hostfile"));
    if (is_on_hosts(job) && wants_claim)
        exit(command_misuse(&run_command, "a program that runs on --hosts makes its own claims, "
                                          "so it takes no option about them"));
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
        {"lend", no_argument, NULL, 'l'},
        {"report", no_argument, NULL, 'r'},
        {"time", required_argument, NULL, 't'},
        {"hosts", required_argument, NULL, 'H'},
        {"hostfile", required_argument, NULL, OPTION_HOSTFILE},
        {"restart", required_argument, NULL, OPTION_RESTART},
        {"silence", required_argument, NULL, OPTION_SILENCE},
        HELP_OPTION,
        {0},
    };
    struct job job = {.want = claim_pe_quantity(1, CLAIM_ALL),
                      .time_ns = INT64_MAX,
                      .restart.silence_ns = DEFAULT_SILENCE_NS};
    bool wants_claim = false;
    for (int option;
         (option = command_option(&run_command, argc, argv, "c:w:enlrt:H:", options)) != -1;) {
        if (read_host_option(&job, option))
            continue;
        wants_claim = true;
        job.is_bounded |= option == 'c' || option == 'w';
        if (option == 'e')
            job.elastic = true;
        else if (option == 't')
            job.time_ns = parse_time("--time", optarg);
        else if (option == 'n')
            job.no_pause = true;
        else if (option == 'l')
            job.lends = true;
        else if (option == 'r')
            job.reports = true;
        else
            job.want = claim_and(job.want, option == 'c' ? parse_cores(optarg)
                                                         : claim_constraint_parse(optarg));
        check_want(&job);
    }
    check_host_options(&job, wants_claim);
    if (job.reports && !job.lends)
        exit(command_misuse(&run_command, "--report needs --lend"));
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
        profile_declare_reservation();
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
    if (status == CLAIM_SYSTEM && !job->is_bounded && terms.machine != NULL) {
        command_failure("'%s' runs without a claim, as %s", job->command[0], claim_error());
        status = job->lends ? affinity_allowed(cpus) : CLAIM_OK;
    }
    struct lending lending = {0};
    if (status == CLAIM_OK && job->lends)
        status = lending_start(&lending, terms.machine, cpus, job->reports);
    hwloc_bitmap_free(cpus);
    hwloc_bitmap_free(own_cpus);
    const int error = status == CLAIM_OK ? child_start(&child, program, job->command) : 0;
    const bool in_time = status == CLAIM_OK && error == 0 && supervise(&child, &terms);
    command_link_close(terms.link);
    child_finish(&child);
    lending_finish(&lending);
    return status != CLAIM_OK ? command_failure("%s", claim_error())
           : error != 0       ? command_cannot_run(job->command[0], error)
           : in_time          ? child_follow_end(&child)
                              : EXIT_TIME_UP;
}

static int run_on_hosts(const struct job *job, const char *program)
{
    struct restart_terms terms = job->restart;
    terms.command = (struct job_command){program, job->command + 1};
    struct words hosts;
    if (job->hosts != NULL && !host_list_parse(job->hosts, &hosts))
        return command_misuse(&run_command, "--hosts: %s", claim_error());
    if (job->hosts == NULL && !host_list_read(terms.hostfile, &hosts))
        return command_misuse(&run_command, "%s: %s", terms.hostfile, claim_error());
    return run_supervised(&terms, hosts);
}

static int run_job(const struct job *job)
{
    char program[PATH_MAX];
    char *name = job->command[0];
    const int error = path_search(name, program); /* before waiting in line */
    if (error != 0)
        return command_cannot_run(name, error);
    return is_on_hosts(job) ? run_on_hosts(job, program) : run_in_claim(job, program);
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
        "  -l, --lend             let MPI ranks that wait lend their cores to others' OpenMP "
        "teams\n"
        "  -r, --report           with --lend: at the end, print where each rank's time went\n"
        "  -t, --time DURATION    end the command after that long, such as 90s or 2h\n"
        "  -H, --hosts A,B,C      instead, let a Claims program span these hosts, through mpirun\n"
        "      --hostfile FILE    the same; the job moves, at a checkpoint, when the file changes\n"
        "      --restart N        if a rank or host dies, start again, up to N times\n"
        "      --silence DURATION time for a host to answer, and for a job to stop (30s)\n"
        "\n"
        "Without options the command runs as it would anyway, but takes turns with others\n"
        "while its OpenMP, MPI or BLAS threads need the same CPUs as theirs.\n"
        "A reservation waits in line. CLAIMS_CORES tells the command how many cores it got.\n"
        "The exit status is the command's; or 127 if it is not found, 126 if it cannot be\n"
        "run, 124 if its time was up, 2 for a mistake in the options, and 1 if there is no\n"
        "claim to be had.\n",
    .run = run,
};
