/* claims run --lend: the table through which the command's ranks pass cores, and the report. */
#pragma once

#include "interop/lend/table.h"
#include "os-shim/machine.h"

struct lending {
    struct table *table; /* NULL if the command does not lend */
    int messages;        /* a copy of standard error, which the parent closes; or -1 */
};

/* Sets the command's environment. Its cores are those with one of `cpus`. */
claim_status lending_start(struct lending *lending, const struct machine *machine,
                           hwloc_const_cpuset_t cpus, bool reports);

/* Once the command has ended. Prints the report if one is wanted. */
void lending_finish(struct lending *lending);
