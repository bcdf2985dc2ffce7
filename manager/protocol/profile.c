#include "manager/protocol/profile.h"

#include "base/error.h"
#include "base/hash.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Slurm lists the tasks on each node as in "2(x3),1". */
static unsigned long slurm_tasks_here(void)
{
    char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
    const char *node_id = getenv("SLURM_NODEID");
    if (list == NULL || node_id == NULL)
        return 0;
    for (unsigned long node = strtoul(node_id, NULL, 10);; list++) {
        const unsigned long tasks = strtoul(list, &list, 10);
        const unsigned long nodes = strncmp(list, "(x", 2) == 0 ? strtoul(list + 2, &list, 10) : 1;
        if (node < nodes)
            return tasks;
        node -= nodes;
        if ((list = strchr(list, ',')) == NULL)
            return 0;
    }
}

static bool ignores_launcher;

void profile_ignore_launcher(void)
{
    ignores_launcher = true;
}

static unsigned ranks_here(void)
{
    if (ignores_launcher)
        return 0;
    static const char *const variables[] = {
        "OMPI_COMM_WORLD_LOCAL_SIZE",
        "MPI_LOCALNRANKS", /* MPICH and Intel MPI */
        "MV2_COMM_WORLD_LOCAL_SIZE",
        "PALS_LOCAL_SIZE",
    };
    const char *value = NULL;
    for (size_t i = 0; value == NULL && i < sizeof variables / sizeof *variables; i++)
        value = getenv(variables[i]);
    const unsigned long ranks = value != NULL ? strtoul(value, NULL, 10) : slurm_tasks_here();
    return ranks <= INT_MAX ? (unsigned)ranks : 0;
}

/* Equal among the ranks of a job. Where no launcher names the job, they have the same parent. */
static uint64_t job_key(void)
{
    static const char *const variables[] = {
        "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PALS_APID", "SLURM_JOB_ID", "SLURM_STEP_ID",
    };
    uint64_t key = 0;
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i]);
        if (value != NULL)
            key = hash_bytes(key, value, strlen(value) + 1);
    }
    return key != 0 ? key : (uint64_t)getppid();
}

uint64_t profile_rank_job(void)
{
    return ranks_here() > 1 ? job_key() : 0;
}

static char command_name[PROCESS_NAME_CAPACITY];
static bool starts_command, is_reservation;

void profile_declare_reservation(void)
{
    is_reservation = true;
}

void profile_start_command(const char *name)
{
    (void)snprintf(command_name, sizeof command_name, "%s", name);
    starts_command = true;
}

claim_status profile_refuse_machine(const struct machine *machine)
{
    return FAIL(CLAIM_INVALID,
                "the manager runs %s machine of %u cores, and this process sees another; "
                "CLAIMS_TOPOLOGY must match the manager's --topology",
                machine->simulated ? "a simulated" : "the real", machine->core_count);
}

void profile_put(struct wire_buffer *buffer, const struct machine *machine,
                 hwloc_const_cpuset_t cpus, unsigned quota)
{
    wire_put_text(buffer, starts_command ? command_name : program_invocation_short_name);
    wire_put_number(buffer, starts_command);
    wire_put_number(buffer, is_reservation);
    wire_put_number(buffer, machine_fingerprint(machine));
    wire_put_cpus(buffer, cpus);
    wire_put_number(buffer, quota);
    wire_put_number(buffer, ranks_here());
    wire_put_number(buffer, job_key());
    numbering_put(buffer, machine);
    wire_put_number(buffer, machine->tile_count);
    for (unsigned core = 0; core < machine->core_count; core++)
        wire_put_number(buffer, machine->cores[core].tile);
}

static claim_status get_tiles(struct wire_reader *reader, const struct machine *machine,
                              struct profile *profile)
{
    const struct numbering *numbering = &profile->numbering;
    profile->tile_count = wire_below(reader, numbering->count + 1);
    unsigned *tile_of = calloc(2 * (size_t)machine->core_count, sizeof *tile_of);
    if (tile_of == NULL)
        return FAIL_NO_MEMORY("a client's tiles");
    unsigned *sizes = tile_of + machine->core_count, used = 0;
    bool same = true;
    for (unsigned i = 0; i < numbering->count; i++) {
        const unsigned core = numbering_to_manager(numbering, i);
        tile_of[core] = wire_below(reader, profile->tile_count);
        used += sizes[tile_of[core]]++ == 0;
        same &= tile_of[core] == machine->cores[core].tile;
    }
    reader->failed |= used != profile->tile_count;
    profile->tiles = same ? NULL : tile_table_create(machine, tile_of);
    free(tile_of);
    return same || profile->tiles != NULL ? wire_check(reader) : FAIL_NO_MEMORY("a client's tiles");
}

claim_status profile_get(struct wire_reader *reader, const struct machine *machine,
                         struct profile *out)
{
    *out = (struct profile){.cpus = hwloc_bitmap_alloc(), .tile_count = machine->tile_count};
    if (out->cpus == NULL)
        return FAIL_NO_MEMORY("a set of CPUs");
    (void)snprintf(out->name, sizeof out->name, "%s", wire_text(reader));
    out->starts_command = wire_below(reader, 2);
    out->is_reservation = wire_below(reader, 2);
    out->same_machine = wire_number(reader) == machine_fingerprint(machine);
    wire_cpus(reader, out->cpus);
    out->quota = larger(1, wire_below(reader, (uint64_t)CLAIM_ALL + 1));
    out->ranks = wire_below(reader, (uint64_t)INT_MAX + 1);
    out->job = wire_number(reader);
    if (reader->failed)
        return wire_check(reader);
    if (!out->same_machine)
        return numbering_alike(machine, &out->numbering);
    const claim_status status = numbering_get(reader, machine, &out->numbering);
    return status == CLAIM_OK ? get_tiles(reader, machine, out) : status;
}

void profile_finish(struct profile *profile)
{
    hwloc_bitmap_free(profile->cpus);
    numbering_finish(&profile->numbering);
    tile_table_free(profile->tiles);
    profile->cpus = NULL;
    profile->tiles = NULL;
}
