/* The file that a command draws its picture in. */
#pragma once

#include <claims/file.h>
#include <stdbool.h>
#include <stdio.h>

struct svg_file {
    const char *path;
    FILE *stream;
    claim_file *draft; /* NULL for a pipe or a device */
};

/* Open the file before the work, so that a bad path costs no run. An older picture stays until the
 * new one is whole. Both print the cause of a failure, and return an exit status. */
int svg_open(const char *path, struct svg_file *out);
int svg_close(struct svg_file *file, bool is_drawn);
