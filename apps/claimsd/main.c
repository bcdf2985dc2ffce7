/* claimsd: the manager as a process. */
#include "apps/claimsd/service.h"

#include "base/error.h"
#include "constraints/normal_form.h"
#include "manager/protocol/bounds.h"
#include "manager/server/server.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

/* Long enough to span the gaps in a script. A simulated machine is seldom used twice. */
#define LINGER_NS (10 * SECONDS)
#define SIMULATED_LINGER_NS (2 * SECONDS)

static const char USAGE[] =
    "Usage: claimsd [OPTION]...\n"
    "Share this machine's cores among Claims programs, until SIGTERM or SIGINT.\n"
    "\n"
    "  --socket PATH    serve every user who can reach PATH; programs find\n"
    "                   " SYSTEM_MANAGER_PATH " by themselves, and any other\n"
    "                   through CLAIMS_MANAGER (default: serve only this user)\n"
    "  --topology T     simulate a machine: an hwloc synthetic string or XML file\n"
    "                   (default: CLAIMS_TOPOLOGY, or the real machine)\n"
    "  --reserve CPUS   keep the cores with these CPUs out of the pool, as in 0-1,64\n"
    "  --user-cap N     let no user hold more than N cores\n"
    "  --time-cap T     revoke a process that has held cores for T, as in 90min or 8h\n"
    "  --help, --version\n";

struct arguments {
    const char *socket, *topology, *reserve, *user_cap, *time_cap;
    bool on_demand; /* libclaims passes --on-demand ADDRESS */
};

static struct arguments read_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"socket", required_argument, NULL, 's'},
        {"topology", required_argument, NULL, 't'},
        {"reserve", required_argument, NULL, 'r'},
        {"user-cap", required_argument, NULL, 'c'},
        {"on-demand", required_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {"time-cap", required_argument, NULL, 'T'},
        {0},
    };
    struct arguments arguments = {.topology = getenv("CLAIMS_TOPOLOGY")};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 's' || option == 'd') {
            arguments.socket = optarg;
            arguments.on_demand = option == 'd';
        } else if (option == 't') {
            arguments.topology = optarg;
        } else if (option == 'r') {
            arguments.reserve = optarg;
        } else if (option == 'c') {
            arguments.user_cap = optarg;
        } else if (option == 'T') {
            arguments.time_cap = optarg;
        } else if (option == 'h' || option == 'v') {
            (void)fputs(option == 'h' ? USAGE : "claimsd " VERSION "\n", stdout);
            if (fflush(stdout) == 0 && !ferror(stdout))
                exit(EXIT_SUCCESS);
            perror("claimsd: cannot write the output");
            exit(EXIT_FAILURE);
        } else {
            (void)fputs("Try 'claimsd --help'.\n", stderr);
            exit(EXIT_USAGE);
        }
    }
    if (optind < argc) {
        service_log("unexpected argument '%s'; try 'claimsd --help'", argv[optind]);
        exit(EXIT_USAGE);
    }
    return arguments;
}

/* Reads a number and the blanks around it. -1 if there is none. */
static long read_number(const char **text)
{
    *text += strspn(*text, " \t");
    if (**text < '0' || **text > '9')
        return -1;
    char *end;
    const long number = strtol(*text, &end, 10);
    *text = end + strspn(end, " \t\r\n");
    return number;
}

static claim_status read_cap(const char *text, unsigned *cap)
{
    const char *rest = text;
    const long number = read_number(&rest);
    if (number < 1 || number > INT_MAX || *rest != '\0')
        return FAIL(CLAIM_INVALID, "--user-cap takes a number of cores, at least 1, not '%s'",
                    text);
    *cap = (unsigned)number;
    return CLAIM_OK;
}

/* A time is written as in a constraint. */
static claim_status read_time_cap(const char *text, int64_t *cap_ns)
{
    char term[64];
    const bool fits = snprintf(term, sizeof term, "wait(%s)", text) < (int)sizeof term;
    claim_constraint *wait = fits && !strchr(text, ')') ? claim_constraint_parse(term) : NULL;
    *cap_ns = wait != NULL ? constraint_demand(wait, 0).wait_ns : 0;
    claim_constraint_free(wait);
    if (*cap_ns == 0)
        return FAIL(CLAIM_INVALID, "--time-cap takes a time above 0, as in 90min or 8h, not '%s'",
                    text);
    return CLAIM_OK;
}

/* Not hwloc_bitmap_list_sscanf(), which reads 010 as octal and lets typos pass. */
static claim_status read_cpus(const char *text, const struct machine *machine, hwloc_cpuset_t cpus)
{
    hwloc_const_cpuset_t all = hwloc_topology_get_complete_cpuset(machine->topology);
    for (const char *rest = text;; rest++) {
        const long first = read_number(&rest);
        const long last = *rest == '-' ? (rest++, read_number(&rest)) : first;
        if (first < 0 || last < first || (*rest != ',' && *rest != '\0'))
            return FAIL(CLAIM_INVALID, "--reserve takes CPUs as in 0-1,64, not '%s'", text);
        if (last > hwloc_bitmap_last(all))
            return FAIL(CLAIM_INVALID, "--reserve names CPU %ld, and the last one is %d", last,
                        hwloc_bitmap_last(all));
        if (hwloc_bitmap_set_range(cpus, (unsigned)first, (int)last) != 0)
            return FAIL_NO_MEMORY("a set of CPUs");
        if (*rest == '\0')
            return CLAIM_OK;
    }
}

/* The manager of a nested pool has only its cores. */
static claim_status declare_nested_pool(const struct listener *listener,
                                        struct server_options *options, hwloc_cpuset_t reserved)
{
    struct nested_pool *nested_pool = &options->nested_pool;
    nested_pool_find(options->hotplug->machine, nested_pool);
    if (nested_pool->depth == 0 || strcmp(nested_pool->address.text, listener->address.text) != 0)
        return FAIL(CLAIM_SYSTEM, "the `claims run` at %s has ended", listener->address.text);
    const claim_status status = nested_pool_cpus(nested_pool, reserved);
    hwloc_bitmap_not(reserved, reserved);
    return status;
}

static claim_status serve(const struct arguments *arguments, const struct listener *listener,
                          struct hotplug *hotplug)
{
    const struct machine *machine = hotplug->machine;
    hwloc_cpuset_t reserved = hwloc_bitmap_alloc();
    struct server_options options = {hotplug,     reserved,     CLAIM_ALL, NEVER,
                                     service_log, {.depth = 0}, 0};
    claim_status status = reserved != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a set of CPUs");
    if (status == CLAIM_OK && arguments->reserve != NULL)
        status = read_cpus(arguments->reserve, machine, reserved);
    if (status == CLAIM_OK && arguments->user_cap != NULL)
        status = read_cap(arguments->user_cap, &options.user_cap);
    if (status == CLAIM_OK && arguments->time_cap != NULL)
        status = read_time_cap(arguments->time_cap, &options.time_cap_ns);
    if (status == CLAIM_OK && arguments->on_demand && nested_pool_has_address(&listener->address))
        status = declare_nested_pool(listener, &options, reserved);
    if (status == CLAIM_OK && arguments->on_demand) {
        options.linger_ns = machine->simulated ? SIMULATED_LINGER_NS : LINGER_NS;
        status = service_detach();
    }
    if (status == CLAIM_OK) {
        service_tune();
        /* One that is started on demand may have inherited another service's socket. */
        if (!arguments->on_demand)
            service_notify_ready();
        status = server_run(listener, &options);
    }
    hwloc_bitmap_free(reserved);
    return status;
}

/* The address is taken first where it is known: of several that start at once, the losers then exit
 * without loading the machine. */
static claim_status run(const struct arguments *arguments)
{
    const char *tiling = getenv("CLAIMS_TILE");
    struct hotplug hotplug = {.events = -1};
    struct address address;
    claim_status status = arguments->socket != NULL
                              ? address_parse(arguments->socket, &address)
                              : hotplug_init(&hotplug, arguments->topology, tiling);
    if (hotplug.machine != NULL)
        address = address_of_own(hotplug.machine);
    struct listener listener;
    if (status == CLAIM_OK && (status = listener_open(&listener, &address)) == CLAIM_OK) {
        if (hotplug.machine == NULL)
            status = hotplug_init(&hotplug, arguments->topology, tiling);
        if (status == CLAIM_OK)
            status = serve(arguments, &listener, &hotplug);
        listener_close(&listener);
    }
    hotplug_finish(&hotplug);
    return status;
}

int main(int argc, char **argv)
{
    const struct arguments arguments = read_arguments(argc, argv);
    if (arguments.on_demand)
        service_forget_starter();
    const claim_status status = run(&arguments);
    if (status == CLAIM_OK || (status == CLAIM_BUSY && arguments.on_demand))
        return EXIT_SUCCESS;
    service_log("%s", claim_error());
    return status == CLAIM_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}
