/* What a client tells a manager about itself. */
#pragma once

#include "manager/policy/tile_table.h"
#include "manager/protocol/numbering.h"
#include "os-shim/process.h"

struct profile {
    char name[PROCESS_NAME_CAPACITY];
    bool same_machine;
    bool starts_command; /* its claim only waits in line for a shared command */
    bool is_reservation; /* it never reinvades */
    hwloc_cpuset_t cpus;
    unsigned quota;
    unsigned ranks; /* of its MPI job on this host; 0 outside one */
    uint64_t job;
    struct numbering numbering;
    unsigned tile_count;
    struct tile_table *tiles; /* over the manager's cores; NULL if its tiles are the manager's */
};

/* For the ranks of a claim_main(), which divide their host among themselves. */
void profile_ignore_launcher(void);

/* Equal among the ranks of this process's job, if that has several on this host; otherwise 0. */
uint64_t profile_rank_job(void);

/* From now on this process waits for the shared command `name`, and goes by that name. */
void profile_start_command(const char *name);

/* This process holds cores for a command, and will never reinvade. */
void profile_declare_reservation(void);

/* Records why a client that sees another machine is refused. */
claim_status profile_refuse_machine(const struct machine *machine);

void profile_put(struct wire_buffer *buffer, const struct machine *machine,
                 hwloc_const_cpuset_t cpus, unsigned quota);

/* Reads the rest of the message. Call profile_finish() whether or not it succeeds. */
claim_status profile_get(struct wire_reader *reader, const struct machine *machine,
                         struct profile *out);
void profile_finish(struct profile *profile);
