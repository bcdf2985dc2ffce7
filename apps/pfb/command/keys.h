/* The keys that configured a ParFlow run. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

struct run_keys {
    char path[PATH_MAX + 16];
    char *text; /* keys and values in turn, each ending in a 0; yours to free */
    size_t size;
};

/* Reads RUN.pfidb or else RUN.out.pftcl; with neither, there are no keys. False after a complaint.
 */
bool keys_load(struct run_keys *keys, const char *run);

/* The value of the key that `format` spells, or NULL. */
__attribute__((format(printf, 2, 3))) const char *keys_find(const struct run_keys *keys,
                                                            const char *format, ...);
