/* claims run --hosts */
#pragma once

#include <stddef.h>

struct words {
    char **words; /* and then NULL */
    size_t count;
};

/* The mpirun command for one rank of `program` on each of `hosts`; its settings go into the
 * environment. Ends this program if the list of hosts is wrong. */
struct words hosts_command(const char *hosts, const char *program, char *const *arguments);

void words_free(struct words *list);
